"""From a file of texts to a small, fast model in TF Serving."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfmodels.estimators.base import load
    from tfmodels.estimators.bhsg import BHSG
    from tfmodels.estimators.classifier import TopicClassifier
    from tfmodels.estimators.discovery import TopicDiscovery
    from tfmodels.estimators.topic_model import BitermTopicModel

__all__ = ["BHSG", "BitermTopicModel", "TopicClassifier", "TopicDiscovery", "load"]

_MODULES = {
    "BHSG": "bhsg",
    "BitermTopicModel": "topic_model",
    "TopicClassifier": "classifier",
    "TopicDiscovery": "discovery",
    "load": "base",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps TensorFlow out of `import tfmodels` and `--help`.
    if name not in _MODULES:
        raise AttributeError(f"module 'tfmodels' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfmodels.estimators.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
