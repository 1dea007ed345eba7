"""BHSG as a scikit-learn transformer that also searches."""

import numbers
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.dates import parse_dates
from tfmodels.data.readers.table import cell_text
from tfmodels.errors import TfmodelsError, warn
from tfmodels.estimators.base import ExportedEstimator, as_texts
from tfmodels.exports.batching import is_missing
from tfmodels.exports.loading import ServedModel
from tfmodels.retrieval.requests import RESULTS
from tfmodels.retrieval.results import find_rows
from tfmodels.system.quiet import load_tensorflow


@dataclass(kw_only=True, eq=False, repr=False)
class BHSG(TransformerMixin, ExportedEstimator):
    """Document embeddings learned without labels (Zheng et al.), and search of the texts they were learned from.

    Args:
        n_components: The width of an embedding.
        representation: The topic embedding "t", the mean word vector "w", or the context vector "d".
        epochs: Passes over the texts. None takes more for a small corpus.
        settings: Any other settings, by name.
        random_state: The seed.
    """

    _SETTING_NAMES: ClassVar[Mapping[str, str]] = {"n_components": "dimensions", "random_state": "seed"}

    n_components: int = 400
    representation: str = "t"
    epochs: int | None = None
    settings: Mapping[str, Any] | None = None
    random_state: Any = 0

    def fit(self, X: Iterable[str], y: Any = None, *, ids: Any = None, dates: Any = None, cells: Any = None) -> Self:
        """Learns from texts and indexes them.

        Args:
            X: The texts.
            y: Ignored.
            ids: One for each text. By default, their positions.
            dates: When each was written, as strings or datetimes. They are stored as the column "date".
            cells: Columns to store, show and filter by: a DataFrame, or a mapping from names to values.
        """
        self._fit(Corpus.of("X", _as_rows(X, ids, dates, cells)), self._make_settings(model="bhsg"))
        return self

    def add(self, X: Iterable[str], *, ids: Any = None, dates: Any = None, cells: Any = None) -> Self:
        """Indexes more texts without training. One with an indexed id replaces that row; positions go on counting."""
        return self._revise(_as_rows(X, ids, dates, cells, self._date_order), (), has_ids=ids is not None)

    def remove(self, ids: Any) -> Self:
        """Deletes the rows with these ids, with their cells and the words that only they had."""
        return self._revise(Rows(), _as_list(ids), has_ids=False)

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Returns `[texts, n_components]` unit vectors; zeros for a text with no known word."""
        outputs = self._model.run(texts := as_texts(X))
        if cut := int(outputs["truncated"].sum()):
            warn(f"{cut:,} of {len(texts):,} texts were cut short; see the max_tokens setting.")
        return outputs["embedding"]

    def search(
        self,
        queries: Iterable[str] | None = None,
        *,
        top: int = 10,
        hybrid: bool = True,
        where: str | Iterable[str] = (),
        like: Any = None,
        ids: Any = None,
        dates: Any = None,
    ) -> dict[str, np.ndarray]:
        """Finds the indexed texts closest to each query.

        Args:
            queries: The queries.
            top: How many results to return for each, up to 100.
            hybrid: Whether keywords count too. Without them, a score is the cosine of the vectors.
            where: Conditions on the stored columns, such as "Status=Open" or "date>=2024-01-31".
            like: The ids of indexed rows, in place of queries.
            ids: Each query's own id, which is left out of its results.
            dates: When each query was written. Later rows are then left out, and nearness in time counts.

        Returns:
            `[queries, top]` arrays, best first: "ids" (strings), "scores", flags for likely "duplicates", and "rows",
            which holds a dict of cells for each result. They are padded with "", 0, False and {}.
        """
        if (queries is None) == (like is None):
            raise TfmodelsError("Give either queries or like.")
        if not isinstance(top, numbers.Integral) or not 1 <= top <= RESULTS:
            raise TfmodelsError(f"top must be a whole number from 1 to {RESULTS}; received {top!r}.")
        liked = [] if like is None else _as_list(like)
        asked = _as_rows(liked if queries is None else as_texts(queries, "queries"), ids, dates, None, self._date_order)
        options: Any = {"like": liked, "own_ids": () if ids is None else asked.ids, "dates": asked.dates}
        found = find_rows(
            self._model, [] if liked else asked.texts, top, where=_as_list(where), hybrid=hybrid, **options
        )
        blanks: Any = {
            "ids": ("", object),
            "scores": (0, np.float32),
            "duplicates": (False, bool),
            "rows": ({}, object),
        }
        arrays = {name: np.full((len(asked), top), *blank) for name, blank in blanks.items()}
        for row, results in enumerate(found):
            for name in arrays.keys() & results.keys():
                arrays[name][row, : len(results[name])] = results[name]
        return arrays

    def duplicates(self, *, where: str | Iterable[str] = (), hybrid: bool = True) -> list[dict[str, Any]]:
        """Returns the groups of likely duplicates, best first: each one's "ids", "scores" and "rows", oldest first."""
        metadata = self._model.metadata
        load_tensorflow()
        from tfmodels.retrieval.duplicates import find_duplicates
        from tfmodels.retrieval.index import Index

        with tempfile.TemporaryDirectory() as scratch:
            return find_duplicates(Index.read(self._unpack(scratch)), metadata, _as_list(where), hybrid=hybrid).groups

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns the names of the columns of `transform`."""
        width = self._model.metadata["settings"]["dimensions"]
        return np.array([f"bhsg_{column}" for column in range(width)], dtype=object)

    @property
    def _date_order(self) -> str | None:
        return self._model.metadata["columns"].get("date_order")

    def _revise(self, rows: Rows, removed: Sequence[str], *, has_ids: bool) -> Self:
        check_is_fitted(self)
        load_tensorflow()
        from tfmodels.bhsg.indexing import revise_index

        with tempfile.TemporaryDirectory() as scratch:
            old, new = ServedModel(self._unpack(f"{scratch}/old"), optimize=False), Path(scratch, "new")
            revise_index(old, new, rows, removed, has_ids=has_ids)
            self._adopt(ServedModel(new))
        return self


def _as_list(values: Any) -> list[str]:
    return [str(value) for value in ([values] if isinstance(values, str | numbers.Integral) else values)]


def _as_rows(X: Iterable[str], ids: Any, dates: Any, cells: Any, date_order: str | None = None) -> Rows:
    texts, names = as_texts(X), None if ids is None else [str(name) for name in ids]
    if names is not None and (len(names) != len(texts) or "" in names):
        raise TfmodelsError(f"ids must hold a non-empty id for each of {len(texts)} texts; received {len(names)}.")

    def column(name: str, values: Any) -> list[str]:
        strings = ["" if is_missing(value) else cell_text(value).strip() for value in values]
        if isinstance(values, str) or len(strings) != len(texts):
            raise TfmodelsError(f"{name} must hold a value for each of {len(texts)} texts; received {values!r:.60}.")
        return strings

    kept = {
        str(name): column(f"cells[{name!r}]", values) for name, values in dict({} if cells is None else cells).items()
    }
    written = [] if dates is None else column("dates", dates)
    seconds = parse_dates(written, "dates", date_order)[0]
    if odd := [cell for cell, at in zip(written, seconds, strict=True) if np.isnan(at) and cell not in ("", "NaT")]:
        raise TfmodelsError(f"dates must hold dates such as 2024-12-31; received {odd[0]!r:.60}.")
    by_row = [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]
    return Rows(texts, ids=names or (), kept=by_row, dates=seconds.tolist())
