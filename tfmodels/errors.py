"""The errors and the warning that are meant for users to read."""

import warnings
from pathlib import Path


class TfmodelsError(ValueError):
    """Bad input. The message names the cause and what to do; commands print it and exit with status 2."""


class HeldError(TfmodelsError):
    """The gate has held a model back. Commands print the message and exit with status 1.

    Attributes:
        model: Where the model lies, for `tfmodels promote`.
    """

    model: Path


class TfmodelsWarning(UserWarning):
    """Something the user should know about, though the work goes on."""


def warn(message: str) -> None:
    """Issues a `TfmodelsWarning`, which commands print as one line on stderr."""
    warnings.warn(message, TfmodelsWarning, stacklevel=3)
