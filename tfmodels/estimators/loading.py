"""Opening an export as an estimator."""

import os
from typing import Any

from tfmodels.estimators.bhsg import BHSG
from tfmodels.estimators.classifier import TopicClassifier
from tfmodels.estimators.topic_model import BitermTopicModel
from tfmodels.serving.loading import ServedModel


def load(folder: str | os.PathLike[str]) -> Any:
    """Returns the fitted `TopicClassifier`, `BHSG` or `BitermTopicModel` of an export.

    Args:
        folder: An export folder, whose newest version is used, or one version of it.
    """
    model = ServedModel(folder)
    kinds: dict[str, Any] = {"classifier": TopicClassifier, "bhsg": BHSG, "btm": BitermTopicModel}
    return kinds[model.kind]._from_model(model)
