"""From the DATA and FILES flags to a corpus, or to a stream of texts."""

import dataclasses
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmodels.data.columns import Columns, discover_advice
from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.dates import parse_dates
from tfmodels.data.files import Labels, Reading, choose_roles, read_file, row_inputs
from tfmodels.data.labels import LabelCell, Names, parse_labels
from tfmodels.data.named import TABLES, load_named, locate_table
from tfmodels.data.names import distinct
from tfmodels.data.readers.opening import open_table, unzipped_path
from tfmodels.data.readers.table import Cells, cell_text
from tfmodels.data.renaming import find_label_map, mapped, merge_spellings
from tfmodels.data.source import FileOptions, Source, TrainedColumns, input_name
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.system.sequences import View, taken

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledFile:
    """Every data row of a file, in order.

    Attributes:
        columns: The file's distinct column names.
        cells: Each row's own cells, one for each column, as values that JSON can hold.
        corpus: Its rows. Those with a text are training rows if someone has labelled them, and else unlabelled.
    """

    columns: Sequence[str]
    cells: Sequence[Sequence[Any]]
    corpus: Corpus


def with_trained_columns(options: FileOptions, metadata: Mapping[str, Any]) -> FileOptions:
    """Returns options that read a file by an export's training columns, where it has them and no flag overrules."""
    overruled = {*options.flagged(), "group", "weight", *(["target"] if "label" in options.flagged() else [])}
    columns = {key: value for key, value in (metadata.get("columns") or {}).items() if key not in overruled}
    inputs = metadata.get("signatures", {}).get("serving_default", {}).get("inputs", ())  # all that a server tells
    columns["feature"] = (metadata.get("columns") or {}).get("feature") or [name for name in inputs if name != "text"]
    separator = options.label_separator or (columns.get("label_separator") if "label" in columns else None)
    is_numbered = all(label.lstrip("-").isdecimal() for label in metadata.get("labels") or [""])
    return _following(options, columns, label_separator=separator, has_numbered_classes=is_numbered)


def load_labelled_file(path: str, options: FileOptions, labels: Labels = "required") -> LabelledFile:
    """Returns a file with no row left out or moved. `labels` says whether it must have a label column."""
    reading = read_file(path, options, labels)
    corpus, labelled = _join(Source(data=path, files=options), [reading])
    corpus, labelled = _relabel(corpus, labelled, options) if labels != "ignored" else (corpus, labelled)
    return LabelledFile(distinct(reading.header), reading.cells, corpus.set_aside_blanks(labelled))


def load_corpus(source: Source, *, labels: Labels = "required") -> Corpus:
    """Returns a named set, the user's files or the sample, with its own splits and no others.

    Args:
        source: The data flags.
        labels: With "required", training rows that lack a label become unlabelled rows, and rows without text are
            not used. With "optional", every row stays in its part, and a file with no evident label column has no
            labels. With "ignored", none has.
    """
    if source.dataset is not None and source.data is not None:
        raise TfmodelsError("Pass --dataset or --data, not both.")
    if source.data is None and (source.validation or source.test):
        raise TfmodelsError("--validation and --test go with --data.")
    labelled: Any
    if (source.dataset or "").lower() in TABLES:
        corpus, labelled = _load_table(source, labels)
    elif source.data is None:
        corpus, labelled = _load_named(source, labels), True
    else:
        corpus, labelled = _join(source, _read_files(source.data, source, labels))
    if labels != "ignored":
        corpus, labelled = _relabel(corpus, labelled, source.files)
    if labels == "required":
        corpus = keep_usable(corpus, labelled)
    if source.unlabeled:
        extra = _read_unlabeled(source.unlabeled, source.files, corpus.columns)
        parts = np.append(corpus.parts, np.where(extra.textless, Part.UNUSED, Part.UNLABELED))
        corpus = dataclasses.replace(corpus, rows=Corpus.of("", corpus.rows, extra).rows, parts=parts)
    return corpus


def keep_usable(corpus: Corpus, labelled: Any = True) -> Corpus:
    """Returns the corpus as a classifier can use it, given flags for the rows that have been labelled."""
    if len(corpus.train) and not any(text.strip() for text in corpus.train.texts):
        raise TfmodelsError(f"The training texts of {corpus.name} hold no words. Is --text-column right?")
    usable = corpus.set_aside_blanks(labelled)
    if (empty := corpus.rows.textless).any():
        warn(f"{empty.sum():,} of {len(empty):,} rows have no text, and are left out.")
    if count := len(usable.unlabeled) - len(corpus.unlabeled):
        _log.info("%s without a label will be learned from as unlabelled texts.", counted(count, "training row"))
    if count := int(((usable.parts == Part.UNUSED) & ~empty).sum()):
        warn(f"Left out {counted(count, 'validation or test row')} without a label.")
    return usable


