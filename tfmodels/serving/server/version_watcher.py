"""Keeps the newest version of an export folder loaded, as TF Serving's default policy does."""

import logging
import threading
import time
from pathlib import Path

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, is_version, resolve_version

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 3.0


def version_number(folder: Path) -> int:
    """Returns the number under which a version is served: its name, or 1 for a folder that has been renamed."""
    return int(folder.name) if folder.name.isascii() and folder.name.isdigit() else 1


class VersionWatcher:
    """Loads a model and follows its folder. A version takes over only once it is loaded and warm.

    Attributes:
        current: The number of the version to answer with, and its model.
        ended: The versions that have been replaced (with "") or could not be loaded (with the reason).
    """

    def __init__(self, path: Path) -> None:
        self._path, self._is_fixed = path, is_version(path)
        self._retry_at: dict[int, float] = {}
        self.current = _load(resolve_version(path))
        self.ended: dict[int, str] = {}

    def watch(self, stop: threading.Event) -> None:
        """Polls until `stop` is set."""
        while not self._is_fixed and not stop.wait(_POLL_SECONDS):
            self.poll()

    def poll(self) -> None:
        """Moves to the folder's highest version, which is a lower one if the current one was taken away."""
        try:
            folder = resolve_version(self._path)
        except (TfmodelsError, OSError):
            return  # The model in memory is better than none.
        number, previous = version_number(folder), self.current[0]
        if number == previous or time.monotonic() < self._retry_at.get(number, 0):
            return
        try:
            self.current = _load(folder)
        except (TfmodelsError, OSError) as error:
            self._retry_at[number] = time.monotonic() + _RETRY_SECONDS  # Somebody may still be copying it.
            if self.ended.get(number) != str(error):
                self.ended = {**self.ended, number: str(error)}
                warn(f"Still serving version {previous}. {error}")
        else:
            self.ended = {**self.ended, previous: ""}
            logging.getLogger(__name__).info("Now serving version %d.", number)


def _load(folder: Path) -> tuple[int, ServedModel]:
    model = ServedModel(folder)
    for signature in model.metadata["signatures"]:
        model.run([b""], signature)  # The first call of each signature optimises its graph.
    return version_number(folder), model
