"""Finds, describes and runs exported models, without importing TensorFlow's Python package."""

import json
import os
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.exports.batching import Inputs, Outputs, encode_inputs, join, make_batches, run_batches
from tfmodels.exports.session import Session, SessionError
from tfmodels.system import forking
from tfmodels.system.quiet import quietly

if TYPE_CHECKING:
    from tfmodels.data.corpus import Rows

METADATA_FILE = "assets.extra/tfmodels.json"
GRAPH_FILE = "saved_model.pb"

_BATCH_ROWS = 128
_BATCH_BYTES = 64 * 1024
_THREADS = min(os.cpu_count() or 1, 8)  # A session uses one core for a batch, so batches run side by side.


class DamagedError(TfmodelsError):
    """A version's files are not as they were written."""


def list_versions(export_dir: str | os.PathLike[str]) -> dict[int, Path]:
    """Returns the numbered entries of an export folder, oldest first; none if the folder is missing."""
    try:
        names = os.listdir(export_dir)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise TfmodelsError(f"Cannot read {export_dir}: {error.strerror}.") from None
    return dict(sorted((int(name), Path(export_dir, name)) for name in names if name.isascii() and name.isdigit()))


def is_version(path: str | os.PathLike[str]) -> bool:
    """Tells whether `path` holds one model, even a damaged one, rather than numbered versions."""
    return any(os.path.exists(Path(path, name).expanduser()) for name in (GRAPH_FILE, METADATA_FILE))


def resolve_version(path: str | os.PathLike[str]) -> Path:
    """Returns `path` if it is one version of a model, and its newest version if it is an export folder."""
    path = Path(path).expanduser()
    if is_version(path):
        return path
    if versions := [folder for folder in list_versions(path).values() if is_version(folder)]:
        return versions[-1]
    if not os.path.exists(path):
        raise TfmodelsError(f"There is no model at {path}: no such folder. Give the export folder that train printed.")
    if not path.is_dir():
        raise TfmodelsError(f"{path} is a file, but a model is a folder. Give the export folder that train printed.")
    inside = sorted(str(child) for child in path.iterdir() if any(map(is_version, list_versions(child).values())))
    hint = f"Did you mean {' or '.join(inside[:5])}?" if inside else "Give the export folder that train printed."
    raise TfmodelsError(f"There is no model in {path}: it holds no numbered version. {hint}")


def read_metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns the tfmodels.json of a version, or of an export folder's newest, having seen that no file is cut."""
    folder = resolve_version(path)
    try:
        metadata = json.loads((folder / METADATA_FILE).read_bytes())
        metadata = migrations.upgrade("export", metadata, f"{folder}")
        sizes = {name: entry["bytes"] for name, entry in metadata["files"].items()}
        if not isinstance(metadata["kind"], str) or "serving_default" not in metadata["signatures"]:
            raise ValueError
    except FileNotFoundError:
        raise DamagedError(f"{folder} is damaged or was not written by tfmodels: it has no {METADATA_FILE}.") from None
    except OSError as error:
        raise TfmodelsError(f"Cannot read {folder / METADATA_FILE}: {error.strerror}.") from None
    except TfmodelsError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(folder, f"{METADATA_FILE} cannot be understood") from None
    for name, size in sizes.items():
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if (found := (folder / name).stat().st_size) != size:
            raise _damaged(folder, f"{name} has {found:,} bytes instead of {size:,}")
    return metadata


def require_model(metadata: Mapping[str, Any], kind: str, purpose: str) -> None:
    """Raises `TfmodelsError` unless a model is of the one kind that a command or a flag is for."""
    if metadata["kind"] != kind:
        raise TfmodelsError(f"{purpose} is for {kind} models, and this is a {metadata['kind']} model.")


