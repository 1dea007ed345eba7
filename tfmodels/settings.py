"""Every setting, its default and its allowed values. Flags, presets and config.json are views of these classes."""

import dataclasses
import difflib
import math
import numbers
import operator
import os
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from tfmodels.errors import TfmodelsError

DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
ACCURATE_VECTORS = "intfloat/e5-small-v2"
MULTILINGUAL_VECTORS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Preset = Literal["default", "paper", "accurate"]
TopicLevel = Literal["none", "word", "sentence", "both", "ensemble"]
TopicEmbedding = Literal["random", "additive", "topical", "joint"]

_COMPARISONS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


def _bounded(default: Any, **bounds: float) -> Any:
    """Declares a numeric setting with bounds named `at_least`, `above`, `at_most` or `below`."""
    return dataclasses.field(default=default, metadata=bounds)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every kind of model has. The manual describes each field of these classes."""

    kind: ClassVar[str]
    """The kind of model, as `kinds.KINDS` and exports name it."""

    model: str
    preset: Preset = "default"
    seed: int = _bounded(0, at_least=0, below=2**32)
    max_tokens: int = _bounded(1024, at_least=1)
    clean_mail: bool = True
    max_vocabulary: int = _bounded(100_000, at_least=1)
    min_count: int = _bounded(1, at_least=1)
    validation_fraction: float = _bounded(0.1, at_least=0, below=0.5)
    test_fraction: float = _bounded(0.1, at_least=0, below=0.5)
    show_texts: bool = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            given = getattr(self, field.name)
            try:
                value = _convert(given, field.type)
            except (TypeError, ValueError):
                raise TfmodelsError(f"{field.name} must be {_describe(field.type)}; received {given!r}.") from None
            for number in value if isinstance(value, tuple) else () if value is None else (value,):
                for bound, limit in field.metadata.items():
                    if not _COMPARISONS[bound](number, limit):
                        raise TfmodelsError(
                            f"{field.name} must be {bound.replace('_', ' ')} {limit}; received {given}."
                        )
            object.__setattr__(self, field.name, value)

    def step_work(self, tokens: float) -> float:
        """Returns roughly how many multiplications a training step has on texts of so many tokens, if that is known."""
        return math.inf


@dataclass(frozen=True, kw_only=True)
class TopicSettings(Settings):
    """The Biterm Topic Model, by itself or under a classifier."""

    kind: ClassVar[str] = "btm"

    model: str = "btm"
    topics: int = _bounded(20, at_least=1, at_most=10_000)
    topic_sweeps: int = _bounded(200, at_least=1)
    topic_window: int = _bounded(15, at_least=2)
    topic_alpha: float | None = _bounded(None, above=0)
    topic_beta: float = _bounded(0.01, at_least=1e-6)
    drop_stop_words: bool = True
    stop_words: tuple[str, ...] = ()

    @property
    def uses_topics(self) -> bool:
        """Whether a topic model has to be fitted."""
        return True

    @property
    def for_records(self) -> dict[str, Any]:
        """The settings that the records depend on, besides `uses_topics`."""
        names = (field.name for field in dataclasses.fields(TopicSettings) if field.name not in ("model", "preset"))
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(TopicSettings):
    """TopCNN and TopLSTM."""

    kind: ClassVar[str] = "classifier"

    model: Literal["topcnn", "toplstm"] = "topcnn"
    min_count: int = _bounded(2, at_least=1)
    topic_sweeps: int = _bounded(100, at_least=1)
    topic_level: TopicLevel = "both"
    topic_embedding: TopicEmbedding = "additive"
    topic_embedding_objective: Literal["skipgram", "cbow"] = "skipgram"
    topic_embedding_window: int = _bounded(2, at_least=1)
    topic_length: float | None = _bounded(None, above=0)
    topic_width: int | None = _bounded(32, at_least=1)
    vectors: str = "auto"
    vector_width: int = _bounded(384, at_least=1)
    rank: int | None = _bounded(64, at_least=1)
    opening: int | None = _bounded(64, at_least=1)
    tune_vectors: bool = False
    contextual: bool = False
    spelling: bool | None = None
    naive_bayes: bool = True
    label_names: bool = True
    check_words: bool = True
    distill: bool = True
    teacher: str | None = None
    variants: int = _bounded(5000, at_least=0)
    filter_widths: tuple[int, ...] = _bounded((1, 2, 3), at_least=1)
    filters: int = _bounded(64, at_least=1)
    lstm_units: int | None = _bounded(192, at_least=1)
    lstm_pooling: Literal["last", "max"] = "max"
    mean_vector: bool = True
    dense_units: tuple[int, ...] = _bounded((), at_least=1)
    dropout: float = _bounded(0.4, at_least=0, below=1)
    word_dropout: float = _bounded(0.05, at_least=0, below=1)
    vector_noise: float = _bounded(0.5, at_least=0)
    label_smoothing: float = _bounded(0.1, at_least=0, below=1)
    max_norm: float | None = _bounded(None, above=0)
    optimizer: Literal["adam", "adadelta"] = "adam"
    learning_rate: float = _bounded(0.002, above=0)
    batch_size: int | None = _bounded(None, at_least=1)
    epochs: int = _bounded(30, at_least=1)
    patience: int = _bounded(3, at_least=1)
    average_weights: bool = True
    refit: bool = False
    min_validation_rows: int = _bounded(300, at_least=0)
    class_weight: Literal["none", "balanced"] = "none"
    target_precision: float | None = _bounded(None, above=0, at_most=1)
    coverage: float | None = _bounded(None, above=0, at_most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.filter_widths:
            raise TfmodelsError("filter_widths must hold at least one width.")
        if self.contextual and (self.vectors == "none" or os.path.isfile(self.vectors) or self.tune_vectors):
            raise TfmodelsError(
                "Contextual vectors come from a frozen encoder: vectors must be auto, a hub id or a folder, and "
                f"tune_vectors false; received {self.vectors!r} and {self.tune_vectors}."
            )
        if self.contextual and self.teacher:
            raise TfmodelsError("A teacher is for a small model to learn from. Drop --teacher, or --preset accurate.")
        if self.target_precision is not None and self.coverage is not None:
            raise TfmodelsError("Give target_precision or coverage, not both: each fixes the other.")

    @property
    def uses_topics(self) -> bool:
        """Whether a topic model has to be fitted."""
        return self.topic_level != "none"

    @property
    def for_records(self) -> dict[str, Any]:
        """The settings that the records depend on, besides `uses_topics`."""
        return {**super().for_records, "opening": self.opening}

    def step_work(self, tokens: float) -> float:
        """Returns roughly how many multiplications a training step has, unless a larger model works beside it."""
        if self.contextual or self.teacher or self.model != "topcnn" or self.dense_units:
            return math.inf
        inputs = (self.rank or self.vector_width) + self.topics
        read = (self.batch_size or 64) * min(tokens, self.opening or tokens)
        return read * inputs * sum(self.filter_widths) * self.filters

    def validation_share(self, rows: int) -> float:
        """Returns the share of this many labelled rows to set aside: none, if they would be too few to go by."""
        return self.validation_fraction if rows * self.validation_fraction >= self.min_validation_rows else 0


@dataclass(frozen=True, kw_only=True)
class BHSGSettings(Settings):
    """The document embedding and its search. None leaves a value to be chosen for the corpus."""

    kind: ClassVar[str] = "bhsg"

    model: str = "bhsg"
    max_tokens: int = _bounded(16_384, at_least=1)
    representation: Literal["t", "w", "d"] = "t"
    dimensions: int = _bounded(400, at_least=1, at_most=4096)
    epochs: int | None = _bounded(None, at_least=1)
    batch_size: int | None = _bounded(None, at_least=2, at_most=4096)
    learning_rate: float = _bounded(3.0, above=0)
    weight_decay: float = _bounded(0.02, at_least=0)
    negatives: int = _bounded(5, at_least=1)
    subsampling: float = _bounded(1e-4, at_least=0, below=1)
    window: int = _bounded(10, at_least=1, at_most=64)
    window_weight: float = _bounded(0.03, at_least=0)
    window_share: float = _bounded(0.25, above=0, at_most=1)
    topic_weight: float = _bounded(1.0, at_least=0)
    topic_weighting: Literal["distance", "similarity"] = "distance"
    pretraining_fraction: float = _bounded(0.7, at_least=0, at_most=1)
    term_weighting: Literal["tfidf", "counts"] = "tfidf"
    idf_power: float = _bounded(0.5, at_least=0, at_most=2)
    burstiness_power: float = _bounded(2.0, at_least=0, at_most=4)
    whitening: float = _bounded(0.3, at_least=0, at_most=1)
    inference_steps: int | None = _bounded(None, at_least=1, at_most=100)
    keyword_weight: float | None = _bounded(None, at_least=0, at_most=1)
    transductive: bool = False
    encoder: str | None = None


# Section IV-B of Zhao and Mao (2017). What they leave open is listed in docs/topcnn.md.
_PAPER_CLASSIFIER = {
    "clean_mail": False,
    "rank": None,
    "opening": None,
    "label_names": False,
    "check_words": False,
    "distill": False,
    "min_validation_rows": 0,
    "topics": 100,
    "topic_sweeps": 200,
    "min_count": 1,
    "drop_stop_words": False,
    "topic_embedding": "joint",
    "topic_length": 1,
    "topic_width": None,
    "vector_width": 300,
    "tune_vectors": True,
    "spelling": False,
    "naive_bayes": False,
    "filter_widths": (2, 3, 4, 5, 6, 7),
    "filters": 200,
    "lstm_units": None,
    "lstm_pooling": "last",
    "mean_vector": False,
    "dense_units": (1200, 300),
    "dropout": 0.5,
    "word_dropout": 0,
    "vector_noise": 0,
    "label_smoothing": 0,
    "max_norm": 3,
    "optimizer": "adadelta",
    "learning_rate": 1,
    "batch_size": 50,
    "epochs": 25,
    "patience": 2,
    "refit": True,
}

# The paper gives neither the window nor the threshold of subsampling; these two are word2vec's.
_PAPER_BHSG = {
    "clean_mail": False,
    "window": 5,
    "subsampling": 1e-3,
    "term_weighting": "counts",
    "whitening": 0.0,
    "weight_decay": 0.0,
    "window_weight": 1.0,
    "window_share": 1.0,
}

_ACCURATE_CLASSIFIER = {"contextual": True, "max_tokens": 400, "opening": 128, "rank": None, "filters": 192}

_PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("toplstm", "default"): {"learning_rate": 0.004},
    ("topcnn", "paper"): _PAPER_CLASSIFIER,
    ("toplstm", "paper"): {**_PAPER_CLASSIFIER, "learning_rate": 2},
    ("topcnn", "accurate"): _ACCURATE_CLASSIFIER,
    ("toplstm", "accurate"): _ACCURATE_CLASSIFIER,
    ("bhsg", "paper"): _PAPER_BHSG,
    ("bhsg", "accurate"): {"encoder": "auto"},
    ("btm", "paper"): {"topics": 100, "drop_stop_words": False},
}


_CLASSES: dict[str, type[Settings]] = {
    "topcnn": ClassifierSettings,
    "toplstm": ClassifierSettings,
    "bhsg": BHSGSettings,
    "btm": TopicSettings,
}

MODELS = tuple(_CLASSES)


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Returns the settings of `values["model"]`: its defaults, then its preset, then `values`, which may be strings."""
    model = values.get("model", "topcnn")
    if model not in MODELS:
        raise TfmodelsError(f"model must be one of {', '.join(MODELS)}; received {model!r}.")
    names = setting_names(model)
    for name in values:
        if name not in names:
            close = difflib.get_close_matches(name, names, n=1, cutoff=0.75)
            hint = f"Did you mean {close[0]}?" if close else f"Its settings are: {', '.join(sorted(names))}."
            raise TfmodelsError(f"{model} has no setting {name!r}. {hint}")
    if values.get("preset") == "accurate" and (model, "accurate") not in _PRESETS:
        raise TfmodelsError(f"The accurate preset is for topcnn, toplstm and bhsg, not {model}.")
    preset = _PRESETS.get((model, str(values.get("preset", "default"))), {})
    return _CLASSES[model](**{**preset, **values, "model": model})


