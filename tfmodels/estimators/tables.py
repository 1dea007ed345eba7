"""A classifier's `X` and `y` as a corpus. Either may be a DataFrame, which is read as a file would be."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfmodels.data.columns import Columns
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.files import choose_roles, read_table, row_inputs
from tfmodels.data.loading import keep_usable, with_trained_columns
from tfmodels.data.readers.table import Table
from tfmodels.data.source import FileOptions, input_name
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError
from tfmodels.estimators.base import as_texts
from tfmodels.estimators.targets import Targets, read_targets
from tfmodels.exports.batching import as_cell, is_missing


def read_new(X: Any, text_columns: Sequence[str] | None) -> Corpus:
    """Returns rows to fit to. In a DataFrame, each column but the text and the date of creation is a feature."""
    if not is_table(X):
        return Corpus.of("X", Rows(as_texts(X)))
    table, options = _table(X), FileOptions(text_columns=text_columns or ())  # type: ignore[arg-type]
    try:
        roles = choose_roles(Columns("X", table.columns, table.sample), options, "ignored")[0]
    except TfmodelsError as error:
        raise TfmodelsError(str(error).replace("--text-column", "text_columns")) from None
    text, date = ([column.name for column in roles.get(role, ())] for role in ("text", "date"))
    features = [name for name in table.columns if name not in (*text, *date)]
    options = FileOptions(
        text_columns=tuple(text), feature_columns=tuple(features), date_column=min(date, default="none")
    )
    reading = read_table(table, options, "ignored")
    return Corpus.of("X", reading.rows, columns=reading.columns)


def read_as_fitted(X: Any, metadata: Mapping[str, Any]) -> Rows:
    """Returns rows with a model's text and features."""
    features = metadata["columns"].get("feature")
    if not is_table(X):
        if (texts := as_texts(X)) and features:
            raise TfmodelsError(f"The model also reads {listed(features)}. Pass a DataFrame that has them.")
        return Rows(texts)
    table = _table(X)
    served, cells = dict(zip(map(input_name, table.columns), table.columns, strict=True)), list(table.rows)
    wanted = metadata["columns"].get("text", ["text"])
    text = wanted if served.keys() >= set(map(input_name, wanted)) or "text" not in served else ["text"]
    if missing := [name for name in (*text, *(features or ())) if input_name(name) not in served]:
        raise TfmodelsError(f"The model reads {listed(missing)}, and X has no such column. Blank cells are fine.")
    options = FileOptions(text_columns=tuple(served[input_name(name)] for name in text), date_column="none")
    columns = Columns("X", table.columns, table.sample)
    roles = choose_roles(columns, with_trained_columns(options, metadata), "ignored")[0]
    inputs = [row_inputs(row, roles, "X", number) for number, row in enumerate(cells, 1)]
    return Rows([each.pop("text") for each in inputs], features=inputs)


def add_labels(corpus: Corpus, y: Any, *, complete: bool) -> tuple[Corpus, dict[str, Targets]]:
    """Returns the corpus with labels, and by target the classes in `y`. Unless `complete`, a label may be missing."""
    count, columns = len(corpus.rows), dict(corpus.columns)
    if is_table(y) and not all(isinstance(flag, numbers.Real) and flag in (0, 1) for flag in y.to_numpy(object).flat):
        headings = list(map(str, y.columns))
        read = {input_name(str(name)): _read_labels(cells.tolist(), count, False) for name, cells in y.items()}
        if len(read) < len(headings):
            raise TfmodelsError(f"A served model could not tell the columns of y apart: {listed(headings)}.")
        columns |= {"label": headings[:1], "target": headings[1:]}
    else:
        read = {"": _read_labels([None] * count if y is None and not complete else y, count, complete)}
    (_, (targets, labels)), *others = read.items()
    other_labels = [{name: names for name, (_, own) in others if (names := own[row])} for row in range(count)]
    corpus = dataclasses.replace(
        corpus,
        rows=dataclasses.replace(corpus.rows, labels=[names or () for names in labels], other_labels=other_labels),
        columns=columns,
        multi_label=targets.form != "single",
        other_targets={name: own.form != "single" for name, (own, _) in others},
    )
    labelled = [names is not None or bool(more) for names, more in zip(labels, other_labels, strict=True)]
    return (keep_usable if complete else Corpus.set_aside_blanks)(corpus, labelled), {
        name: own for name, (own, _) in read.items()
    }


def _read_labels(y: Any, count: int, complete: bool) -> tuple[Targets, Sequence[tuple[str, ...] | None]]:
    """Returns the classes, and each row's label names, or None where the label is missing or empty."""
    is_vector = isinstance(y, Iterable) and not (
        isinstance(y, str | bytes) or hasattr(y, "toarray") or getattr(y, "ndim", 1) > 1
    )
    if complete or not is_vector:
        return read_targets(y, count)
    if len(values := list(y)) != count:
        raise TfmodelsError(f"X has {count:,} texts but y has {len(values):,} labels.")
    given = [row for row, value in enumerate(values) if not (is_missing(value) or str(value) == "")]
    targets, labels = read_targets([values[row] for row in given], len(given))
    return targets, list(map(dict(zip(given, labels, strict=True)).get, range(count)))


def is_table(given: Any) -> bool:
    """Returns whether it is a DataFrame with more than one column."""
    return hasattr(given, "columns") and len(given.columns) > 1


def _table(frame: Any) -> Table:
    rows = (list(map(as_cell, row)) for row in frame.itertuples(index=False))
    return Table("X", "a DataFrame", list(map(str, frame.columns)), rows)
