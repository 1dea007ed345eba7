"""Opening an export as an estimator."""

import os
from typing import Any

import tfmodels
from tfmodels.exports.loading import ServedModel
from tfmodels.kinds import kind_of


def load(folder: str | os.PathLike[str]) -> Any:
    """Returns the fitted `TopicClassifier`, `BHSG` or `BitermTopicModel` of an export.

    Args:
        folder: An export folder, whose newest version is used, or one version of it.
    """
    model = ServedModel(folder)
    return getattr(tfmodels, kind_of(model.metadata).estimator)._from_model(model)
