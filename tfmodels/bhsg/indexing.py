"""Adding rows to an exported index, and removing them, with no training, tracing or model hub."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfmodels.bhsg.embedder import forget_words
from tfmodels.data.corpus import Rows
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.exports.revising import amend
from tfmodels.exports.variables import replace_variables
from tfmodels.exports.versions import copy_model
from tfmodels.retrieval.duplicates import choose_cuts
from tfmodels.retrieval.index import VARIABLE_KEYS, Index
from tfmodels.retrieval.ranker import Ranker
from tfmodels.retrieval.table import TEXT_COLUMN, Columns, id_keys
from tfmodels.text.tokenizer import Tokenizer

# Rules of thumb for when to train again, as shares of the tokens that were learned from.
_MANY_ADDED = 0.5
_MANY_UNKNOWN = 0.02
_ROWS_AT_ONCE = 10_000
_GROWTH_FOR_NEW_CUTS = 1.25


class Revision(NamedTuple):
    """How many rows were new, replaced another, and were removed; and how many the index now has."""

    added: int
    replaced: int
    removed: int
    rows: int


def revise_index(
    model: ServedModel, folder: Path, rows: Rows, removed: Sequence[str] = (), *, has_ids: bool
) -> Revision:
    """Writes the model in `model.folder` into a new folder, without the rows of the `removed` ids and with `rows`.

    A row whose id is indexed replaces that row. Without `has_ids`, the rows go on from the last row number.
    """
    before, stored = Index.read(model.folder), model.metadata["index"]
    columns, tokenizer = Columns.from_description(stored), Tokenizer.from_config(model.metadata["tokenizer"])
    rows = _last_of_each_id(rows) if has_ids else _numbered(rows, before.table.ids, stored)
    _check_columns(rows, columns)
    if unknown := np.array(removed, object)[~np.isin(id_keys(removed), before.table.id_keys)].tolist():
        raise TfmodelsError(f"No indexed row has the id {listed(unknown)}. Nothing was changed.")
    gone, replaced = (np.isin(before.table.id_keys, id_keys(ids)) for ids in (removed, rows.ids))
    if not len(kept := np.flatnonzero(~gone & ~replaced)) and not rows:
        raise TfmodelsError("That would remove every row. Delete the model's folder instead.")
    known: list[int] = []
    index = before.updated(kept, rows, _embed(model, rows.texts, known), columns, tokenizer, stored["exact_rows"])
    sizes = [len(each.table.ids) for each in (before, index)]
    forgotten = before.keywords.words[~index.keywords.has(before.keywords.keys)]
    keys, present = before.table.keys(numbered=stored["numbered"]), index.table.all_keys()
    del before
    if len({int(math.log(size, _GROWTH_FOR_NEW_CUTS)) for size in sizes}) > 1:
        index = index._replace(cuts=choose_cuts(index, Ranker.from_metadata(model.metadata)))

    if (returned := np.isin(present, stored["removed"]).any(1)).any():
        warn(f"These rows had been removed, and are back: {listed(map(bytes.decode, index.table.ids[returned]))}.")
    marked = np.setdiff1d(
        np.append(keys[gone | (replaced & stored["numbered"])], np.array(stored["removed"], np.int64)), 0
    )
    tokens = sum(len(chunk.values) for chunk, _ in tokenizer.split_in_chunks(rows.texts))
    numbers = filter(str.isdecimal, removed) if stored["numbered"] else ()  # which are not to be used again
    description = stored | {
        "rows": sizes[1],
        "next_number": max([stored["next_number"], *(int(name) + 1 for name in numbers)]),
        "removed": np.setdiff1d(marked, present).tolist(),
        "restored": np.intersect1d(np.array([*marked, *stored["restored"]], np.int64), present).tolist(),
        "added_tokens": stored["added_tokens"] + tokens,
        "unknown_tokens": stored["unknown_tokens"] + tokens - sum(known),
    }
    copy_model(model.folder, folder)
    variables = {VARIABLE_KEYS[name]: array for name, array in index.arrays().items()}
    replace_variables(folder, variables | (forget_words(folder, forgotten) if removed else {}))
    # The hash of a removed text cannot be picked out from among those of the texts that were learned from.
    amend(folder, {"index": description}, SeenTexts(np.zeros(0), np.zeros(0, bool)).files() if removed else {})
    if rows:
        _advise(stored["learned_tokens"], description["added_tokens"], description["unknown_tokens"])
    count = min(int((replaced & ~gone).sum()), len(rows))
    return Revision(len(rows) - count, count, int(gone.sum()), sizes[1])


def _embed(model: ServedModel, texts: Sequence[str], known: list[int]) -> Iterator[np.ndarray]:
    """Yields the vectors of a block of texts at a time, and adds to `known` how many of its words have vectors."""
    for first in range(0, len(texts), _ROWS_AT_ONCE):
        outputs = model.run(block := texts[first : first + _ROWS_AT_ONCE])
        known.append(int(outputs["known_words"].sum()))
        yield model.run(block, "encode")["vector"] if model.metadata["index"]["encoder_share"] else outputs["embedding"]


def _numbered(rows: Rows, ids: Sequence[bytes], stored: Mapping[str, Any]) -> Rows:
    if rows and not stored["numbered"]:
        raise TfmodelsError("The indexed rows have ids, so these need ids too: give --id-column, or `ids` in Python.")
    numbers = (int(name) for name in ids if name.isdigit())
    first = max(stored["next_number"], 1 + max(numbers, default=-1))
    return dataclasses.replace(rows, ids=[str(first + row) for row in range(len(rows))])


def _last_of_each_id(rows: Rows) -> Rows:
    if blank := [row for row, name in enumerate(rows.ids) if rows.texts[row] and not name]:
        raise TfmodelsError(f"The id is blank in {counted(len(blank), 'row')}, first in data row {blank[0] + 1}.")
    last = {name: row for row, name in enumerate(rows.ids) if name}
    if repeats := sum(map(bool, rows.ids)) - len(last):
        warn(f"Left out {counted(repeats, 'row')} whose id comes again in a later one.")
    return rows.take(sorted(last.values()))


def _check_columns(rows: Rows, columns: Columns) -> None:
    if not rows:
        return
    dated = not np.isnan(rows.dates).all()
    if dated and not columns.date_column:
        raise TfmodelsError("The index keeps no dates. Train again with them, or leave them out here.")
    if new := [name for name in rows.kept[0] if name not in columns.columns]:
        raise TfmodelsError(f"The index does not keep {listed(new)}. Train again with --keep-column to add a column.")
    given = [*rows.kept[0], TEXT_COLUMN, *([columns.date_column] if dated else [])]
    if blank := [name for name in columns.columns if name not in given]:
        warn(f"The new rows are blank in {listed(blank)}.")


def _advise(learned: int, added: int, unknown: int) -> None:
    if added >= _MANY_ADDED * learned or unknown >= _MANY_UNKNOWN * learned:
        warn(
            f"Training again would pay: the rows added since training hold {added / learned:.0%} as many tokens as "
            f"it learned from, and {unknown / added:.0%} of those are new, and found by keyword alone."
        )
