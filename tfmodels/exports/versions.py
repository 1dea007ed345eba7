"""Adds numbered versions to an export folder, each whole or not at all."""

import contextlib
import errno
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import GRAPH_FILE, METADATA_FILE, is_version, list_versions
from tfmodels.storage import lock

# TF Serving, too, ignores every name that is not a number.
_STAGING_PREFIX = ".unfinished-"


def require_kind(export_dir: str | os.PathLike[str], kind: str) -> None:
    """Raises `TfmodelsError` unless a model of this kind can become a version of `export_dir`. Writes nothing."""
    if "://" in os.fspath(export_dir):
        raise TfmodelsError(
            f"The export folder must be local; received {export_dir}. Export first, then copy it there."
        )
    export_dir = Path(export_dir).expanduser()
    nearest = next(path for path in (export_dir, *export_dir.absolute().parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):
        raise TfmodelsError(f"Cannot export to {export_dir}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise TfmodelsError(f"Cannot export to {export_dir}: there is no permission to write in {nearest}.")
    if is_version(export_dir):
        raise TfmodelsError(f"{export_dir} is one version of a model. Export to the folder above it, or to a new one.")
    for folder in list_versions(export_dir).values():
        if (found := _kind_of(folder)) not in (None, kind):
            raise TfmodelsError(
                f"{export_dir} holds a {found} model (version {folder.name}), and this is a {kind} model: "
                "a server would take it for a new version of the same. Export to another folder."
            )


def add_version(source: Path, export_dir: str | os.PathLike[str], kind: str, check: Callable[[Path], None]) -> Path:
    """Copies `source` beside its destination, runs `check` on the copy, and renames it to the next number."""
    require_kind(export_dir, kind)
    export_dir = Path(export_dir).expanduser()
    try:
        export_dir.mkdir(parents=True, exist_ok=True)
        with _staging_folder(export_dir) as staging:
            _copy(source, staging / "model")
            check(staging / "model")
            with lock(export_dir):
                require_kind(export_dir, kind)  # Another run may have published meanwhile.
                version = _rename_to_next(staging / "model", export_dir)
            _flush(export_dir)
            return version
    except OSError as error:
        raise TfmodelsError(f"Cannot export to {export_dir}: {error.strerror}. Earlier versions are whole.") from None


def _kind_of(folder: Path) -> str | None:
    """Returns None for a damaged version, which must not stand in the way of its replacement."""
    try:
        return str(json.loads((folder / METADATA_FILE).read_bytes())["kind"])
    except FileNotFoundError:
        return "non-tfmodels" if (folder / GRAPH_FILE).exists() else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


@contextlib.contextmanager
def _staging_folder(export_dir: Path) -> Iterator[Path]:
    """Yields a hidden folder, locked while in use, after removing those whose runs have died."""
    with contextlib.ExitStack() as stack:
        with lock(export_dir):  # No other run may see the new folder before it is locked.
            for leftover in export_dir.glob(f"{_STAGING_PREFIX}*"):
                with contextlib.suppress(OSError), lock(leftover, wait=False) as abandoned:
                    if abandoned:
                        shutil.rmtree(leftover)
            staging = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=export_dir))
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            stack.enter_context(lock(staging))
        yield staging


def _copy(source: Path, target: Path) -> None:
    """Copies contents but not permissions, since a private temporary folder would shut the server out."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            _copy(child, target / child.name)
    else:
        shutil.copyfile(source, target)
    _flush(target)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Not every file system can flush a folder.
            raise
    finally:
        os.close(descriptor)


def _rename_to_next(folder: Path, export_dir: Path) -> Path:
    while True:
        version = export_dir / str(max(list_versions(export_dir), default=0) + 1)
        try:
            return folder.rename(version)
        except OSError as error:  # Renaming never replaces a folder with contents, even where locks do not work.
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