def describe_file(path: Path) -> dict[str, int]:
    """Returns the size and checksum by which damage to a file is noticed."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return {"bytes": file.tell(), "crc32": checksum}


def verify_files(folder: Path, metadata: dict[str, Any]) -> None:
    """Raises `TfmodelsError` unless every file of the version is as it was written."""
    for name, expected in metadata["files"].items():
        try:
            found = describe_file(folder / name)
        except OSError as error:
            raise TfmodelsError(f"Cannot read {folder / name}: {error.strerror}.") from None
        if found != expected:
            raise _damaged(folder, f"{name} does not match its checksum")


def _damaged(folder: Path, cause: str) -> DamagedError:
    return DamagedError(f"The model in {folder} is damaged: {cause}. Copy or export it again, or use another version.")


class ServedModel:
    """An exported model, loaded as TF Serving loads it. It is thread-safe, and needs its folder no longer.

    Args:
        path: A version, or an export folder for its newest.
        optimize: Whether to spend most of a second on its graph, after which it answers a fifth sooner.

    Attributes:
        folder: The version that was loaded.
        metadata: The contents of its tfmodels.json.
        kind: "classifier", "btm" or "bhsg".
    """

    def __init__(self, path: str | os.PathLike[str], *, optimize: bool = True) -> None:
        self.folder = resolve_version(path)
        self.metadata = read_metadata(self.folder)
        self.kind: str = self.metadata["kind"]
        verify_files(self.folder, self.metadata)
        if forking.pools_are_shared():
            forking.require_own_runtime()
        try:
            # Otherwise the first session's single thread would become the whole process's, and slow any training.
            with quietly(**forking.OWN_POOLS):
                self._session = Session(self.folder, optimize=optimize)
        except SessionError as error:
            raise TfmodelsError(f"TensorFlow cannot load the model in {self.folder}: {error!s:.400}") from None
        forking.watch(self._session)
        self._calls: dict[tuple[str, ...], Callable[[Inputs], Outputs]] = {}

    @property
    def inherited(self) -> bool:
        """Whether it was loaded before this process was forked. It must then be loaded again."""
        return forking.is_inherited(self._session)

    def run(self, texts: Any, signature: str = "serving_default", outputs: Collection[str] | None = None) -> Outputs:
        """Returns a signature's outputs (all, or those named), each with a row per text. Strings are `str` objects.

        For a model with features, `texts` is a table as `encode_inputs` takes it.
        """
        forking.require_own_runtime(self._session)
        try:
            if (run := self._calls.get(key := (signature, *(outputs or ())))) is None:
                names = choose_outputs(self.metadata["signatures"], signature, outputs)
                feeds, tensors = tensor_names(self.metadata["signatures"][signature])
                run = self._calls[key] = self._session.function(feeds, {name: tensors[name] for name in names})
            inputs = encode_inputs(texts, self.metadata["signatures"][signature]["inputs"])
            return join(run_batches(run, make_batches(inputs, max_rows=_BATCH_ROWS, max_bytes=_BATCH_BYTES), _THREADS))
        except SessionError as error:
            raise TfmodelsError(f"The model failed in {signature}: {error!s:.400}") from None

    def try_out(self) -> None:
        """Raises `TfmodelsError` unless it can answer."""
        self.run(dict.fromkeys(self.metadata["signatures"]["serving_default"]["inputs"], ("hello",)))


def choose_outputs(signatures: dict[str, Any], signature: str, outputs: Collection[str] | None) -> list[str]:
    """Returns the names of the wanted outputs (all, for None), having seen that the model offers them."""
    if signature not in signatures:
        raise TfmodelsError(f"The model has no signature {signature!r}; it has {', '.join(sorted(signatures))}.")
    offered = sorted(signatures[signature]["outputs"])
    for name in outputs or ():
        if name not in offered:
            raise TfmodelsError(f"{signature} has no output {name!r}; it has {', '.join(offered)}.")
    return list(outputs or offered)


def tensor_names(signature: dict[str, Any]) -> list[dict[str, str]]:
    """Returns the graph's names for each input of a signature in tfmodels.json, and for each output."""
    return [{name: tensor["name"] for name, tensor in signature[side].items()} for side in ("inputs", "outputs")]


def inputs_of(model: ServedModel, rows: "Rows") -> dict[str, Sequence[str]]:
    """Returns some rows as a model takes them. A feature that they lack is blank."""
    names = model.metadata["signatures"]["serving_default"]["inputs"]
    return {name: rows.texts if name == "text" else rows.feature(name) for name in names}
