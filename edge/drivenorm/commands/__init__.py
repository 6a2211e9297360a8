"""One module for each command, with a docstring, `add_arguments(parser)` and `run(args)`.

`--help` imports them all, so they import their dependencies inside `run`. `run` raises
`InputError` for what a user can mend, and may return an exit status.
"""