def stream_texts(path: str, options: FileOptions) -> tuple[list[str], Iterator[tuple[str, Cells]]]:
    """Returns a file's distinct column names, and each row's text and cells as they are read, blank rows included."""
    header, rows = stream_inputs(path, options)
    return header, ((inputs["text"], cells) for inputs, cells in rows)


def stream_inputs(path: str, options: FileOptions) -> tuple[list[str], Iterator[tuple[dict[str, str], Cells]]]:
    """Returns what `stream_texts` does, with each row's "text" and features by their names in a signature."""
    dateless = dataclasses.replace(options, date_column="none")

    def read() -> Iterator[Any]:
        with open_table(path, options) as table:
            header = list(table.columns) or ["text"]
            roles, described = choose_roles(Columns(table.name, header, table.sample), dateless, "ignored")
            _log.info("Reading %s (%s): %s.", table.name, table.form, described)
            yield distinct(header)
            for row, cells in enumerate(table.rows, 1):
                if len(cells) != len(header):
                    cells = (cells + [None] * len(header))[: len(header)]
                yield row_inputs(cells, roles, table.name, row), cells
            if late := table.columns[len(header) :]:
                warn(f"{table.name}: keys that the first records lack were not passed through: {listed(late)}.")

    # The generator owns the open file, and has already begun, so dropping the stream closes the file.
    rows = read()
    return next(rows), rows


def _load_table(source: Source, labels: Labels) -> tuple[Corpus, np.ndarray]:
    """Returns what `_join` does for a named set that is one table, whose other columns the flags may name."""
    name = (source.dataset or "").lower()
    table, given = TABLES[name], source.files
    usual: dict[str, Any] = {
        "text_columns": given.text_columns or table.text,
        "date_column": given.date_column or table.date,
    }
    usual |= {} if "label" in given.flagged() else {"label_column": table.label}
    options = dataclasses.replace(given, label_separator=given.label_separator or "none", **usual)
    reading = read_file(str(locate_table(name, source.data_dir)), options, labels)
    corpus, labelled = _join(dataclasses.replace(source, files=options), [reading])
    rows = corpus.rows
    dates = parse_dates([cell_text(cells[reading.header.index(table.date)]) for cells in reading.cells], name)[0]
    corpus = corpus.moved(dates >= parse_dates([table.test_from], name)[0], Part.TEST)
    used = np.flatnonzero(~rows.textless)
    spare = {column: taken(cells, used) for column, cells in corpus.spare_columns.items()}
    corpus = dataclasses.replace(corpus, name=name, rows=rows.take(used), parts=corpus.parts[used], spare_columns=spare)
    return corpus, labelled[used]


def _load_named(source: Source, labels: Labels) -> Corpus:
    if not isinstance(source.files, TrainedColumns) and (source.files.feature_columns or source.files.targets[1:]):
        raise TfmodelsError(f"{source.dataset or 'The sample'} has only texts and labels, and no other column to name.")
    corpus = load_named("sample" if source.dataset is None else source.dataset, source.data_dir)
    if labels == "required" and not corpus.rows.classes:
        raise TfmodelsError(f"{corpus.name} has no labels. It is for --model bhsg or btm.")
    if labels != "ignored":
        return corpus
    return dataclasses.replace(corpus, rows=dataclasses.replace(corpus.rows, labels=()), multi_label=False)


def _read_files(path: str, source: Source, labels: Labels) -> list[Reading | None]:
    """Returns the training file, and the validation and test files, which are read by its columns."""
    training = read_file(path, source.files, labels)
    options, label_mode = _following(source.files, training.columns), labels if training.label_cells else "ignored"
    others = (source.validation, source.test)
    readings = [training, *(read_file(each, options, label_mode, is_main=False) if each else None for each in others)]
    for reading in filter(None, readings if labels == "required" else ()):
        if not any(reading.label_cells):
            blank = f"{reading.name} has no labels: its label column is blank. Name another with --label-column."
            raise TfmodelsError(f"{blank}\n{discover_advice(reading.name)}" if reading is training else blank)
    return readings


