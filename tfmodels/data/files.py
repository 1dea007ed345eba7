"""Reads one of the user's files into columns of texts, label cells, ids, groups and weights."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tfmodels.data import label_cells
from tfmodels.data.columns import Column, Columns
from tfmodels.data.corpus import Rows, row_numbers
from tfmodels.data.readers.opening import open_table
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, SAMPLE_ROWS, Cells, cell_text, check_limit
from tfmodels.data.source import FileOptions, Remembering
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

Labels = Literal["required", "optional", "ignored"]
Roles = dict[str, list[Column]]

_ROLES = ("text", "label", "id", "group", "weight", "kept")
_TEXT_JOINER = " "


@dataclass(frozen=True)
class Reading:
    """A file as it was read.

    Attributes:
        name: The file, as messages call it.
        header: Its columns' names.
        cells: Each row's cells.
        columns: The columns that were used, as `Corpus.columns` holds them.
        rows: Its rows, as yet without labels.
        label_cells: Each row's label cell, if a label column was found.
        is_marked: Whether it has a column for each label.
    """

    name: str
    header: list[str]
    cells: list[Cells]
    columns: dict[str, Any]
    rows: Rows
    label_cells: list[label_cells.LabelCell] | None
    is_marked: bool


def read_file(path: str, options: FileOptions, labels: Labels, *, is_main: bool = True) -> Reading:
    """Reads a whole file and logs what was decided. Only the main file must have every column that a flag names."""
    with open_table(path, options) as table:
        rows = list(table.rows)
    if not rows or not table.columns:
        raise TfmodelsError(f"{table.name} has no rows of data.")
    for cells in rows:
        cells += [None] * (len(table.columns) - len(cells))
    # Spread over the file, which may be sorted by label.
    columns = Columns(table.name, table.columns, rows[:: len(rows) // (2 * SAMPLE_ROWS) + 1])
    roles, described = choose_roles(columns, options, labels, is_main=is_main)
    logger.info("Read %s (%s): %s; %s.", table.name, table.form, counted(len(rows), "row"), described)

    def strings(column: Column) -> list[str]:
        return [cell_text(column.cell(cells)).strip() for cells in rows]

    texts = [join_text(cells, roles["text"], table.name, number) for number, cells in enumerate(rows, 1)]
    if not any(texts):
        raise TfmodelsError(
            f"{table.name} has no text: {listed(c.name for c in roles['text'])} is blank. See --text-column."
        )
    ids, groups, weights = (strings(roles[role][0]) if role in roles else None for role in ("id", "group", "weight"))
    if ids and (clashes := sum(map(bool, texts)) - len(set(ids) - {""})) > 0:
        warn(f"{table.name}: the id is blank or repeated in {counted(clashes, 'row')}.")
    used = {role: columns.recorded(chosen) for role, chosen in roles.items()}
    kept = {columns.recorded([column])[0]: strings(column) for column in roles.get("kept", ())}
    read = Rows(
        texts,
        ids=ids or row_numbers(len(rows)),
        groups=groups,
        weights=None if weights is None else _weights(weights, texts, table.name),
        kept=[dict(zip(kept, cells, strict=True)) for cells in zip(*kept.values(), strict=True)] or None,
    )
    found = _label_cells(rows, columns, roles, table.name) if "label" in roles else (None, False)
    layout = {"width": len(table.columns), "joined_with": _TEXT_JOINER}
    return Reading(table.name, table.columns, rows, {**used, **layout}, read, *found)


def choose_roles(columns: Columns, options: FileOptions, labels: Labels, *, is_main: bool = True) -> tuple[Roles, str]:
    """Returns each role's columns: those of training, else of flags, else detected. And the same in words."""
    roles = _remembered(options, columns)
    remembered = set(roles)
    for role, names in options.flagged().items():
        present = [name for name in names if is_main or role in ("text", "label") or columns.matching(name)]
        if role not in roles and present and (role, labels) != ("label", "ignored"):
            flag, several = f"--{'keep' if role == 'kept' else role}-column", role in ("text", "label", "kept")
            roles[role] = [column for name in present for column in columns.find(name, flag, several=several)]
    if labels == "ignored":
        roles.pop("label", None)
    if "text" not in roles:
        # A title may serve as the id or the group and still be part of the text.
        roles["text"] = columns.detect_text([*roles.get("label", []), *roles.get("weight", [])])
    if not set(roles["text"]).isdisjoint(roles.get("label", ())):
        raise TfmodelsError("--label-column and --text-column name the same column.")
    if "label" not in roles and labels != "ignored":
        taken = [column for role, chosen in roles.items() for column in chosen if role != "kept"]
        roles["label"] = columns.detect_label(taken, required=labels == "required")
    roles = {role: roles[role] for role in _ROLES if roles.get(role)}
    shown = {role: " + ".join(listed([name]) for name in columns.recorded(chosen)) for role, chosen in roles.items()}
    return roles, ", ".join(f"{role} from {shown[role]}{' as in training' * (role in remembered)}" for role in roles)


def join_text(cells: Cells, columns: Sequence[Column], file: str, row: int) -> str:
    """Returns a row's text: its text cells, stripped and joined by spaces."""
    if len(columns) == 1:
        text = cell_text(columns[0].cell(cells)).strip()
    else:
        text = _TEXT_JOINER.join(filter(None, (cell_text(column.cell(cells)).strip() for column in columns)))
    if len(text) > MAX_ROW_CHARACTERS:
        check_limit(f"{file}, data row {row}", len(text))
    return text


def _remembered(options: FileOptions, columns: Columns) -> Roles:
    """Returns the roles of training whose columns this file has too. Without names, it must be as wide."""
    trained = options.columns if isinstance(options, Remembering) else {}
    roles = {}
    for role in _ROLES:
        found = [columns.named(name) for name in trained.get(role, ())]
        is_named = not any(re.fullmatch(r"(column )?\d+", name) for name in trained.get(role, ()))
        if found and all(found) and (is_named or len(columns) == trained.get("width")):
            roles[role] = [column for matches in found for column in matches]
    return roles


def _label_cells(
    rows: list[Cells], columns: Columns, roles: Roles, file: str
) -> tuple[list[label_cells.LabelCell], bool]:
    chosen = list(dict.fromkeys(roles["label"]))
    each = [(label_cells.of_path if c.is_path else label_cells.of_column)([*map(c.cell, rows)], file) for c in chosen]
    cells, is_marked = label_cells.combined([c.name for c in chosen], each, file) if each[1:] else (each[0], False)
    for answer in set(columns.named("answer")) - set(chosen):
        cells = label_cells.accepted(cells, list(map(answer.cell, rows)), file)
    return cells, is_marked


def _weights(cells: list[str], texts: list[str], file: str) -> list[float]:
    weights = []
    for row, (cell, text) in enumerate(zip(cells, texts, strict=True), 1):
        try:
            # A decimal comma is taken, but not in 1,000, which could be either.
            weight = float(re.sub(r",(?!\d{3}$)", ".", cell) if cell or text else 0)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise TfmodelsError(
                f"{file}, data row {row}: the weight must be a number of at least 0, such as 1.5; "
                f"received {listed([cell])}."
            )
        weights.append(weight)
    if not any(weights):
        raise TfmodelsError(f"{file}: every weight is 0. Check --weight-column.")
    return weights
