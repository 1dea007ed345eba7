"""From the DATA and FILES flags to a corpus, or to a stream of texts."""

import dataclasses
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfmodels.data.columns import Columns
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.datasets.named import load_named
from tfmodels.data.files import Labels, Reading, choose_roles, join_text, read_file
from tfmodels.data.labels import merge_spellings, parse_labels
from tfmodels.data.names import distinct
from tfmodels.data.readers.opening import open_table, unzipped_path
from tfmodels.data.source import FileOptions, Remembering, Source
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

_PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class TextStream:
    """A file's distinct column names and, once over, a (text, cells) pair for each of its data rows."""

    columns: Sequence[str]
    rows: Iterator[tuple[str, Sequence[Any]]]

    def __iter__(self) -> Iterator[tuple[str, Sequence[Any]]]:
        return self.rows


@dataclass(frozen=True)
class LabelledFile:
    """Every data row of a file, in order.

    Attributes:
        columns: The file's distinct column names.
        cells: Each row's own cells, one for each column, as values that JSON can hold.
        rows: Each row's text and labels. A blank text is "" and a blank label is ().
        multi_label: Whether a row may have several labels.
    """

    columns: Sequence[str]
    cells: Sequence[Sequence[Any]]
    rows: Rows
    multi_label: bool


def remembering(options: FileOptions, metadata: Mapping[str, Any]) -> FileOptions:
    """Returns options that read a file by an export's training columns, where it has them and no flag overrules."""
    overruled = {*options.flagged(), "group", "weight"}
    columns = {key: value for key, value in (metadata.get("columns") or {}).items() if key not in overruled}
    separator = options.label_separator or (columns.get("label_separator") if "label" in columns else None)
    is_numbered = all(label.lstrip("-").isdecimal() for label in metadata.get("labels") or [""])
    return _following(options, columns, label_separator=separator, has_numbered_classes=is_numbered)


def load_labelled_file(path: str, options: FileOptions, labels: Labels = "required") -> LabelledFile:
    """Returns a file with no row left out or moved. `labels` says whether it must have a label column."""
    reading = read_file(path, options, labels)
    corpus = _load_files(Source(data=path, files=options), reading, "optional")
    return LabelledFile(distinct(reading.header), reading.cells, corpus.train, corpus.multi_label)


def load_corpus(source: Source, *, labels: Labels = "required") -> Corpus:
    """Returns a named set, the user's files or the sample, with its own splits and no others.

    Args:
        source: The data flags.
        labels: With "required", single-label training rows that lack a label move to `unlabeled`. With "optional",
            every row stays, and a file with no evident label column has no labels. With "ignored", none has.
    """
    if source.dataset is not None and source.data is not None:
        raise TfmodelsError("Pass --dataset or --data, not both.")
    if source.data is None and (source.validation or source.test):
        raise TfmodelsError("--validation and --test go with --data.")
    training = None
    if source.data is None:
        corpus = _load_named(source, labels)
    else:
        training = read_file(source.data, source.files, labels)
        corpus = _load_files(source, training, labels)
    if source.unlabeled:
        extra = _read_unlabeled(source.unlabeled, source.files, training)
        corpus = dataclasses.replace(corpus, unlabeled=[*corpus.unlabeled, *extra])
    return corpus


def stream_texts(path: str, options: FileOptions) -> TextStream:
    """Opens a file, or standard input for "-", to be read row by row. Blank rows are rows too."""

    def read() -> Iterator[Any]:
        with open_table(path, options) as table:
            header = list(table.columns) or ["text"]
            roles, described = choose_roles(Columns(table.name, header, table.sample), options, "ignored")
            logger.info("Reading %s (%s): %s.", table.name, table.form, described)
            yield distinct(header)
            for row, cells in enumerate(table.rows, 1):
                if len(cells) != len(header):
                    cells = (cells + [None] * len(header))[: len(header)]
                yield join_text(cells, roles["text"], table.name, row), cells
            if late := table.columns[len(header) :]:
                warn(f"{table.name}: keys that the first records lack were not passed through: {listed(late)}.")

    # The generator owns the open file, and has already begun, so dropping the stream closes the file.
    rows = read()
    return TextStream(next(rows), rows)


