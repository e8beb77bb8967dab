"""The commands. Each is a module with a function `command`; only the one that runs is imported."""

# By use, in the order of `offbin --help`.
GROUPS = {
    "Look inside a binary": ("ls", "targets", "kernels", "show", "props", "dump", "extract"),
    "Debug and check": ("resolve", "check", "verify", "diff", "size", "report"),
    "Build and package": ("cc", "split", "wrap", "compile"),
    "Shrink and edit": ("prune", "compress", "decompress", "edit"),
    "Select and run kernels": ("devices", "link", "run"),
    "Set up": ("config", "shims", "cache"),
}
COMMANDS = [name for names in GROUPS.values() for name in names]
