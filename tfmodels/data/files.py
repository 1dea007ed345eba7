"""Reads one of the user's files into columns of texts, label cells, ids, groups and weights."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tfmodels.data.columns import Columns
from tfmodels.data.corpus import Rows, row_numbers
from tfmodels.data.formats.opening import open_table
from tfmodels.data.formats.table import MAX_ROW_CHARACTERS, SAMPLE_ROWS, Cells, cell_text, too_long
from tfmodels.data.labels import LabelCell, label_cell
from tfmodels.data.source import FileOptions, Remembering
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

Labels = Literal["required", "optional", "ignored"]


@dataclass(frozen=True)
class Reading:
    """A file as it was read.

    Attributes:
        name: The file, as messages call it.
        rows: Its rows, as yet without labels.
        label_cells: Each row's label cell, if a label column was found.
        header: Its columns' names.
        roles: The columns that were used, by the flag that would name them.
        cells: Each row's cells.
    """

    name: str
    rows: Rows
    label_cells: list[LabelCell] | None
    header: list[str]
    roles: dict[str, list[int]]
    cells: list[Cells]

    def columns(self) -> dict[str, Any]:
        """Returns the reading as `Corpus.columns` holds it."""
        used = {
            role: [self.header[i] for i in at] for role, at in self.roles.items() if role not in ("group", "weight")
        }
        return {**used, "width": len(self.header), "joined_with": " "}


def read_file(path: str, options: FileOptions, labels: Labels, training: Reading | None = None) -> Reading:
    """Reads a whole file and logs what was decided. A file that goes with `training` is read by the same columns."""
    with open_table(path, options) as table:
        rows = list(table.rows)
    if not rows or not table.columns:
        raise TfmodelsError(f"{table.name} has no rows of data.")
    for cells in rows:
        cells += [None] * (len(table.columns) - len(cells))
    # Spread over the file, which may be sorted by label.
    columns = Columns(table.name, table.columns, rows[:: len(rows) // (2 * SAMPLE_ROWS) + 1])
    roles = (
        _inherited_roles(training, table.columns, columns)
        if training
        else remembered_roles(options, table.columns, columns)
    )
    if labels == "ignored":
        roles.pop("label", None)
    roles = choose_roles(columns, options, labels, roles, is_main=training is None)
    logger.info(
        "Read %s (%s): %s; %s.", table.name, table.form, counted(len(rows), "row"), describe(roles, table.columns)
    )

    def column(role: str) -> list[str] | None:
        return [cell_text(cells[roles[role][0]]).strip() for cells in rows] if role in roles else None

    texts = [join_text(cells, roles["text"], table.name, number) for number, cells in enumerate(rows, 1)]
    if not any(texts):
        raise TfmodelsError(f"{table.name} has no text: {describe(roles, table.columns)} is blank. See --text-column.")
    ids, weights = column("id"), column("weight")
    if ids and (clashes := sum(map(bool, texts)) - len(set(ids) - {""})) > 0:
        warn(f"{table.name}: the id is blank or repeated in {counted(clashes, 'row')}.")
    read = Rows(
        texts,
        ids=ids or row_numbers(len(rows)),
        groups=column("group"),
        weights=None if weights is None else _weights(weights, texts, table.name),
        kept=[{table.columns[i]: cell_text(cells[i]).strip() for i in roles["kept"]} for cells in rows]
        if "kept" in roles
        else None,
    )
    label_cells = [label_cell(cells[roles["label"][0]]) for cells in rows] if "label" in roles else None
    return Reading(table.name, read, label_cells, table.columns, roles, rows)


def choose_roles(
    columns: Columns, options: FileOptions, labels: Labels, settled: dict[str, list[int]], *, is_main: bool
) -> dict[str, list[int]]:
    """Returns the columns of each role: those `settled`, else those named in flags, else those detected.

    Only the main file must have the id, group and weight columns.
    """
    roles = dict(settled)
    if "text" not in roles and options.text_columns:
        roles["text"] = [columns.find(given, "--text-column") for given in options.text_columns]
    flags = {
        "label": None if labels == "ignored" else options.label_column,
        "id": options.id_column,
        "group": options.group_column,
        "weight": options.weight_column,
    }
    for role, given in flags.items():
        if given and role not in roles and (is_main or role == "label" or columns.matching(given)):
            roles[role] = [columns.find(given, f"--{role}-column")]
    if "kept" not in roles and (kept := [c for c in options.keep_columns if is_main or columns.matching(c)]):
        roles["kept"] = [columns.find(given, "--keep-column") for given in kept]
    if "text" not in roles:
        # A title may serve as the id or the group and still be part of the text.
        roles["text"] = columns.detect_text([*roles.get("label", []), *roles.get("weight", [])])
    if "label" in roles and roles["label"][0] in roles["text"]:
        raise TfmodelsError("--label-column and --text-column name the same column.")
    if "label" not in roles and labels != "ignored":
        taken = [index for role, indices in roles.items() for index in indices if role != "kept"]
        if (label := columns.detect_label(taken, required=labels == "required")) is not None:
            roles["label"] = [label]
    return {role: roles[role] for role in ("text", *flags, "kept") if role in roles}


def describe(roles: dict[str, list[int]], header: Sequence[str]) -> str:
    """Returns the roles in words: "text from 'subject' + 'body', label from 'category'"."""
    return ", ".join(f"{role} from {' + '.join(listed([header[i]]) for i in at)}" for role, at in roles.items())


def join_text(cells: Cells, indices: Sequence[int], file: str, row: int) -> str:
    """Returns a row's text: its text cells, stripped and joined by spaces."""
    if len(indices) == 1:
        text = cell_text(cells[indices[0]]).strip()
    else:
        text = " ".join(filter(None, (cell_text(cells[index]).strip() for index in indices)))
    if len(text) > MAX_ROW_CHARACTERS:
        raise too_long(f"{file}, data row {row}")
    return text


def remembered_roles(options: FileOptions, header: list[str], columns: Columns) -> dict[str, list[int]]:
    """Returns the roles that a model was trained with, for those whose columns this file has too."""
    remembered = options.columns if isinstance(options, Remembering) else {}
    roles = {}
    for role in ("text", "label", "id", "kept"):
        found = [columns.matching(name) for name in remembered.get(role, ())]
        is_named = not any(re.fullmatch(r"(column )?\d+", name) for name in remembered.get(role, ()))
        if found and all(found) and (is_named or len(header) == remembered["width"]):
            roles[role] = [matches[0] for matches in found]
    if roles:
        logger.info("Using the columns that the model was trained with.")
    return roles


def _inherited_roles(training: Reading, header: list[str], columns: Columns) -> dict[str, list[int]]:
    """Returns the training file's roles, for those whose columns this file has too."""
    if header == training.header:
        return dict(training.roles)
    roles = {}
    for role, indices in training.roles.items():
        found = [columns.matching(training.header[index]) for index in indices]
        is_named = not any(re.fullmatch(r"(column )?\d+", training.header[index]) for index in indices)
        if is_named and all(len(matches) == 1 for matches in found):
            roles[role] = [matches[0] for matches in found]
    return roles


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
