"""Keeps the newest version of an export folder loaded, as TF Serving's default policy does."""

import logging
import threading
import time
from pathlib import Path

from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, is_version, resolve_version

_POLL_SECONDS = 1.0
# TF Serving's defaults for a version that fails to load. Somebody may still be copying it.
_RETRIES, _RETRY_SECONDS = 5, 60.0


def version_number(folder: Path) -> int:
    """Returns the number under which a version is served: its name, or 1 for a folder that has been renamed."""
    return int(folder.name) if folder.name.isascii() and folder.name.isdigit() else 1


class VersionWatcher:
    """Loads a model and follows its folder. A version takes over only once it is loaded and warm.

    Attributes:
        current: The number of the version to answer with, and its model.
        others: The state of each other version that has been tried, "LOADING" or "END", and any error.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._is_fixed = path, is_version(path)
        self._newest, self._failures, self._retry_at = -1, 0, 0.0
        self.current = _load(resolve_version(path))
        self.others: dict[int, tuple[str, str]] = {}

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
        if number != self._newest:  # A version that was given up on is tried afresh if it goes and comes back.
            self._newest, self._failures, self._retry_at = number, 0, 0.0
            self.others = {other: ("END", error) for other, (_, error) in self.others.items()}
        if number == previous or self._failures > _RETRIES or time.monotonic() < self._retry_at:
            return
        try:
            self.current = _load(folder)
        except (TfmodelsError, OSError) as error:
            self._failures, self._retry_at = self._failures + 1, time.monotonic() + _RETRY_SECONDS
            if self._failures > _RETRIES:
                self.others = {**self.others, number: ("END", str(error))}
                warn(f"Giving up on version {number} after {self._failures} tries. Publish it under a new number.")
            else:
                self.others = {**self.others, number: ("LOADING", "")}
                warn(f"Still serving version {previous}, and trying version {number} again in a minute. {error}")
        else:
            self.others = {**self.others, previous: ("END", "")}
            logging.getLogger(__name__).info("Now serving version %d.", number)


def _load(folder: Path) -> tuple[int, ServedModel]:
    model = ServedModel(folder)
    for signature in model.metadata["signatures"]:
        model.run([b""], signature)  # The first call of each signature optimises its graph.
    return version_number(folder), model
