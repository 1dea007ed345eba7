"""Finding the blessed model that a candidate must keep up with."""

from typing import Any

from tfx.dsl.input_resolution.strategies.latest_blessed_model_strategy import LatestBlessedModelStrategy
from tfx.types import Artifact

from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import read_metadata
from tfmodels.orchestration.artifacts import saved_model


class ServedBlessedModelStrategy(LatestBlessedModelStrategy):
    """Prefers the blessed model that is the export folder's newest version, and else takes the latest.

    They differ after a rollback, whether a version was deleted or a cached model was pushed again. A model whose
    files are gone from the pipeline's root is passed over.
    """

    def __init__(self, export_dir: str):
        self._export_dir = export_dir

    def resolve_artifacts(self, store: Any, input_dict: dict[str, list[Artifact]]) -> dict[str, list[Artifact]] | None:
        """Chooses among the channels "model" and "model_blessing"."""
        served = _metadata(self._export_dir)
        whole = [(model, found) for model in input_dict["model"] if (found := _metadata(saved_model(model)))]
        for models in ([model for model, found in whole if found == served], [model for model, _ in whole]):
            chosen = super().resolve_artifacts(store, {**input_dict, "model": models})
            if chosen["model"]:
                break
        return chosen


def _metadata(folder: str) -> dict[str, Any] | None:
    try:
        return read_metadata(folder)
    except TfmodelsError:
        return None