def _load_named(source: Source, labels: Labels) -> Corpus:
    corpus = load_named("sample" if source.dataset is None else source.dataset, source.data_dir)
    if labels == "required" and corpus.train.labels is None:
        raise TfmodelsError(f"{corpus.name} has no labels. It is for --model bhsg or btm.")
    if labels != "ignored":
        return corpus
    train, validation, test = (dataclasses.replace(getattr(corpus, part), labels=None) for part in _PARTS)
    return dataclasses.replace(corpus, train=train, validation=validation, test=test, multi_label=False)


def _load_files(source: Source, training: Reading, labels: Labels) -> Corpus:
    held_out = "ignored" if training.label_cells is None else labels
    readings = {"train": training}
    for part, path in (("validation", source.validation), ("test", source.test)):
        if path:
            readings[part] = read_file(path, _following(source.files, training.columns), held_out, is_main=False)
    cells = Counter(cell for reading in readings.values() for cell in reading.label_cells or ())
    names, separator = parse_labels(cells, source.files.label_separator)
    labelled = [
        dataclasses.replace(reading.rows, labels=[names[cell] for cell in reading.label_cells or ()] or None)
        for reading in readings.values()
    ]
    parts = dict(zip(readings, merge_spellings(labelled), strict=True))
    sizes = {len(row) for cell, row in names.items() if cell is not None}
    # Where each label has a mark of its own, a row with none marked is no unlabelled row.
    has_negatives = 0 in sizes and (training.is_marked or separator == "")
    has_several = any(len(row) > 1 for rows in parts.values() for row in rows.labels or ())
    multi_label = bool(cells and separator) or has_negatives or has_several
    if multi_label:
        how = f", separated by {separator!r} (--label-separator none keeps cells whole)" if separator else ""
        logger.info("The data is multi-label: a row may have several labels%s.", how)
    unlabeled: list[str] = []
    if labels == "required":
        for part, rows in parts.items():
            parts[part], texts = _keep_labelled(rows, readings[part], multi_label, is_training=part == "train")
            unlabeled += texts
    train, validation, test = (parts.get(part, Rows()) for part in _PARTS)
    stated = separator or source.files.label_separator
    columns = {**training.columns, **({"label_separator": stated} if stated else {})}
    name = _corpus_name(source.data or "")
    return Corpus(name, train, validation, test, unlabeled, multi_label=multi_label, columns=columns)


def _keep_labelled(rows: Rows, reading: Reading, multi_label: bool, *, is_training: bool) -> tuple[Rows, list[str]]:
    """Returns the rows that a classifier can use, and the texts that only topics can be learned from."""
    file, labels = reading.name, rows.labels or ()
    if not any(labels):
        raise TfmodelsError(f"{file} has no labels: its label column is blank. Name another with --label-column.")
    if all(labels):
        return rows, []
    judged = [multi_label and cell is not None for cell in reading.label_cells or ()]
    texts = [text for index, text in enumerate(rows.texts) if text and not labels[index] and not judged[index]]
    kept = [index for index, names in enumerate(labels) if names or (judged[index] and rows.texts[index])]
    if blank := len(rows) - len(kept) - len(texts):
        warn(f"{file}: skipped {counted(blank, 'row')} with neither text nor label.")
    if texts:
        fate = "used only to learn topics" if is_training else "left out"
        warn(f"{file}: {counted(len(texts), 'row')} without a label, {fate}.")
    return rows.take(kept), texts if is_training else []


def _read_unlabeled(path: str, options: FileOptions, training: Reading | None) -> list[str]:
    """Returns the texts of a file that may be laid out like the training file, or be plain lines."""
    if unzipped_path(path).suffix.lower() in (".txt", "") and training is not None:
        options = FileOptions(encoding=options.encoding)
    unused = dict.fromkeys(("id_column", "group_column", "weight_column", "keep_columns"))
    columns = {key: training.columns[key] for key in ("text", "width")} if training else {}
    reading = read_file(path, _following(options, columns, **unused), "ignored", is_main=training is None)
    return list(filter(None, reading.rows.texts))


def _following(options: FileOptions, columns: Mapping[str, Any], **changes: Any) -> FileOptions:
    return Remembering(**{**vars(options), "columns": columns, **changes})


def _corpus_name(path: str) -> str:
    whole = os.path.abspath(os.path.expanduser(path))
    stem = "stdin" if path == "-" else os.path.basename(whole) if os.path.isdir(whole) else unzipped_path(whole).stem
    return re.sub(r"[^\w.-]+", "-", stem)[:60].strip(".-") or "data"
