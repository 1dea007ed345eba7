"""What a pipeline is to do, worked out and checked without TensorFlow or TFX."""

import dataclasses
import hashlib
import importlib.metadata
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfmodels.data.audit import require_classes
from tfmodels.data.corpus import Corpus
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.exports.versions import require_kind
from tfmodels.runs.kinds import KINDS
from tfmodels.settings import Settings, make_settings

_FLOORS = {"classifier": 0.5, "bhsg": 0.1}


@dataclass(frozen=True)
class Bounds:
    """What a pipeline asks besides the gate: a score of `floor`, and at most `tolerance` below the live version's."""

    floor: float
    tolerance: float | None


@dataclass(frozen=True)
class Plan:
    """One pipeline. Unchanged steps are cached by its `fingerprint`, and none are if that is empty."""

    source: Source
    settings: Settings
    bounds: Bounds
    root: str
    export_dir: str
    fingerprint: str

    @property
    def name(self) -> str:
        """The pipeline's name, under which its earlier runs are found again. Each export folder has its own."""
        stem = re.sub(r"[^a-z0-9]+", "-", os.path.basename(self.export_dir).lower())[:40].strip("-")
        return f"{stem or 'model'}-{hashlib.sha256(os.fsencode(self.export_dir)).hexdigest()[:8]}"


def plan_local_run(
    source: Source, settings: Settings, bounds: Bounds, root: str | None, export_dir: str | None
) -> Plan:
    """Returns the command's plan, having read the data and checked all that can be checked without splitting it."""
    if "cluster" in os.environ.get("TF_CONFIG", ""):
        raise TfmodelsError("This command runs on one machine. Unset TF_CONFIG, or use `train` on the cluster.")
    corpus = load(source, settings.kind)
    if KINDS[settings.kind].labels == "required":
        require_classes(corpus)
        if not settings.test_fraction:
            require_test_rows(corpus)
    export_dir = export_dir or os.path.join("savedmodels", "production", f"{corpus.name}-{settings.model}")
    require_kind(export_dir, settings.kind)
    # By default each export folder has one history, even where every night's file has a new name.
    root = absolute(root or os.path.join("runs", f"pipeline-{os.path.basename(absolute(export_dir))}"))
    if "://" in root or "*" in root or "?" in root or "[" in root:
        raise TfmodelsError(f"--pipeline-root must be a local folder with no *, ? or [ in its path; received {root}.")
    try:
        os.makedirs(root, exist_ok=True)
    except OSError as error:
        raise TfmodelsError(f"Cannot use {root} as --pipeline-root: {error.strerror}.") from None
    return Plan(source, settings, bounds, root, absolute(export_dir), fingerprint(corpus, settings))


def make_bounds(settings: Settings, min_accuracy: float | None, tolerance: float | None) -> Bounds:
    """Returns the bounds for these settings, having seen that their model has a score to bound."""
    if settings.kind not in _FLOORS:
        raise TfmodelsError(f"A pipeline is for topcnn, toplstm or bhsg; {settings.model} has no score to gate on.")
    if getattr(settings, "transductive", False):
        raise TfmodelsError("With transductive, BHSG learns from the test rows, which leaves none for the gate.")
    for name, value in (("--min-accuracy", min_accuracy), ("--tolerance", tolerance)):
        if value is not None and not value >= 0:
            raise TfmodelsError(f"{name} must be at least 0; received {value}.")
        if value is not None and value >= 2:  # a floor just above 1 is a way to score a model and never push it
            raise TfmodelsError(f"{name} is a share, such as 0.9 for 90%; received {value:g}.")
    return Bounds(_FLOORS[settings.kind] if min_accuracy is None else min_accuracy, tolerance)


def make_source(flags: Mapping[str, Any]) -> Source:
    """Returns the source that the DATA and FILES flags describe, given by their names in Python."""
    own = [field.name for field in dataclasses.fields(Source) if field.name != "files"]
    of_files = [field.name for field in dataclasses.fields(FileOptions)]
    if unknown := flags.keys() - {*own, *of_files}:
        raise TfmodelsError(f"data has no key {min(unknown)!r}. Its keys are: {', '.join([*own, *of_files])}.")
    options = {name: flags[name] for name in of_files if name in flags}
    places = {name: os.fspath(flags[name]) for name in own if flags.get(name) is not None}
    return Source(**places, files=FileOptions(**options))


def source_flags(source: Source) -> dict[str, Any]:
    """Returns what `make_source` takes to give `source` again."""
    flags = dataclasses.asdict(source)
    of_files = flags.pop("files")
    return {name: value for name, value in {**flags, **of_files}.items() if value not in (None, ())}


def stored_settings(stored: Mapping[str, Any]) -> Settings:
    """Returns the settings that a pipeline's spec holds."""
    values = migrations.upgrade("settings", stored, "The pipeline's spec")
    return make_settings({name: value for name, value in values.items() if name != "format_version"})


def load(source: Source, kind: str) -> Corpus:
    """Returns the rows as `train` loads them."""
    for path in filter(None, (source.data, source.validation, source.test, source.unlabeled)):
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
            raise TfmodelsError(f"A pipeline reads its data twice, so {path} must be a file and not a pipe.")
    return load_corpus(source, labels=KINDS[kind].labels)


def require_test_rows(corpus: Corpus) -> None:
    """Raises `TfmodelsError` if a classifier's corpus, once split, has no rows for the gate."""
    if not len(corpus.test):
        raise TfmodelsError(
            f"{corpus.name} leaves no test rows for the gate. Add rows, raise test_fraction, or pass --test FILE."
        )


def fingerprint(corpus: Corpus, settings: Settings) -> str:
    """Returns what must be the same for cached steps to be valid: the rows, the settings' files and the code."""
    paths = (os.path.expanduser(getattr(settings, name, None) or "") for name in ("vectors", "teacher", "encoder"))
    parts = [corpus.fingerprint, *(str(os.path.getmtime(path)) for path in paths if os.path.exists(path))]
    # A checkout that is installed is found twice from its own folder, and one that is not installed never.
    return "-".join([*parts, *sorted({each.version for each in importlib.metadata.distributions(name="tfmodels")})])


def absolute(path: str | os.PathLike[str]) -> str:
    """Returns a URL or a local path in the one form under which ML Metadata will know it."""
    path = os.fspath(path)
    return path.rstrip("/") if "://" in path else os.path.abspath(os.path.expanduser(path))
