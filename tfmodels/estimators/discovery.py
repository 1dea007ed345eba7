"""`discover` as a scikit-learn clusterer."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.columns import Columns
from tfmodels.data.corpus import Rows
from tfmodels.data.dates import parse_dates
from tfmodels.data.files import choose_roles, join_text
from tfmodels.data.names import distinct
from tfmodels.data.readers.table import SAMPLE_ROWS, as_cell, cell_text
from tfmodels.data.source import FileOptions
from tfmodels.discovery.names_file import distinct_names
from tfmodels.discovery.novelty import load_classifier
from tfmodels.errors import TfmodelsError
from tfmodels.estimators.base import as_texts, is_missing
from tfmodels.reports.cells import beside_input
from tfmodels.system.quiet import load_tensorflow


@dataclass(kw_only=True, eq=False, repr=False)
class TopicDiscovery(ClusterMixin, BaseEstimator):
    """Finds and names the topics of texts that have no labels, as `tfmodels discover` does.

    Args:
        n_topics: How many topics; by default, as many as the texts show.
        names: Classes that you know of, or a mapping from them to their descriptions.
        against: The folder of a classifier, whose missing classes are to be found.
        text_columns: A DataFrame's columns of text, if they are not evident.
        date_column: Its column of dates, if that is not evident, or "none".
        random_state: The seed.

    Attributes:
        labels_: Each row's topic, or -1 if it fits none.
        topics_: The columns of topics.csv, for `pandas.DataFrame`.
        rows_: The columns of rows.csv.
        counts_: The columns `period`, `topic`, `name` and `rows`, which are empty without dates.
    """

    n_topics: int | None = None
    names: Sequence[str] | Mapping[str, str] | None = None
    against: str | os.PathLike[str] | None = None
    text_columns: str | Sequence[str] | None = None
    date_column: str | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Iterable[Any] | None = None) -> Self:
        """Finds the topics of a list, a Series or a DataFrame. `y` has any labels, with None or NaN for the rest."""
        self._columns, self._cells, texts, dates = self._read(X)
        labels = [] if y is None else [(name,) if (name := _label(each)) else () for each in y]
        if y is not None and len(labels) != len(texts):
            raise TfmodelsError(f"X has {len(texts):,} rows, but y has {len(labels):,}.")
        names = {} if self.names is None else self._described()
        model = None if self.against is None else load_classifier(os.fspath(self.against))
        load_tensorflow()
        from tfmodels.discovery.finding import discover

        rows, seed = Rows(texts, labels, dates=dates), self.random_state
        self._found = found = discover(rows, count=self.n_topics, names=names, against=model, seed=seed)
        self.labels_, self.topics_, self.counts_ = found.labels, found.topic_table(), found.count_table()
        self.rows_ = beside_input(self._columns, list(map(list, zip(*self._cells, strict=True))), found.row_table())
        return self

    def fit_predict(self, X: Any, y: Iterable[Any] | None = None) -> Any:
        """Returns `labels_`. Unlike scikit-learn's clusterers, it heeds `y`."""
        return self.fit(X, y).labels_

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Writes rows.csv, topics.csv and report.html into a folder, and returns the path of the report."""
        check_is_fitted(self)
        from tfmodels.discovery.output import write_results

        path = Path(folder).expanduser()
        write_results(self._found, path, path.absolute().name, self._columns, self._cells)
        return path / "report.html"

    def _described(self) -> dict[str, str]:
        names: Any = self.names
        descriptions = names if isinstance(names, Mapping) else dict.fromkeys(as_texts(names, "names"), "")
        return distinct_names(
            zip(as_texts(descriptions, "names"), as_texts(descriptions.values(), "names"), strict=True)
        )

    def _read(self, X: Any) -> tuple[list[str], list[list[Any]], list[str], list[float]]:
        """Returns a table's columns and cells, and each row's text and date. Columns are chosen as a file's are."""
        if not hasattr(X, "itertuples"):
            texts = as_texts(X)
            return ["text"], [[text] for text in texts], texts, []
        header = distinct(list(map(str, X.columns)))
        cells = [[as_cell(cell) for cell in row] for row in X.astype(object).where(X.notna(), None).to_numpy()]
        options = FileOptions(text_columns=self.text_columns, date_column=self.date_column)  # type: ignore[arg-type]
        roles = choose_roles(Columns("X", header, cells[:: len(cells) // SAMPLE_ROWS + 1]), options, "ignored")[0]
        texts = [join_text(row, roles["text"], "X", number) for number, row in enumerate(cells, 1)]
        dates: list[float] = []
        for column in roles.get("date", ()):
            dates = parse_dates([cell_text(column.cell(row)).strip() for row in cells], repr(column.name))[0].tolist()
        return header, cells, texts, dates


def _label(value: Any) -> str:
    """Returns a label's name. Whole numbers become floats in a column of pandas that has gaps."""
    return (
        "" if is_missing(value) else str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip()
    )
