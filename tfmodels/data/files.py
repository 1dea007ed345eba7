"""Reads one of the user's files into a column for each role: texts, label cells, dates, features and the rest."""

import contextlib
import dataclasses
import logging
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tfmodels.data import names
from tfmodels.data.columns import Column, Columns
from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Rows
from tfmodels.data.dates import find_creation_column, parse_dates
from tfmodels.data.labels import MARKS, LabelCell, accepted_labels, agreed_labels, column_labels, combine_labels
from tfmodels.data.readers.opening import open_table
from tfmodels.data.readers.table import MAX_ROW_CHARACTERS, SAMPLE_ROWS, Cells, Table, cell_text, check_limit
from tfmodels.data.sheets import fill_in
from tfmodels.data.source import FileOptions, TrainedColumns, input_name
from tfmodels.data.wording import DISCOVERED, counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import View, mapped, on_disk

logger = logging.getLogger(__name__)

Labels = Literal["required", "optional", "ignored"]
Roles = dict[str, list[Column]]

_ROLES = ("text", "label", "target", "feature", "date", "id", "group", "weight", "kept")
_FLAGS = {"kept": "--keep-column", "target": "--target"}
_MOST_SPARE_COLUMNS = 30
_TEXT_JOINER = " "


@dataclass(frozen=True)
class Reading:
    """A file's `Table`, read to its end, and what was made of it.

    Attributes:
        columns: The columns that were used, as `Corpus.columns` holds them.
        rows: Its rows, as yet without labels.
        label_cells: Each row's label cell; none without a label column.
        other_label_cells: The same for each further target, by its name in a signature.
        spare_columns: As in `Corpus`.
    """

    name: str
    header: list[str]
    cells: Sequence[Cells]
    columns: dict[str, Any]
    rows: Rows
    label_cells: list[LabelCell]
    other_label_cells: dict[str, list[LabelCell]]
    spare_columns: dict[str, Sequence[str]]


def read_file(path: str, options: FileOptions, labels: Labels, *, is_main: bool = True) -> Reading:
    """Reads a whole file and logs what was decided. Only the main file must have every column that a flag names."""
    with open_table(path, options) as table:
        return read_table(table, options, labels, is_main=is_main)


def read_table(table: Table, options: FileOptions, labels: Labels, *, is_main: bool = True) -> Reading:
    """Does that for a table that is open."""
    rows: Sequence[Cells] = on_disk(with_progress(table.rows, "Reading"))
    if not rows or not table.columns:
        raise TfmodelsError(f"{table.name} has no rows of data.")
    rows = mapped(lambda cells: cells + [None] * (len(table.columns) - len(cells)), rows)
    if options.sheets and is_main and labels != "ignored":
        rows = _add_sheets(table, rows, options)
    columns = _columns(table, rows)
    roles, described = choose_roles(columns, options, labels, is_main=is_main)
    logger.info("Read %s (%s): %s; %s.", table.name, table.form, counted(len(rows), "row"), described)

    def strings(column: Column) -> Sequence[str]:
        return mapped(lambda cells: cell_text(column.cell(cells)).strip(), rows)

    texts = on_disk(join_text(cells, roles["text"], table.name, number) for number, cells in enumerate(rows, 1))
    if not any(texts):
        raise TfmodelsError(
            f"{table.name} has no text: {listed(c.name for c in roles['text'])} is blank. See --text-column."
        )
    ids, groups, weights = (strings(roles[role][0]) if role in roles else [] for role in ("id", "group", "weight"))
    if ids and (clashes := sum(map(bool, texts)) - len(np.unique(np.fromiter(map(hash, filter(None, ids)), int)))) > 0:
        warn(f"{table.name}: the id is blank or repeated in {counted(clashes, 'row')}.")
    used = {role: columns.recorded(chosen) for role, chosen in roles.items()}
    layout: dict[str, Any] = {"width": len(table.columns), "joined_with": _TEXT_JOINER}
    if table.columns[-3:] == ["topic", "name", "confidence"] and used.get("label") in (["topic"], ["name"]):
        layout["discovered"] = True
        logger.info(DISCOVERED)

    def by_row(named: dict[str, Column]) -> Sequence[dict[str, str]]:
        return mapped(lambda cells: _named_cells(cells, named), rows) if named else ()

    dates: Sequence[float] = ()
    for column in roles.get("date", ()):
        dates, order = _dates(strings(column), texts, f"{listed([column.name])} of {table.name}", options)
        layout |= {"date_order": order} if order else {}
    read = Rows(
        texts,
        ids=ids,
        groups=groups,
        weights=_weights(weights, texts, table.name) if weights else (),
        kept=by_row({columns.recorded([column])[0]: column for column in roles.get("kept", ())}),
        dates=dates,
        features=by_row(named_inputs(roles)),
    )
    found = _label_cells(rows, columns, roles["label"], table.name) if "label" in roles else []
    others = {
        input_name(each.name): _label_cells(rows, columns, [each], table.name) for each in roles.get("target", ())
    }
    taken = {column for chosen in roles.values() for column in chosen}
    free = [column for column in columns if column not in taken and _could_be_feature(column)]
    spare = {column.name: strings(column) for column in free[:_MOST_SPARE_COLUMNS]}
    return Reading(table.name, table.columns, rows, {**used, **layout}, read, found, others, spare)