def setting_names(model: str) -> list[str]:
    """Returns the names of a model's settings."""
    return [field.name for field in dataclasses.fields(_CLASSES.get(model, Settings))]


def exportable(settings: Settings) -> dict[str, Any]:
    """Returns the settings as an export records them: a path on this machine is cut to its last part."""
    values = dataclasses.asdict(settings)
    for name in ("vectors", "teacher", "encoder"):
        if os.path.exists(path := os.path.expanduser(values.get(name) or "")):
            values[name] = os.path.basename(os.path.abspath(path))
    return values


def _convert(value: Any, kind: Any) -> Any:
    """Returns `value`, which may be typed text, as the annotated type; raises ValueError or TypeError."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None or value in ("none", "None", "null") else _convert(value, arguments[0])
    if origin is tuple:
        items = value.strip("[]()").replace(",", " ").split() if isinstance(value, str) else value
        return tuple(_convert(item, arguments[0]) for item in items)
    if origin is Literal:
        return arguments[arguments.index(value)]
    if kind is bool:
        return bool(("false", "true", "no", "yes", "0", "1").index(str(value).lower()) % 2)
    if kind is str:
        return os.fspath(value)
    allowed = numbers.Integral if kind is int else numbers.Real
    if isinstance(value, bool) or not isinstance(value, str | allowed) or not math.isfinite(kind(value)):
        raise ValueError(value)
    return kind(value)


def _describe(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return f"{_describe(arguments[0])}, or none"
    if origin is tuple:
        return "a list of whole numbers such as 2,3,4" if arguments[0] is int else "a list of words such as xx,xxxx"
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    return {bool: "true or false", str: "text", int: "a whole number", float: "a number"}[kind]
