"""Programs that stand in for the native tools. They only translate arguments, and skip typer."""
