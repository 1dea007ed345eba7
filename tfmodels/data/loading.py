"""From the DATA and FILES flags to a corpus, or to a stream of texts."""

import csv
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tfmodels.data.corpus import Corpus, Rows, row_numbers
from tfmodels.data.named import load_named
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError

Labels = Literal["required", "optional", "ignored"]


@dataclass(frozen=True)
class TextStream:
    """A file's column names and, once over, a (text, cells) pair for each of its data rows."""

    columns: Sequence[str]
    rows: Iterator[tuple[str, Sequence[Any]]]

    def __iter__(self) -> Iterator[tuple[str, Sequence[Any]]]:
        return self.rows


def stream_texts(path: str, options: FileOptions) -> TextStream:
    """Opens a file, or standard input for "-", to be read row by row."""
    if path != "-" and not Path(path).is_file():
        raise TfmodelsError(f"{path} does not exist.")
    lines = sys.stdin if path == "-" else Path(path).open(encoding=options.encoding or "utf-8-sig", newline="")
    if not path.endswith((".csv", ".tsv")):
        return TextStream(["text"], ((line.rstrip("\r\n"), [line.rstrip("\r\n")]) for line in lines))
    reader = csv.reader(lines, delimiter="\t" if path.endswith(".tsv") else ",")
    columns = next(reader)
    index = columns.index((*options.text_columns, "text")[0])
    return TextStream(columns, ((cells[index], cells) for cells in (row or [""] * len(columns) for row in reader)))


def load_corpus(source: Source, *, labels: Labels = "required") -> Corpus:
    """Returns a named set, the user's files or the sample, with its own splits and no others."""
    if source.data is None:
        corpus = load_named(source.dataset or "sample", source.data_dir)
    else:
        paths = (source.data, source.validation, source.test)
        train, validation, test = (_read(path, source.files) if path else Rows() for path in paths)
        corpus = Corpus(Path(source.data).stem, train, validation, test)
    if labels == "ignored":
        parts = {
            name: dataclasses.replace(getattr(corpus, name), labels=None) for name in ("train", "validation", "test")
        }
        return dataclasses.replace(corpus, **parts)
    return corpus


def _read(path: str, options: FileOptions) -> Rows:
    stream = stream_texts(path, options)
    rows = list(stream)
    name = options.label_column or "label"
    labels = [(cells[stream.columns.index(name)],) for _, cells in rows] if name in stream.columns else None
    return Rows([text for text, _ in rows], labels, row_numbers(len(rows)))