def choose_roles(columns: Columns, options: FileOptions, labels: Labels, *, is_main: bool = True) -> tuple[Roles, str]:
    """Returns each role's columns: those of training, else of flags, else detected. And the same in words."""
    roles = _remembered(options, columns)
    remembered, dateless = set(roles), (options.date_column or "").casefold() == "none"
    for role, flagged in options.flagged().items():
        present = [name for name in flagged if is_main or role in ("text", "label") or columns.matching(name)]
        is_unwanted = (role in ("label", "target") and labels == "ignored") or (role == "date" and dateless)
        if role not in roles and present and not is_unwanted:
            flag = _FLAGS.get("target" if options.targets and role == "label" else role, f"--{role}-column")
            several = flag in ("--text-column", "--label-column", "--keep-column")
            roles[role] = [column for name in present for column in columns.find(name, flag, several=several)]
    if labels == "ignored":
        roles |= {"label": [], "target": []}
    given = [column for role in ("label", "target", "feature", "weight") for column in roles.get(role, ())]
    if "text" not in roles:
        # A title may serve as the id or the group and still be part of the text.
        roles["text"] = columns.detect_text(given)
    if not set(roles["text"]).isdisjoint(roles.get("label", ())):
        raise TfmodelsError("--label-column and --text-column name the same column.")
    if "label" not in roles and labels != "ignored":
        taken = [column for role, chosen in roles.items() for column in chosen if role != "kept"]
        roles["label"] = columns.detect_label(taken, required=labels == "required")
    if "date" not in roles and not dateless and not isinstance(options, TrainedColumns):
        roles["date"] = _detect_date(columns, [*roles["text"], *roles.get("label", ()), *given])
    roles = {role: roles[role] for role in _ROLES if roles.get(role)}
    _check_names(roles)
    shown = {role: " + ".join(listed([name]) for name in columns.recorded(chosen)) for role, chosen in roles.items()}
    return roles, ", ".join(f"{role} from {shown[role]}{' as in training' * (role in remembered)}" for role in roles)


def named_inputs(roles: Roles) -> dict[str, Column]:
    """Returns the features' columns by their names in a signature."""
    return {input_name(column.name): column for column in roles.get("feature", ())}


def row_inputs(cells: Cells, roles: Roles, file: str, row: int) -> dict[str, str]:
    """Returns a row's "text" and features, by their names in a signature."""
    return {"text": join_text(cells, roles["text"], file, row), **_named_cells(cells, named_inputs(roles))}


def _named_cells(cells: Cells, named: dict[str, Column]) -> dict[str, str]:
    return {name: cell_text(column.cell(cells)).strip() for name, column in named.items()}


def join_text(cells: Cells, columns: Sequence[Column], file: str, row: int) -> str:
    """Returns a row's text: its text cells, stripped and joined by spaces."""
    if len(columns) == 1:
        text = cell_text(columns[0].cell(cells)).strip()
    else:
        text = _TEXT_JOINER.join(filter(None, (cell_text(column.cell(cells)).strip() for column in columns)))
    if len(text) > MAX_ROW_CHARACTERS:
        check_limit(f"{file}, data row {row}", len(text))
    return text


