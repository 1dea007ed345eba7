"""One record for each kind of model. Everything that differs by kind is found through it."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from tfmodels.errors import TfmodelsError
from tfmodels.settings import BHSGSettings, ClassifierSettings, Settings, TopicSettings

if TYPE_CHECKING:
    from collections.abc import Iterator

    import tensorflow as tf

    from tfmodels.data.corpus import Corpus
    from tfmodels.data.source import Source
    from tfmodels.exports.loading import ServedModel
    from tfmodels.training.run_folder import RunFolder


class Training(Protocol):
    """A kind's train.py."""

    def split(self, corpus: "Corpus", settings: Any, *, test_fraction: float) -> "Corpus":
        """Checks the rows as they were loaded, and returns them as `prepare` and `train` take them."""

    def prepare(self, corpus: "Corpus", settings: Any, run: "RunFolder") -> object:
        """Writes the run's records, unless they are there."""

    def train(
        self, corpus: "Corpus", settings: Any, run: "RunFolder", strategy: "tf.distribute.Strategy", folder: Path
    ) -> dict[str, Any]:
        """Prepares and trains. The chief writes the SavedModel into `folder`, and returns metrics.json's contents."""


class Evaluation(Protocol):
    """A kind's evaluation.py."""

    def evaluate(self, model: "ServedModel", source: "Source") -> dict[str, Any]:
        """Returns an export's scores on some data."""


class Printing(Protocol):
    """A kind's printing.py. An answer is one row of a signature's outputs."""

    def table_fields(self, answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
        """Returns each column's heading, text and least width."""

    def csv_fields(self, answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Returns each column's heading and value."""

    def summary(self, metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> "Iterator[tuple[str, str]]":
        """Yields the headings and lines that `train` prints of a finished run."""


@dataclass(frozen=True)
class Gated:
    """How a pipeline handles a kind: the components that write its records and score it, and its default floor."""

    records: str
    scorer: str
    floor: float


@dataclass(frozen=True)
class Kind:
    """A kind of model. Its modules are imported when they are first used, since most of them load TensorFlow.

    Attributes:
        settings: Its settings, which name the kind.
        package: Where its train.py, evaluation.py and printing.py are.
        estimator: Its class among the public names of `tfmodels`.
        labels: Whether it needs the data's labels, uses them if they are there, or ignores them.
        command: What to try on a new model.
        cross_validates: Whether it takes `--folds`.
        maintained: Whether `upkeep` profiles, evaluates, compares and calibrates it.
        gated: None if it has no score for a pipeline to gate on.
    """

    settings: type[Settings]
    package: str
    estimator: str
    labels: Literal["required", "optional", "ignored"]
    command: str = "predict"
    cross_validates: bool = False
    maintained: bool = False
    gated: Gated | None = None

    @property
    def training(self) -> Training:
        """How it is prepared and trained."""
        return self._module("train")

    @property
    def evaluation(self) -> Evaluation:
        """How it is scored, unless it is `maintained`."""
        return self._module("evaluation")

    @property
    def printing(self) -> Printing:
        """How its answers and scores are printed."""
        return self._module("printing")

    def _module(self, name: str) -> Any:
        return importlib.import_module(f"tfmodels.{self.package}.{name}")


KINDS = {
    kind.settings.kind: kind
    for kind in (
        Kind(
            ClassifierSettings,
            package="classifier",
            estimator="TopicClassifier",
            labels="required",
            cross_validates=True,
            maintained=True,
            gated=Gated("TopicGen", "ClassifierScorer", floor=0.5),
        ),
        Kind(
            BHSGSettings,
            package="bhsg",
            estimator="BHSG",
            labels="optional",
            command="search --hybrid",
            gated=Gated("VocabularyGen", "EmbeddingScorer", floor=0.1),
        ),
        Kind(TopicSettings, package="topics", estimator="BitermTopicModel", labels="ignored"),
    )
}


def kind_of(metadata: Mapping[str, Any]) -> Kind:
    """Returns the kind that an export's metadata names."""
    if metadata["kind"] not in KINDS:
        raise TfmodelsError(f"This tfmodels does not know models of the kind {metadata['kind']!r}. Upgrade it.")
    return KINDS[metadata["kind"]]
