"""The error and the warning that are meant for users to read."""

import warnings


class TfmodelsError(ValueError):
    """Bad input. The message names the cause and what to do; commands print it and exit with status 2."""


class TfmodelsWarning(UserWarning):
    """Something the user should know about, though the work goes on."""


def warn(message: str) -> None:
    """Issues a `TfmodelsWarning`, which commands print as one line on stderr."""
    warnings.warn(message, TfmodelsWarning, stacklevel=3)