def _columns(table: Table, rows: Sequence[Cells]) -> Columns:
    # The sample is spread over the file, which may be sorted by label.
    return Columns(table.name, table.columns, rows[:: len(rows) // (2 * SAMPLE_ROWS) + 1])


def _add_sheets(table: Table, rows: Sequence[Cells], options: FileOptions) -> Sequence[Cells]:
    columns, flagged = _columns(table, rows), options.flagged()
    text = choose_roles(columns, dataclasses.replace(options, date_column="none"), "ignored")[0]["text"]
    given = [*flagged.get("label", ()), *flagged.get("target", ())]
    label = [*given, *(name for each in given for name in columns.recorded(columns.matching(each)))]
    with contextlib.suppress(TfmodelsError):
        label = label or [column.name for column in columns.detect_label(text, required=True)]
    for sheet in options.sheets:
        rows = fill_in(table.columns, rows, sheet, [column.index for column in text], label)
    return rows


def _remembered(options: FileOptions, columns: Columns) -> Roles:
    """Returns the roles of training whose columns this file has too. Without names, it must be as wide."""
    trained = options.columns if isinstance(options, TrainedColumns) else {}
    roles = {}
    for role in _ROLES:
        found = [columns.named(name) for name in trained.get(role, ())]
        is_named = not any(re.fullmatch(r"(column )?\d+", name) for name in trained.get(role, ()))
        if found and all(found) and (is_named or len(columns) == trained.get("width")):
            roles[role] = [column for matches in found for column in matches]
    if trained.get("target"):  # A file may have only some of the targets.
        present = [column for name in (*trained["label"], *trained["target"]) for column in columns.named(name)[:1]]
        roles |= {"label": present[:1], "target": present[1:]} if present else {}
    if needed := trained.get("feature"):
        inputs = {input_name(column.name): column for column in columns}
        if missing := [name for name in needed if input_name(name) not in inputs]:
            raise TfmodelsError(
                f"The model also reads {listed(missing)}, and {columns.file} has no such column. Add it; blank cells "
                "are fine."
            )
        roles["feature"] = [inputs[input_name(name)] for name in needed]
    return roles


def _detect_date(columns: Columns, taken: Sequence[Column]) -> list[Column]:
    free = {column.name: column for column in columns if column not in taken}
    name, dated = find_creation_column({n: [cell_text(cell).strip() for cell in c.sample] for n, c in free.items()})
    if dated and name is None:
        logger.info("If %s says when each row was created, name it with --date-column.", " or ".join(map(repr, dated)))
    return [] if name is None else [free[name]]


def _could_be_feature(column: Column) -> bool:
    """Returns whether it holds categories, or numbers that are no ids by their name."""
    is_numeric = len(column.counts) > 1 and column.share(re.compile(r"\W{0,2}[\d ,.]+\W{0,2}").fullmatch) > 0.9
    return (column.is_varied and not column.is_identifier) or (
        is_numeric and names.rank(column.name, names.OTHER) is None
    )


def _check_names(roles: Roles) -> None:
    """Sees that no column is both asked for and given, and that a signature can tell the columns apart."""
    targets = [*roles.get("label", ()), *roles.get("target", ())]
    if both := [column.name for column in roles.get("feature", ()) if column in targets]:
        raise TfmodelsError(f"{listed(both)} is what the model is to answer, so it cannot be a --feature-column too.")
    features = ["text", *(column.name for column in roles.get("feature", ()))]
    for group in (features, [column.name for column in targets] if "target" in roles else []):
        served = list(map(input_name, group))
        if alike := [name for name, same in zip(group, served, strict=True) if served.count(same) > 1]:
            raise TfmodelsError(f"A served model would have one name for {listed(alike)}. Rename or drop one.")


def _dates(cells: Sequence[str], texts: Sequence[str], where: str, options: FileOptions) -> tuple[View, str | None]:
    known_order = options.columns.get("date_order") if isinstance(options, TrainedColumns) else None
    dates, order = parse_dates(cells, where, known_order)
    undated = [cells[row] for row in np.flatnonzero(np.isnan(dates)).tolist() if texts[row]]
    odd = list(filter(None, undated))
    if options.date_column and np.isnan(dates).all():
        raise TfmodelsError(f"{where} holds no dates such as 2024-12-31; received {listed(odd, 3) or 'blank cells'}.")
    if undated:
        unread = f", of which {len(odd):,} cannot be read, such as {listed(odd[:1])}" if odd else ""
        logger.info("There is no date in %s for %s%s.", where, counted(len(undated), "row"), unread)
    return View(dates.item, range(len(dates))), order


def _require_one_set(header: Sequence[str], columns: Sequence[list[LabelCell]], file: str) -> None:
    """Sees that several label columns hold tags of one kind, and are not separate questions."""
    sets = [{normalize(cell) for cell in cells if isinstance(cell, str)} - MARKS.keys() for cells in columns]
    for place, own in enumerate(sets if len(set(header)) == len(header) else ()):
        rest = set().union(*sets[:place], *sets[place + 1 :])
        if 2 * len(own & rest) < min(len(own), len(rest)) > 1:
            flags = " ".join(f"--target {shlex.quote(name)}" for name in header)
            raise TfmodelsError(
                f"The columns {listed(header)} of {file} have different sets of values, and --label-column would mix "
                f"them into one set of tags. To answer each by itself, pass {flags}."
            )


def _own_labels(rows: Sequence[Cells], columns: Columns, column: Column, file: str) -> list[LabelCell]:
    cells = mapped(column.cell, rows)
    if not column.holds_answers or column.name.endswith(".label"):  # There each of a person's labels is an entry.
        return column_labels(cells, file)
    status = columns.named(f"{column.name}.status")
    return agreed_labels(cells, [status[0].cell(row) if status else None for row in rows], file)


def _label_cells(rows: Sequence[Cells], columns: Columns, chosen: Sequence[Column], file: str) -> list[LabelCell]:
    chosen = list(dict.fromkeys(chosen))
    each = [_own_labels(rows, columns, column, file) for column in chosen]
    _require_one_set([column.name for column in chosen], each, file)
    cells = combine_labels([c.name for c in chosen], each, file) if each[1:] else each[0]
    for answer in set(columns.named("answer")) - set(chosen):
        cells = accepted_labels(cells, mapped(answer.cell, rows), file)
    return cells


def _weights(cells: Sequence[str], texts: Sequence[str], file: str) -> list[float]:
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
