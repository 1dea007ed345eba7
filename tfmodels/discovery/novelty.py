"""`--against`: which topics a classifier has no class for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfmodels.exports.loading import ServedModel, require_model
from tfmodels.exports.profile import read_profile

_ASKED_TEXTS = 100
_UNSURE, _LESS_SURE, _FAR_LESS_SURE, _EXPLAINED = 0.5, 0.08, 0.3, 0.9
_LISTED_SHARE, _LISTED = 1 / 6, 10  # A weak model doubts many topics, so only the worst of those are marked.


@dataclass(frozen=True)
class Routing:
    """What a classifier makes of a topic's texts.

    Attributes:
        label: Its commonest answer.
        share: The share of the texts that get that answer.
        confidence: Its mean confidence.
        is_new: Whether it seems to have no class for them.
    """

    label: str
    share: float
    confidence: float
    is_new: bool

    def __str__(self) -> str:
        return (
            f"The model sends {self.share:.0%} of them to {self.label}. Its mean confidence is {self.confidence:.0%}."
        )


def load_classifier(path: str) -> ServedModel:
    """Returns the classifier that `--against` names."""
    model = ServedModel(path)
    require_model(model.metadata, "classifier", "discover --against")
    return model


def route_topics(model: ServedModel, topics: Sequence[Sequence[str]]) -> list[Routing]:
    """Asks a classifier about the first texts of each topic."""
    classes, learned = model.metadata["labels"], read_profile(model).get("labels", {})
    answers = [model.run(texts[:_ASKED_TEXTS], outputs=["probabilities"])["probabilities"] for texts in topics]
    mix = np.array([learned.get(name, 0) for name in classes]) / max(sum(learned.values()), 1)
    new, routings = lack_a_class(answers, np.array(list(map(len, topics))), mix), []
    for chances, is_new in zip(answers, new.tolist(), strict=True):
        votes = np.bincount(chances.argmax(axis=1)) / len(chances)
        routings.append(Routing(classes[votes.argmax()], votes.max(), chances.max(axis=1).mean(), is_new))
    return routings


def lack_a_class(answers: Sequence[np.ndarray], sizes: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """Flags the topics of which a model is very unsure, or less so while their classes have sure answers elsewhere.

    Args:
        answers: `[texts, classes]` probabilities for some of each topic's texts.
        sizes: How many texts each topic has.
        mix: Each class's share of the texts that the model was trained on.
    """
    confidence = np.array([chances.max(axis=1).mean() for chances in answers])
    sure = np.array([(chances**3).mean(axis=0) for chances in answers]) * sizes[:, None]
    # Each class's usual share of the texts goes to the topics that have its sure answers.
    explained = sure / (sure.sum(axis=0) + 1e-9) @ np.maximum(mix, 1 / len(mix)) * sizes.sum() / sizes
    doubtful = np.quantile(confidence, 0.75) - confidence > np.where(explained < _EXPLAINED, _LESS_SURE, _FAR_LESS_SURE)
    ranks = np.lexsort((confidence * explained, ~doubtful)).argsort()
    return (confidence < _UNSURE) | (doubtful & (ranks < max(_LISTED_SHARE * len(sizes), _LISTED)))
