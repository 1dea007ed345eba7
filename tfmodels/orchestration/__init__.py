"""TFX pipelines that train a model, gate it and push it. They need the `tfx` or the `tfx-legacy` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from tfmodels.orchestration.installation import require_tfx

if TYPE_CHECKING:
    from tfmodels.orchestration.builder import make_pipeline
    from tfmodels.orchestration.classifier_scores import ClassifierScorer
    from tfmodels.orchestration.drift import DriftCheck
    from tfmodels.orchestration.embedding_scores import EmbeddingScorer
    from tfmodels.orchestration.examples import ExampleGen
    from tfmodels.orchestration.predict import Predict
    from tfmodels.orchestration.pushing import Pusher, ServerCheck
    from tfmodels.orchestration.records import TopicGen, VocabularyGen

__all__ = [
    "ClassifierScorer",
    "DriftCheck",
    "EmbeddingScorer",
    "ExampleGen",
    "Predict",
    "Pusher",
    "ServerCheck",
    "TopicGen",
    "VocabularyGen",
    "make_pipeline",
]

_MODULES = {
    "ClassifierScorer": "classifier_scores",
    "DriftCheck": "drift",
    "EmbeddingScorer": "embedding_scores",
    "ExampleGen": "examples",
    "Predict": "predict",
    "Pusher": "pushing",
    "ServerCheck": "pushing",
    "TopicGen": "records",
    "VocabularyGen": "records",
    "make_pipeline": "builder",
}


def __getattr__(name: str) -> Any:
    # Importing on first use lets the command report bad input before it spends seconds on TFX.
    if name not in _MODULES:
        raise AttributeError(f"module 'tfmodels.orchestration' has no attribute {name!r}")
    require_tfx()
    return getattr(importlib.import_module(f"tfmodels.orchestration.{_MODULES[name]}"), name)
