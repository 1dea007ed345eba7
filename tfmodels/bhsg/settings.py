"""The settings of BHSG."""

from dataclasses import dataclass
from typing import Any, Literal

from tfmodels.settings import Settings, bounded


@dataclass(frozen=True, kw_only=True)
class BHSGSettings(Settings):
    """The document embedding and its search. None leaves a value to be chosen for the corpus."""

    model: str = "bhsg"
    max_tokens: int = bounded(16_384, at_least=1)
    representation: Literal["t", "w", "d"] = "t"
    dimensions: int = bounded(400, at_least=1, at_most=4096)
    epochs: int | None = bounded(None, at_least=1)
    batch_size: int | None = bounded(None, at_least=2, at_most=4096)
    learning_rate: float = bounded(3.0, above=0)
    weight_decay: float = bounded(0.02, at_least=0)
    negatives: int = bounded(5, at_least=1)
    subsampling: float = bounded(1e-4, at_least=0, below=1)
    window: int = bounded(10, at_least=1, at_most=64)
    window_weight: float = bounded(0.03, at_least=0)
    window_share: float = bounded(0.25, above=0, at_most=1)
    topic_weight: float = bounded(1.0, at_least=0)
    topic_weighting: Literal["distance", "similarity"] = "distance"
    pretraining_fraction: float = bounded(0.7, at_least=0, at_most=1)
    term_weighting: Literal["tfidf", "counts"] = "tfidf"
    idf_power: float = bounded(0.5, at_least=0, at_most=2)
    burstiness_power: float = bounded(2.0, at_least=0, at_most=4)
    whitening: float = bounded(0.3, at_least=0, at_most=1)
    inference_steps: int | None = bounded(None, at_least=1, at_most=100)
    keyword_weight: float | None = bounded(None, at_least=0, at_most=1)
    transductive: bool = False


PAPER_PRESET: dict[str, Any] = {
    "term_weighting": "counts",
    "whitening": 0.0,
    "weight_decay": 0.0,
    "window_weight": 1.0,
    "window_share": 1.0,
}
