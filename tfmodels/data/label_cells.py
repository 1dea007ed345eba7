"""Gathers each row's labels into one cell, from however many columns hold them."""

import logging
from collections.abc import Sequence
from typing import Any

from tfmodels.data.readers.table import cell_text
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

Names = tuple[str, ...]
LabelCell = str | Names | None  # None is a row that nobody labelled, where () says that no label applies.

MARKS = {
    **dict.fromkeys(("1", "1.", "1.0", "true", "yes", "y", "x", "✓"), True),
    **dict.fromkeys(("0", "0.", "0.0", "false", "no", "n", ""), False),
}
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!", "#NV"}


def of_column(cells: Sequence[Any], file: str) -> list[LabelCell]:
    """Returns each cell as text, or as a tuple of texts if it is a list."""
    labels = [tuple(map(cell_text, cell)) if isinstance(cell, list) else cell_text(cell) for cell in cells]
    if errors := [label for label in labels if label in _ERRORS]:
        warn(f"{file}: an error such as {errors[0]} is no label, and stands in {counted(len(errors), 'row')}.")
    return [None if label in _ERRORS else label for label in labels]


def of_path(cells: Sequence[list[Any]], file: str) -> list[LabelCell]:
    """Returns the labels that a path leads to. Where it leads to lists, each is one annotator's whole answer."""
    labels: list[LabelCell] = []
    disputed = 0
    for found in cells:
        answers = {tuple(sorted(map(cell_text, answer))) for answer in found if isinstance(answer, list)}
        disputed += len(answers) > 1
        labels.append(None if len(answers) > 1 or not found else min(answers, default=tuple(map(cell_text, found))))
    if disputed:
        warn(f"{file}: the annotations disagree in {counted(disputed, 'row')}, which were left without a label.")
    return labels


def combined(header: Sequence[str], columns: Sequence[list[LabelCell]], file: str) -> tuple[list[LabelCell], bool]:
    """Returns the labels of several columns, and whether those are a column for each label, marked where it applies."""
    rows = list(zip(*columns, strict=True))
    filled = [cell.strip().casefold() for row in rows for cell in row if isinstance(cell, str) and cell.strip()]
    if len(set(header)) < len(header) or sum(cell in MARKS for cell in filled) <= 0.9 * len(filled):
        lists = ([(cell,) if isinstance(cell, str) else cell for cell in row if cell is not None] for row in rows)
        return [tuple(name for names in row for name in names) if row else None for row in lists], False
    # The columns "cats.fees" and "cats.cards" are the classes "fees" and "cards".
    is_nested = len({name.rpartition(".")[0] for name in header}) == 1
    classes = [name.rpartition(".")[2] for name in header] if is_nested else header
    logger.info("%s has a column for each label: %s.", file, listed(classes))
    labels: list[LabelCell] = []
    for number, row in enumerate(rows, 1):
        marks = [cell_text(cell).strip().casefold() for cell in row]
        if odd := [mark for mark in marks if mark not in MARKS]:
            raise TfmodelsError(
                f"{file}, data row {number}: a label's column must hold 1 or 0; received {listed(odd)}."
            )
        labels.append(None if None in row else tuple(name for name, m in zip(classes, marks, strict=True) if MARKS[m]))
    return labels, True


def accepted(labels: list[LabelCell], answers: Sequence[Any], file: str) -> list[LabelCell]:
    """Returns only the labels that were accepted, if `answers` are Prodigy's verdicts on them."""
    verdicts = list(map(cell_text, answers))
    if not set(verdicts) <= {"accept", "reject", "ignore", ""}:
        return labels
    if refused := verdicts.count("reject") + verdicts.count("ignore"):
        logger.info("%s: the answer is reject or ignore in %s, which have no label.", file, counted(refused, "row"))
    return [label if verdict in ("accept", "") else None for label, verdict in zip(labels, verdicts, strict=True)]
