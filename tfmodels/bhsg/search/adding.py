"""Adding rows to an exported index. Only variables change, so it needs no training, tracing or model hub."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfmodels.bhsg.search.contents import TEXT_COLUMN, Contents, Table
from tfmodels.bhsg.search.requests import require_rows
from tfmodels.data.corpus import Rows
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.revising import amend
from tfmodels.exports.variables import replace_variables
from tfmodels.text.tokenizer import split_in_chunks

# Rules of thumb for when to train again, as shares of the tokens that were learned from.
_MANY_ADDED = 0.5
_MANY_UNKNOWN = 0.02


class Addition(NamedTuple):
    """How many rows were new, how many replaced another, and how many the index now has."""

    added: int
    replaced: int
    rows: int


def add_rows(model: ServedModel, source: Path, rows: Rows, folder: Path) -> Addition:
    """Writes the model with more rows into a new folder.

    Args:
        model: A BHSG model.
        source: Its files.
        rows: The rows. One whose id is indexed replaces that row. Without ids they go on from the last row number.
        folder: Where to write.
    """
    require_rows(model.metadata["signatures"], "Adding rows")
    stored, max_tokens = model.metadata["index"], model.metadata["settings"]["max_tokens"]
    contents = Contents.read(source, model.metadata)
    rows = _with_ids(rows, contents.table.ids, numbered=stored["numbered"])
    _check_columns(rows, stored["columns"])
    embedded = model.run(rows.texts)
    vectors = (
        model.run(rows.texts, "encode")["vector"] if "encode" in model.metadata["signatures"] else embedded["embedding"]
    )
    table = Table.of(rows, vectors, stored["columns"])
    replaced = len(set(table.id_keys.tolist()).intersection(contents.table.id_keys.tolist()))
    contents = contents.updated(table, rows.texts, max_tokens)

    tokens = sum(len(chunk.values) for chunk, _ in split_in_chunks(rows.texts, max_tokens))
    counts = {
        "rows": len(contents.table.ids),
        "added_tokens": stored["added_tokens"] + tokens,
        "unknown_tokens": stored["unknown_tokens"] + tokens - int(embedded["known_words"].sum()),
    }
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    replace_variables(folder, contents.variables())
    amend(folder, {"index": {**stored, **counts}}, {})
    _advise(stored["learned_tokens"], counts["added_tokens"], counts["unknown_tokens"])
    return Addition(len(rows) - replaced, replaced, counts["rows"])


def _with_ids(rows: Rows, indexed: Sequence[bytes], *, numbered: bool) -> Rows:
    """Returns the rows, each with an id of its own."""
    if rows.ids is None:
        if not numbered:
            raise TfmodelsError(
                "The indexed rows have ids, so these need ids too: give --id-column, or `ids` in Python."
            )
        first = 1 + max((int(name) for name in indexed if name.isdigit()), default=-1)
        return dataclasses.replace(rows, ids=[str(first + row) for row in range(len(rows))])
    if blank := [
        row for row, (name, text) in enumerate(zip(rows.ids, rows.texts, strict=True), 1) if text and not name
    ]:
        raise TfmodelsError(f"The id is blank in {counted(len(blank), 'row')}, first in data row {blank[0]}.")
    last = {name: row for row, name in enumerate(rows.ids) if name}
    if repeats := sum(map(bool, rows.ids)) - len(last):
        warn(f"Left out {counted(repeats, 'row')} whose id comes again in a later one.")
    return rows.take(sorted(last.values()))


def _check_columns(rows: Rows, columns: Sequence[str]) -> None:
    given = rows.kept[0] if rows.kept else {}
    if new := [name for name in given if name not in columns]:
        raise TfmodelsError(f"The index does not keep {listed(new)}. Train again with --keep-column to add a column.")
    if blank := [name for name in columns if name not in given and name != TEXT_COLUMN]:
        warn(f"The new rows are blank in {listed(blank)}.")


def _advise(learned: int, added: int, unknown: int) -> None:
    if added >= _MANY_ADDED * learned or unknown >= _MANY_UNKNOWN * learned:
        warn(
            f"Training again would pay: the rows added since training hold {added / learned:.0%} as many tokens as "
            f"it learned from, and {unknown / added:.0%} of those are new, and found by keyword alone."
        )
