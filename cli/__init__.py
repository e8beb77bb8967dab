"""The commands. Each module declares its options, calls the library, and renders the answer."""
