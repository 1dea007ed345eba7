"""All that an index knows of its rows, as plain arrays. The graph depends on none of their lengths."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmodels.bhsg.search.forms import Forms
from tfmodels.bhsg.search.keywords import Keywords, fingerprints
from tfmodels.bhsg.search.requests import one_line, where_option
from tfmodels.data.corpus import Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports.variables import read_variables, variable_key

INDEX_FORMAT = 1
TEXT_COLUMN = "text"

_TEXT_CHARACTERS = 200


class Table(NamedTuple):
    """One entry a row.

    Attributes:
        ids: `[rows]` strings.
        id_keys: `[rows]` their fingerprints.
        vectors: `[rows, width]` the embedding, followed by the encoder's if there is one.
        embedded: `[rows]` whether that is more than zeros.
        cells: `[rows, columns]` strings.
        cell_keys: `[rows, columns]` the fingerprint of the option that asks for each cell.
    """

    ids: Any
    id_keys: Any
    vectors: Any
    embedded: Any
    cells: Any
    cell_keys: Any

    @classmethod
    def of(cls, rows: Rows, vectors: np.ndarray, columns: Sequence[str]) -> "Table":
        """Returns the table of rows with ids. A column that they lack is blank, or for "text" the start of the text."""
        ids, cells, keys = list(rows.ids or ()), [], []
        for name in columns:
            kept = rows.kept or [{}] * len(rows)
            values = [
                row.get(name, _start(text) if name == TEXT_COLUMN else "")
                for row, text in zip(kept, rows.texts, strict=True)
            ]
            cells.append(_encoded(values))
            keys.append(fingerprints(_encoded([where_option(name, value) for value in values])).numpy())
        shape = len(columns), len(rows)
        return cls(
            *(_encoded(ids), fingerprints(_encoded([one_line(name) for name in ids])).numpy()),
            *(vectors, vectors.any(1)),
            *(np.array(cells, object).reshape(shape).T, np.array(keys, np.int64).reshape(shape).T),
        )


class Contents(NamedTuple):
    """The three parts of an index, whose fields have distinct names."""

    table: Table
    keywords: Keywords
    forms: Forms

    @classmethod
    def of(cls, table: Table, texts: Sequence[str], max_tokens: int) -> "Contents":
        """Indexes the texts of a table's rows."""
        keywords = Keywords.empty().updated(np.arange(0), texts, max_tokens)
        return cls(table, keywords, Forms.of(keywords.words))

    def updated(self, table: Table, texts: Sequence[str], max_tokens: int) -> "Contents":
        """Returns the index with more rows at its end, and without any earlier rows of their ids."""
        kept = np.flatnonzero(~np.isin(self.table.id_keys, table.id_keys))
        keywords = self.keywords.updated(kept, texts, max_tokens)
        joined = Table(*(np.concatenate([old[kept], new]) for old, new in zip(self.table, table, strict=True)))
        return Contents(joined, keywords, Forms.of(keywords.words))

    def arrays(self) -> dict[str, Any]:
        """Returns every field by its name."""
        return {name: array for part in self for name, array in zip(part._fields, part, strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Contents":
        """The inverse of `arrays`."""
        return cls(*(part(*(arrays[name] for name in part._fields)) for part in (Table, Keywords, Forms)))  # type: ignore[arg-type]

    def variables(self) -> dict[str, Any]:
        """Returns every field by its key among an export's variables."""
        return {_key(name): array for name, array in self.arrays().items()}

    @classmethod
    def read(cls, folder: str | os.PathLike[str], metadata: Mapping[str, Any]) -> "Contents":
        """Returns the index of one version of an export."""
        if (found := metadata["index"]["format_version"]) > INDEX_FORMAT:
            raise TfmodelsError(f"The index in {folder} has format version {found}. Upgrade tfmodels.")
        names = [name for part in (Table, Keywords, Forms) for name in part._fields]
        variables = read_variables(folder, map(_key, names))
        return cls.from_arrays({name: variables[_key(name)] for name in names})


def choose_columns(rows: Rows, show_texts: bool) -> list[str]:
    """Returns the columns that an index of these rows stores: the kept ones, and the start of the text."""
    return list(dict.fromkeys([*(rows.kept[0] if rows.kept else ()), *([TEXT_COLUMN] if show_texts else [])]))


def _key(name: str) -> str:
    return variable_key("arrays", name)


def _start(text: str) -> str:
    words = " ".join(text[: 4 * _TEXT_CHARACTERS].split())
    return words if len(words) <= _TEXT_CHARACTERS else words[: _TEXT_CHARACTERS - 1] + "…"


def _encoded(strings: Sequence[str]) -> np.ndarray:
    return np.array([string.encode(errors="replace") for string in strings], object)
