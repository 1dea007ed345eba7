"""An export folder: its numbered versions, the models that are held beside them, and the history of both."""

import contextlib
import datetime
import errno
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.exports.loading import (
    GRAPH_FILE,
    METADATA_FILE,
    DamagedError,
    ServedModel,
    is_version,
    list_versions,
    read_metadata,
    resolve_version,
    verify_files,
)
from tfmodels.system.storage import lock

# TF Serving ignores every name that is not a number.
HELD_PREFIX = "held-"
_STAGING_PREFIX = ".unfinished-"
_HISTORY_FILE = ".versions.json"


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


def home_of(version: Path, given: str | None = None) -> Path:
    """Returns the export folder that is `given`, or else the one in which a version or a held model lies."""
    if given:
        return Path(given).expanduser()
    for path in (version, version.resolve()):
        if path.name.removeprefix(HELD_PREFIX).isdigit():
            return path.parent
    raise TfmodelsError(f"{version} is not a numbered version in an export folder. Name one with --export-dir.")


def live_version(export_dir: str | os.PathLike[str]) -> Path | None:
    """Returns the newest version that is whole, if there is one."""
    for folder in reversed(list_versions(Path(export_dir).expanduser()).values()):
        with contextlib.suppress(DamagedError):
            if is_version(folder):
                verify_files(folder, read_metadata(folder))
                return folder
    return None


@contextlib.contextmanager
def staging(export_dir: str | os.PathLike[str], kind: str) -> Iterator[Path]:
    """Yields a hidden path in the export folder, at which to write a model for `add_version`.

    Whatever is still there afterwards is removed, and so is what a command that was killed has left.
    """
    require_kind(export_dir, kind)
    export_dir = Path(export_dir).expanduser()
    with contextlib.ExitStack() as stack:
        if not export_dir.exists():
            export_dir.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove_if_empty, export_dir)
        with lock(export_dir):  # No other run may see the new folder before it is locked.
            for leftover in export_dir.glob(f"{_STAGING_PREFIX}*"):
                with contextlib.suppress(OSError), lock(leftover, wait=False) as abandoned:
                    if abandoned:
                        shutil.rmtree(leftover)
            folder = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=export_dir))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(lock(folder))
        yield folder / "model"


def add_version(staged: Path, entry: Mapping[str, Any], *, held: bool = False) -> Path:
    """Renames a staged model to the next version, or to the next held model. Call it under the export folder's lock.

    Args:
        staged: A path from `staging`.
        entry: What the history is to say of it.
        held: Whether servers are to ignore it.
    """
    export_dir, metadata, prefix = staged.parents[1], read_metadata(staged), HELD_PREFIX * held
    require_kind(export_dir, metadata["kind"])  # Another run may have published meanwhile.
    history = read_history(export_dir)
    # The history keeps the numbers of deleted versions, under which a server or a cache may still know another model.
    used = [name.removeprefix(prefix) for name in (*history, *os.listdir(export_dir)) if name.startswith(prefix)]
    name = prefix + str(max((int(name) for name in used if name.isascii() and name.isdigit()), default=0) + 1)
    history[name] = {**entry, "time": _timestamp(time.time()), "checksum": checksum(metadata)}
    pending = staged.with_name(_HISTORY_FILE)
    pending.write_text(json.dumps({**migrations.stamp("history"), "versions": history}, indent=1) + "\n")
    for path in (*staged.rglob("*"), staged, pending):
        _flush(path)
    pending.replace(export_dir / _HISTORY_FILE)
    try:
        version = staged.rename(export_dir / name)  # which never replaces a folder with contents
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return add_version(staged, entry, held=held)  # Without locks, another run can take the number first.
    _flush(export_dir)
    return version


def promote(source: Path, export_dir: Path) -> Path:
    """Publishes a copy of a version or a held model under the next number, whatever the gate would say."""
    scores = read_history(source.parent).get(source.name, {}).get("scores", {})
    with staging(export_dir, ServedModel(source, optimize=False).kind) as staged:
        copy_model(source, staged)
        ServedModel(staged, optimize=False).try_out()
        with lock(export_dir):
            parent = describe(source, export_dir)
            return add_version(staged, {"origin": f"promote {parent}", "parent": parent, "scores": scores})


def survey(export_dir: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Returns the history of each model that is in an export folder, with its "name", "state" and "metadata"."""
    export_dir = Path(export_dir).expanduser()
    if is_version(export_dir):
        raise TfmodelsError(f"{export_dir} is one version of a model. Give the folder above it.")
    if not any(export_dir.glob(f"{HELD_PREFIX}*")):
        resolve_version(export_dir)  # which says what is wrong with a folder that holds no model
    history, live, found = read_history(export_dir), live_version(export_dir), []
    for folder in filter(is_version, [*list_versions(export_dir).values(), *export_dir.glob(f"{HELD_PREFIX}*")]):
        state = "live" if folder == live else "held" if folder.name.startswith(HELD_PREFIX) else "earlier"
        try:
            metadata = read_metadata(folder)
        except DamagedError:
            state, metadata = "damaged", {}
        entry = {"time": _timestamp(folder.stat().st_mtime), **history.get(folder.name, {})}
        found.append({**entry, "name": folder.name, "state": state, "metadata": metadata})
    return sorted(found, key=lambda entry: list(history).index(entry["name"]) if entry["name"] in history else -1)


def describe(version: Path, export_dir: Path) -> str:
    """Returns what the history of `export_dir` calls a version: its name, with its folder's if that is another."""
    version = version.resolve()
    return version.name if version.parent == export_dir.resolve() else f"{version.parent.name}/{version.name}"


def read_history(export_dir: Path) -> dict[str, dict[str, Any]]:
    """Returns an entry for each version and held model that was ever added, by its name, oldest first.

    An entry has the "time", the "origin" in words, any "scores", the model's "checksum", and any "parent" that it
    was made from. That of a held model also has the gate's "reasons", and the version that was "live" then.
    """
    path = export_dir / _HISTORY_FILE
    try:
        return migrations.upgrade("history", json.loads(path.read_bytes()), path)["versions"]
    except FileNotFoundError:
        return {}
    except (json.JSONDecodeError, LookupError, AttributeError):
        raise TfmodelsError(f"{path} is damaged. Delete it; the versions themselves do not need it.") from None


def checksum(metadata: Mapping[str, Any]) -> str:
    """Returns what the copies of one model have in common."""
    return hashlib.sha256(json.dumps(metadata["files"], sort_keys=True).encode()).hexdigest()[:16]


def copy_model(source: Path, target: Path) -> None:
    """Copies contents but not permissions, since a private folder would shut the server out."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            copy_model(child, target / child.name)
    else:
        shutil.copyfile(source, target)


def _kind_of(folder: Path) -> str | None:
    """Returns None for a damaged version, which must not stand in the way of its replacement."""
    try:
        return str(json.loads((folder / METADATA_FILE).read_bytes())["kind"])
    except FileNotFoundError:
        return "non-tfmodels" if (folder / GRAPH_FILE).exists() else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _timestamp(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="seconds")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Not every file system can flush a folder.
            raise
    finally:
        os.close(descriptor)
