"""What a pipeline is to do, worked out and checked without TensorFlow or TFX."""

import dataclasses
import hashlib
import importlib.metadata
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tfmodels.data import splits
from tfmodels.data.audit import require_classes
from tfmodels.data.corpus import Corpus
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports.versions import require_kind
from tfmodels.kinds import KINDS
from tfmodels.settings import Settings

_DEFAULT_TOLERANCE = 0.02
_PATHS = ("data", "validation", "test", "unlabeled", "data_dir")


@dataclass(frozen=True)
class Gate:
    """What a model must score: at least `floor`, and at most `tolerance` below the blessed model."""

    floor: float
    tolerance: float


@dataclass(frozen=True)
class Plan:
    """One pipeline.

    Attributes:
        source: The data.
        settings: The model.
        gate: What it must score.
        root: Where artifacts go.
        export_dir: Where a model that passes goes.
        fingerprint: A hash of the rows, by which unchanged steps are cached; None to cache nothing.
    """

    source: Source
    settings: Settings
    gate: Gate
    root: str
    export_dir: str
    fingerprint: str | None

    @property
    def name(self) -> str:
        """The pipeline's name, under which its blessed model is found again. Each export folder has its own."""
        stem = re.sub(r"[^a-z0-9]+", "-", os.path.basename(self.export_dir).lower())[:40].strip("-")
        return f"{stem or 'model'}-{hashlib.sha256(os.fsencode(self.export_dir)).hexdigest()[:8]}"


def plan_local_run(source: Source, settings: Settings, gate: Gate, *, root: str | None, export_dir: str | None) -> Plan:
    """Returns the command's plan, having read the data and checked all that can be checked before training."""
    if "cluster" in os.environ.get("TF_CONFIG", ""):
        raise TfmodelsError("This command runs on one machine. Unset TF_CONFIG, or use `train` on the cluster.")
    corpus = read_corpus(source, settings.kind)
    if KINDS[settings.kind].labels == "required":
        require_classes(corpus)
        require_test_rows(splits.split(corpus, **fractions(settings)))
    name = f"{corpus.name}-{settings.model}"
    export_dir = export_dir or os.path.join("savedmodels", "production", name)
    require_kind(export_dir, settings.kind)
    # By default each export folder has one history, even where every night's file has a new name.
    root = absolute(root or os.path.join("runs", f"pipeline-{os.path.basename(absolute(export_dir))}"))
    if "://" in root or "*" in root or "?" in root or "[" in root:
        raise TfmodelsError(f"--pipeline-root must be a local folder with no *, ? or [ in its path; received {root}.")
    try:
        os.makedirs(root, exist_ok=True)
    except OSError as error:
        raise TfmodelsError(f"Cannot use {root} as --pipeline-root: {error.strerror}.") from None
    return Plan(source, settings, gate, root, absolute(export_dir), fingerprint(corpus))


def make_gate(settings: Settings, min_accuracy: float | None, tolerance: float | None) -> Gate:
    """Returns the gate for these settings, having seen that their model can have one."""
    if (gated := KINDS[settings.kind].gated) is None:
        raise TfmodelsError(f"A pipeline is for topcnn, toplstm or bhsg; {settings.model} has no score to gate on.")
    if getattr(settings, "transductive", False):
        raise TfmodelsError("With transductive, BHSG learns from the test rows, which leaves none for the gate.")
    for name, value in (("--min-accuracy", min_accuracy), ("--tolerance", tolerance)):
        if value is not None and not value >= 0:
            raise TfmodelsError(f"{name} must be at least 0; received {value}.")
        if value is not None and value >= 2:  # a floor just above 1 is a way to score a model and never push it
            raise TfmodelsError(f"{name} is a share, such as 0.9 for 90%; received {value:g}.")
    return Gate(
        gated.floor if min_accuracy is None else min_accuracy,
        _DEFAULT_TOLERANCE if tolerance is None else tolerance,
    )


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


def read_corpus(source: Source, kind: str) -> Corpus:
    """Returns the rows as `train` loads them."""
    for path in filter(None, (getattr(source, name) for name in _PATHS)):
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
            raise TfmodelsError(f"A pipeline reads its data twice, so {path} must be a file and not a pipe.")
    return load_corpus(source, labels=KINDS[kind].labels)


def require_test_rows(corpus: Corpus) -> None:
    """Raises `TfmodelsError` if a classifier's corpus, once split, has no rows for the gate."""
    if not len(corpus.test):
        raise TfmodelsError(
            f"{corpus.name} leaves no test rows for the gate. Add rows, raise test_fraction, or pass --test FILE."
        )


def fractions(settings: Settings) -> dict[str, float]:
    """Returns the settings by which rows are split."""
    return {"validation_fraction": settings.validation_fraction, "test_fraction": settings.test_fraction}


def fingerprint(corpus: Corpus) -> str:
    """Returns what must be the same for cached steps to be valid: the rows, and the code that worked on them."""
    try:
        return f"{corpus.fingerprint()}-{importlib.metadata.version('tfmodels')}"
    except importlib.metadata.PackageNotFoundError:
        return corpus.fingerprint()


def absolute(path: str | os.PathLike[str]) -> str:
    """Returns a URL or a local path in the one form under which ML Metadata will know it."""
    path = os.fspath(path)
    return path.rstrip("/") if "://" in path else os.path.abspath(os.path.expanduser(path))
