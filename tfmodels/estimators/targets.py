"""Translating a classifier's `y` and weights, in the forms scikit-learn users give them, to label names and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tfmodels.errors import TfmodelsError
from tfmodels.exports.batching import is_missing

_Labels = list[tuple[str, ...]]


@dataclass(frozen=True)
class Targets:
    """The user's classes, and whether `y` was one label a row, lists of labels, or a 0/1 matrix."""

    classes: np.ndarray
    form: Literal["single", "lists", "matrix"]

    @property
    def names(self) -> list[str]:
        """What the served model calls the classes."""
        return [str(value) for value in self.classes.tolist()]

    def from_flags(self, selected: np.ndarray) -> Any:
        """Returns `[texts, classes]` flags in the form of `y`."""
        return selected.astype(int) if self.form == "matrix" else [self.classes[row].tolist() for row in selected]

    def translate(self, outputs: dict[str, np.ndarray], prefix: str, served: Sequence[str]) -> None:
        """Gives this target's outputs labels of the user's type, and columns in the order of `classes`."""
        if (name := f"{prefix}label") in outputs:
            places = {label: place for place, label in enumerate(self.names)}
            chosen = np.array([places.get(label, -1) for label in outputs[name]], int)
            outputs[name] = self.classes[chosen] if (chosen >= 0).all() else np.append(self.classes, [None])[chosen]
        if (name := f"{prefix}labels") in outputs:
            outputs[name] = np.tile(self.classes, (len(outputs[name]), 1))
        columns = [served.index(label) if label in served else -1 for label in self.names]
        for name in outputs.keys() & {f"{prefix}probabilities", f"{prefix}selected"}:
            outputs[name] = np.pad(outputs[name], [(0, 0), (0, 1)])[:, columns]  # An all-zero class is never served.

    def to_json(self) -> dict[str, Any]:
        """Returns what `from_json` takes. Classes of a type that JSON lacks come back as their names."""
        values = self.classes.tolist()
        plain = all(type(value) in (str, int, float, bool) for value in values)
        return {"classes": values if plain else self.names, "form": self.form}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Targets":
        """Reverses `to_json`."""
        return cls(_as_array(content["classes"]), content["form"])


def read_targets(y: Any, count: int) -> tuple[Targets, _Labels]:
    """Returns the classes in `y`, and each row's label names."""
    if isinstance(y, str | bytes) or not isinstance(y, Iterable):
        raise TfmodelsError(f"y must hold a label for each text; received {y!r}.")
    y = y.toarray() if hasattr(y, "toarray") else y
    rows = np.asarray(y).tolist() if hasattr(y, "shape") else list(y)
    if getattr(y, "shape", ())[1:] == (1,):
        rows = [row[0] for row in rows]
    if len(rows) != count:
        raise TfmodelsError(f"X has {count:,} texts but y has {len(rows):,} labels.")

    several = any(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows)
    if several and _is_matrix(rows):
        return Targets(np.arange(len(rows[0])), "matrix"), [tuple(map(str, np.flatnonzero(row))) for row in rows]
    groups = [list(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else [row] for row in rows]
    for position, group in enumerate(groups):
        if any(map(is_missing, group)):
            raise TfmodelsError(f"The label of row {position} is missing. Pass such texts to fit as unlabeled.")
    values = {value for group in groups for value in group}
    try:
        ordered = sorted(values)
    except TypeError:
        if len(kinds := {type(value).__name__ for value in values}) > 1:
            raise TfmodelsError(f"The labels must be of one type; received {' and '.join(sorted(kinds))}.") from None
        ordered = sorted(values, key=str)
    targets = Targets(_as_array(ordered), "lists" if several else "single")
    names = dict(zip(ordered, targets.names, strict=True))
    return targets, [tuple(sorted({names[value] for value in group})) for group in groups]


def read_weights(
    sample_weight: Sequence[float] | None,
    by_class: Mapping[Any, float] | None,
    targets: Targets,
    labels: Sequence[tuple[str, ...]],
) -> list[float] | None:
    """Returns each row's sample weight times the largest weight among its classes, or None if there are no weights."""
    if sample_weight is None and by_class is None:
        return None
    weights = np.ones(len(labels)) if sample_weight is None else np.array(sample_weight, float)
    if weights.shape != (len(labels),):
        raise TfmodelsError(f"X has {len(labels):,} texts but sample_weight has shape {weights.shape}.")
    if by_class is not None:
        names = dict(zip(targets.classes.tolist(), targets.names, strict=True))
        if unknown := [label for label in by_class if label not in names]:
            raise TfmodelsError(f"class_weight names {unknown[0]!r}, which is not a label in y.")
        by_name = {names[label]: weight for label, weight in by_class.items()}
        weights *= [max((by_name.get(name, 1) for name in row), default=1) for row in labels]
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise TfmodelsError("Weights must be finite and not negative, and some must be above zero.")
    return weights.tolist()


def _is_matrix(rows: list[Any]) -> bool:
    same_width = all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 1 for row in rows)
    return same_width and all(not isinstance(flag, str) and flag in (0, 1) for row in rows for flag in row)


def _as_array(values: list[Any]) -> np.ndarray:
    numeric = all(isinstance(value, np.number | np.bool_) or type(value) in (int, float, bool) for value in values)
    return np.array(values, dtype=None if numeric else object)
