"""One record for each kind of model, through which the commands, the estimators and the pipelines reach it."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tfmodels.errors import TfmodelsError


@dataclass(frozen=True)
class Kind:
    """A kind of model. Its modules are imported when they are first used, since most of them load TensorFlow.

    Attributes:
        estimator: Its class among the public names of `tfmodels`.
        labels: Whether it needs the data's labels, uses them if they are there, or ignores them.
        trains_in: Its module with `split(corpus, settings, test_fraction=)`, which checks the rows as loaded and sets
            some aside; `prepare(corpus, settings, run)`, which writes the records; and
            `train(corpus, settings, run, strategy, folder)`, which writes the model and returns a `Trained`.
        scores_in: Its module with `evaluate(model, source)`, if an export of it can be scored.
    """

    estimator: str
    labels: Literal["required", "optional", "ignored"]
    trains_in: str
    scores_in: str | None

    @property
    def training(self) -> Any:
        """The module that `trains_in` names."""
        return importlib.import_module(self.trains_in)

    @property
    def evaluation(self) -> Any:
        """The module that `scores_in` names."""
        if self.scores_in is None:
            raise TfmodelsError("This kind of model has no labels to be scored against. See its run's report.")
        return importlib.import_module(self.scores_in)


KINDS = {
    "classifier": Kind("TopicClassifier", "required", "tfmodels.classifier.train", "tfmodels.upkeep.assessment"),
    "bhsg": Kind("BHSG", "optional", "tfmodels.bhsg.train", "tfmodels.bhsg.evaluation"),
    "btm": Kind("BitermTopicModel", "ignored", "tfmodels.topics.train", None),
}


def kind_of(metadata: Mapping[str, Any]) -> Kind:
    """Returns the kind that an export's metadata names."""
    if metadata["kind"] not in KINDS:
        raise TfmodelsError(f"This tfmodels does not know models of the kind {metadata['kind']!r}. Upgrade it.")
    return KINDS[metadata["kind"]]
