"""What `evaluate` does with a topic model."""

from typing import Any

from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel


def evaluate(model: ServedModel, source: Source) -> dict[str, Any]:
    """Says where a topic model's score is."""
    raise TfmodelsError("A topic model has no labels to be scored against. Its coherence is in its run's report.")
