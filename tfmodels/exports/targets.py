"""A classifier with several targets, seen as one plain classifier for each."""

from collections.abc import Collection, Mapping
from typing import Any

from tfmodels.data.source import input_name
from tfmodels.exports.batching import Outputs
from tfmodels.exports.loading import ServedModel


class OtherTarget(ServedModel):
    """A target after a model's first. Its metadata and its outputs are that target's, under the plain names."""

    def __init__(self, model: ServedModel, name: str):
        vars(self).update(vars(model), metadata=metadata_by_target(model.metadata)[name])
        self._name = name

    def run(self, texts: Any, signature: str = "serving_default", outputs: Collection[str] | None = None) -> Outputs:
        """Returns some outputs of `serving_default`, which must be named."""
        served = {name: name if name == "truncated" else f"{self._name}_{name}" for name in outputs or ()}
        found = super().run(texts, signature, list(served.values()))
        return {name: found[own] for name, own in served.items()}


def by_target(model: ServedModel) -> dict[str, ServedModel]:
    """Returns a view of a classifier for each target, by its name in a signature. The first is the model itself."""
    first, *others = metadata_by_target(model.metadata)
    return {first: model} | {name: OtherTarget(model, name) for name in others}


def metadata_by_target(metadata: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns for each target the metadata with its own "labels", "calibration" and the like at the top."""
    columns = metadata["columns"]
    views = {input_name("_".join(columns.get("label", ()))): dict(metadata)}
    for heading, (name, own) in zip(columns.get("target", ()), metadata.get("other_targets", {}).items(), strict=True):
        views[name] = {**metadata, **own, "columns": {**columns, "label": [heading], "target": []}, "other_targets": {}}
    return views


def target_names(outputs: Collection[str]) -> list[str]:
    """Returns the targets that a signature's outputs are named after, which is none for a model with one."""
    return [name.removesuffix("_confidence") for name in outputs if name.endswith("_confidence")]
