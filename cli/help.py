"""The layout of `--help`, where typer's own does not suit."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

from .commands import GROUPS


class GroupedHelp(TyperGroup):
    """Lists the commands under a heading for each use."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in GROUPS.items():
            rows = [(name.ljust(width), self.commands[name].short_help) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


class CommandHelp(TyperCommand):
    """Keeps the example on one line, so that it can be pasted, and leaves out Python's types."""

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        text = (self.help or "").replace("\nExample:", "\n\b\nExample:")  # \b stops the wrapping
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(text)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind, heading in (("argument", "Arguments"), ("option", "Options")):
            chosen = (one for one in self.get_params(ctx) if one.param_type_name == kind)
            records = filter(None, (one.get_help_record(ctx) for one in chosen))
            if rows := [(name.partition(" <")[0], text) for name, text in records]:
                with formatter.section(heading):
                    formatter.write_dl(rows)
