"""Parquet, read a batch at a time."""

import json
from collections.abc import Iterator
from typing import Any

from tfmodels.data.readers.streams import ByteStream
from tfmodels.data.readers.table import SAMPLE_ROWS, Cells, Table, as_cell
from tfmodels.data.source import FileOptions, TrainedColumns
from tfmodels.errors import TfmodelsError


def read(stream: ByteStream, options: FileOptions) -> Table:
    """Returns the table in a Parquet file, with class numbers replaced by the names that its schema gives them."""
    import pyarrow
    import pyarrow.parquet

    def flat(table: Any) -> Any:
        while any(pyarrow.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        return table

    def rows() -> Iterator[Cells]:
        try:
            file = pyarrow.parquet.ParquetFile(stream.seekable())
            yield (header := flat(file.schema_arrow.empty_table()).column_names)
            is_numbered = isinstance(options, TrainedColumns) and options.has_numbered_classes
            classes = {} if is_numbered else _class_names(file.schema_arrow.metadata or {})
            for batch in file.iter_batches(SAMPLE_ROWS, use_threads=False):
                columns = zip(header, flat(pyarrow.Table.from_batches([batch])).columns, strict=True)
                yield from map(list, zip(*(_cells(column, classes.get(key)) for key, column in columns), strict=True))
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise TfmodelsError(f"{stream.name} is a damaged or unfinished Parquet file ({error}).") from error

    body = rows()
    return Table(stream.name, "Parquet", next(body), body)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, Any]]:
    """Returns the classes of each of Hugging Face's ClassLabel columns. There -1 stands for no label."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        kinds = {
            key: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for key, kind in features.items()
        }
        labels = {key: kind for key, kind in kinds.items() if "_type" in kind and kind["_type"] == "ClassLabel"}
        return {key: {-1: None, **dict(enumerate(kind["names"]))} for key, kind in labels.items()}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


def _cells(column: Any, classes: dict[int, Any] | None) -> list[Any]:
    def named(cell: Any) -> Any:
        if isinstance(cell, list):
            return list(map(named, cell))
        return classes.get(cell, cell) if classes and isinstance(cell, int) else cell

    try:
        cells = as_cell(column.to_pylist())
    except (ValueError, OverflowError):  # Python's times have no nanoseconds.
        cells = column.cast("string").to_pylist()
    return named(cells) if classes else cells
