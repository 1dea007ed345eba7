"""All that a search index knows of its rows, as plain arrays. The graph depends on none of their lengths."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.exports.loading import read_metadata
from tfmodels.exports.variables import list_variables, read_variables, variable_key
from tfmodels.retrieval.forms import Forms
from tfmodels.retrieval.keywords import NO_ROWS, Keywords
from tfmodels.retrieval.table import Columns, Table
from tfmodels.retrieval.vectors import EXACT_ROWS, Vectors
from tfmodels.text.tokenizer import Tokenizer


class Cuts(NamedTuple):
    """The scores from which a row is probably a duplicate: of a query with a date, and of one without."""

    dated_cut: Any = np.float32(1)
    undated_cut: Any = np.float32(1)


class Index(NamedTuple):
    """The parts of an index. Their fields are arrays while it is built, and tensors when it is searched."""

    table: Table
    vectors: Vectors
    keywords: Keywords
    forms: Forms
    cuts: Cuts

    @classmethod
    def of(cls, rows: Rows, vectors: np.ndarray, columns: Columns, tokenizer: Tokenizer) -> "Index":
        """Indexes rows with their `[rows, width]` vectors, and stores their cells in these columns."""
        table, nothing = Table.of(Rows(), np.zeros(0, bool), columns, tokenizer), Vectors.empty(vectors.shape[1])
        empty = cls(table, nothing, NO_ROWS, Forms.of(NO_ROWS.words), Cuts())
        return empty.updated(np.arange(0), rows, [vectors], columns, tokenizer)

    def updated(
        self,
        kept: np.ndarray,
        rows: Rows,
        blocks: Iterable[np.ndarray],
        columns: Columns,
        tokenizer: Tokenizer,
        exact_rows: float = EXACT_ROWS,
    ) -> "Index":
        """Returns the index of the rows numbered `kept`, followed by new rows, whose vectors come in `blocks`."""
        embedded: list[Any] = [np.zeros(0, bool)]

        def noted() -> Iterator[np.ndarray]:
            for block in blocks:
                embedded.append(block.any(1))
                yield block

        keywords = self.keywords.updated(kept, rows.texts, tokenizer)
        vectors = self.vectors.updated(kept, noted(), exact_rows)
        added = Table.of(rows, np.concatenate(embedded), columns, tokenizer)
        table = Table(*(np.concatenate([old[kept], new]) for old, new in zip(self.table, added, strict=True)))
        forms = self.forms.updated(keywords.has(self.keywords.keys), keywords.words, ~self.keywords.has(keywords.keys))
        return Index(table, vectors, keywords, forms, self.cuts)

    def arrays(self) -> dict[str, Any]:
        """Returns every field by its name."""
        return {name: array for part in self for name, array in part._asdict().items()}

    def variables(self) -> dict[str, tf.Variable]:
        """Returns what an export holds as its attribute `arrays`. Lengths are open, so that rows can be added."""
        shapes = {name: [None, *array.shape[1:]][: array.ndim] for name, array in self.arrays().items()}
        shapes["signs"] = [len(self.vectors.signs), None]
        with tf.device("CPU"):
            return {name: tf.Variable(array, False, shape=shapes[name]) for name, array in self.arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Index":
        """The inverse of `arrays`."""
        return cls(*(part(*(arrays[name] for name in part._fields)) for part in cls.__annotations__.values()))

    @classmethod
    def from_variables(cls, variables: Mapping[str, tf.Variable]) -> "Index":
        """Returns their tensors. Once a variable has been gathered from, every whole read of it would make a copy."""
        return cls.from_arrays({name: variable.value() for name, variable in variables.items()})

    @classmethod
    def read(cls, folder: Path) -> "Index":
        """Returns the index of one version of an export."""
        return cls.from_arrays(_read_arrays(folder, VARIABLE_KEYS))


VARIABLE_KEYS = {name: variable_key("arrays", name) for part in Index.__annotations__.values() for name in part._fields}


def read_table(folder: Path) -> Table:
    """Returns just the table of one version of an export."""
    arrays = _read_arrays(folder, Table._fields)
    return Table(*(arrays[name] for name in Table._fields))


def _read_arrays(folder: Path, names: Iterable[str]) -> dict[str, Any]:
    if not (description := read_metadata(folder)["index"])["rows"]:
        raise TfmodelsError(f"The model in {folder} has no rows that can be read. Train it again.")
    stored = list_variables(folder)
    keys = {VARIABLE_KEYS[name]: name for name in names if VARIABLE_KEYS[name] in stored}
    arrays = {keys[key]: array for key, array in read_variables(folder, keys).items()}
    return migrations.upgrade("index", {**description, **arrays}, folder)