def _join(source: Source, readings: Sequence[Reading | None]) -> tuple[Corpus, np.ndarray]:
    """Returns the files' rows with their labels, and a flag for each row that someone has labelled."""
    training, *_ = given = [reading for reading in readings if reading]
    trained = source.files.columns if isinstance(source.files, TrainedColumns) else {}
    first, parsed = input_name("_".join(training.columns.get("label", ()))), {}
    for name in (first, *training.other_label_cells):
        files = [
            {first: each.label_cells, **each.other_label_cells}.get(name) or [None] * len(each.rows) for each in given
        ]
        flag = source.files.label_separator or trained.get("target_separators", {}).get(name)
        if training.other_label_cells and flag != "none" and not any(flag in str(c) for c in files[0] if flag and c):
            flag = None  # It is meant for another target.
        parsed[name] = _parse_target(files, flag)
    separators = {name: separator for name, (_, separator, _) in parsed.items() if separator}
    labels, separator, multi_label = parsed.pop(first)
    columns = training.columns | (
        {"target_separators": separators} if parsed else {"label_separator": separator} if separator else {}
    )
    by_name = {name: own for name, (own, *_) in parsed.items()}
    others = View(lambda row: {name: names for name, own in by_name.items() if (names := own[row])}, range(len(labels)))
    corpus = Corpus.of(
        _corpus_name(source.data or ""),
        *(reading.rows if reading else Rows() for reading in readings),
        multi_label=multi_label,
        columns=columns,
        other_targets={name: is_multi for name, (*_, is_multi) in parsed.items()},
        spare_columns=training.spare_columns,
    )
    rows = dataclasses.replace(corpus.rows, labels=[names or () for names in labels], other_labels=others)
    labelled = [names is not None or bool(more) for names, more in zip(labels, others, strict=True)]
    return dataclasses.replace(corpus, rows=rows), np.array(labelled, bool)


def _parse_target(
    files: Sequence[Sequence[LabelCell]], flag: str | None
) -> tuple[list[Names | None], str | None, bool]:
    """Returns each row's label names, or None if it is not labelled; their separator; and whether there are several.

    The first file's cells alone decide how labels are written, and whether a row may have several.
    """
    names, separator = parse_labels(trained := Counter(files[0]), flag)
    if multi_label := bool(separator and names) or any(len(set(map(normalize, row))) != 1 for row in names.values()):
        how = f", separated by {separator!r} (--label-separator none keeps cells whole)" if separator else ""
        _log.info("The data is multi-label: a row may have several labels%s.", how)
    separator = separator or flag
    for cells in files[1:]:
        own = parse_labels(Counter(cells), separator)[0]
        names = {cell: each for cell, each in own.items() if cell not in trained} | names
    merged = merge_spellings([[names.get(cell, ()) for cell in cells] for cells in files])
    pairs = zip(merged, (cell for cells in files for cell in cells), strict=True)
    return [each if cell in names else None for each, cell in pairs], separator, multi_label


def _relabel(corpus: Corpus, labelled: Any, options: FileOptions) -> tuple[Corpus, Any]:
    """Returns the corpus and its flags for labelled rows, after --label-map or a model's own map."""
    if not (label_map := find_label_map(options, corpus.rows.classes)):
        return corpus, labelled
    rows = dataclasses.replace(corpus.rows, labels=mapped(corpus.rows.labels, label_map))
    changes = zip(corpus.rows.labels, rows.labels, rows.other_labels, strict=True)
    kept = np.array([bool(new or others or not old) for old, new, others in changes])
    return dataclasses.replace(corpus, rows=rows, columns={**corpus.columns, "label_map": label_map}), labelled & kept


def _read_unlabeled(path: str, options: FileOptions, trained: Mapping[str, Any]) -> Rows:
    """Returns the texts and groups of a file that may be laid out like the training file, or be plain lines."""
    if unzipped_path(path).suffix.lower() in (".txt", "") and trained:
        options = FileOptions(encoding=options.encoding)
    unused = dict.fromkeys(("id_column", "weight_column", "keep_columns", "date_column", "feature_columns"))
    columns = {key: trained[key] for key in ("text", "group", "width") if key in trained}
    return read_file(path, _following(options, columns, **unused), "ignored", is_main=not trained).rows


def _following(options: FileOptions, columns: Mapping[str, Any], **changes: Any) -> FileOptions:
    return TrainedColumns(**{**vars(options), "columns": columns, **changes})


def _corpus_name(path: str) -> str:
    whole = os.path.abspath(os.path.expanduser(path))
    stem = "stdin" if path == "-" else os.path.basename(whole) if os.path.isdir(whole) else unzipped_path(whole).stem
    return re.sub(r"[^\w.-]+", "-", stem)[:60].strip(".-") or "data"
