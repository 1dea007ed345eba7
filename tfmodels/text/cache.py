"""What an encoder has worked out, kept on disk by a hash of its input, for any number of processes at once."""

import contextlib
import os
import sqlite3
from collections.abc import Mapping, Sequence

from tfmodels.errors import warn

_USER_ENTRIES = 500_000  # of an embedding each, which makes about 450 MB


class Cache:
    """A map from bytes to bytes in an SQLite file. If that cannot be used, it warns and then remembers nothing.

    Args:
        folder: A local folder, or None to remember nothing.
        most: If given, only so many of the newest entries are kept.
    """

    def __init__(self, folder: str | None, most: int | None = None):
        self._folder, self._most = folder, most

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Returns the entries that it has for these keys."""
        return dict(self._run([("SELECT key, value FROM entries WHERE key = ?", (key,)) for key in keys]))

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Adds all of some entries, or none."""
        statements = [("INSERT OR IGNORE INTO entries VALUES (?, ?)", entry) for entry in entries.items()]
        oldest = "DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?", (self._most,)
        self._run([*statements, oldest])

    def _run(self, statements: Sequence[tuple[str, tuple[object, ...]]]) -> list[tuple[bytes, bytes]]:
        """Runs statements in one transaction, and returns the rows that they select."""
        if self._folder is not None:
            try:
                os.makedirs(self._folder, 0o700, exist_ok=True)
                with contextlib.closing(sqlite3.connect(f"{self._folder}/cache.sqlite", timeout=60)) as file, file:
                    file.executescript("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB); BEGIN")
                    return [row for statement in statements for row in file.execute(*statement)]
            except (OSError, sqlite3.Error) as error:
                warn(f"The cache in {self._folder} cannot be used ({error}), so texts are encoded anew each time.")
                self._folder = None
        return []


def user_cache() -> Cache:
    """Returns the cache that all of a user's runs share."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Cache(os.path.join(root, "tfmodels", "embeddings"), _USER_ENTRIES)
