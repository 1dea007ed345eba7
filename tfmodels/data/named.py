"""The named data sets, each read from its original files. docs/data.md credits their authors."""

import csv
import difflib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.data.dates import parse_dates
from tfmodels.data.download import locate
from tfmodels.errors import TfmodelsError

SAMPLE = Path(__file__).with_name("sample.csv")


class Table(NamedTuple):
    """A set that is read as a user's file is: its name, its usual columns, and the first day of its test rows."""

    file: str
    text: str
    label: str
    date: str
    test_from: str


TABLES = {
    "complaints": Table(
        "complaints_sample.csv", "Consumer complaint narrative", "Product", "Date received", "2019-04-01"
    ),
    "repairs": Table(
        "OpenRepairData_v0.3_RepairCafeWales_202507.csv", "problem", "product_category", "event_date", "2025-01-01"
    ),
}


def locate_table(name: str, data_dir: str | None) -> Path:
    """Returns the file of one of the `TABLES`."""
    return locate(name, data_dir) / name / TABLES[name].file


def load_named(name: str, data_dir: str | None = None) -> Corpus:
    """Returns any other named set, with the splits that its authors made."""
    key = name.lower()
    if key == "sample":
        return Corpus.of(key, _csv_rows(SAMPLE))
    if key not in _READERS:
        close = difflib.get_close_matches(key, NAMES, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are: {', '.join(NAMES)}."
        raise TfmodelsError(f"There is no data set named {name!r}. {hint} For a file of your own, use --data.")
    folder = locate(key, data_dir) / _SHARED_FOLDERS.get(key, key)
    try:
        return _READERS[key](folder)
    except (OSError, ValueError, LookupError, TypeError, csv.Error) as error:
        raise TfmodelsError(f"The files in {folder} cannot be read as {key} ({error}). Get new copies.") from error


def _lines(path: Path, encoding: str = "utf-8") -> list[str]:
    # Not str.splitlines, which also breaks at form feeds and at U+0085.
    with path.open(encoding=encoding) as file:
        return [line.removesuffix("\n") for line in file]


def _rows(pairs: Iterable[Sequence[str]]) -> Rows:
    """Returns the rows for (text, label) pairs."""
    listed = list(pairs)
    return Rows([text for text, _ in listed], [(label,) for _, label in listed])


def _csv_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        return _rows(filter(None, list(csv.reader(file))[1:]))


def _records(path: Path) -> list[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), path.stat().st_size))
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _joined(*cells: str) -> str:
    return "\n".join(filter(None, map(str.strip, cells)))


def _trec(folder: Path) -> Corpus:
    def read(name: str) -> Rows:
        fields = (line.split(" ", 1) for line in _lines(folder / name, "latin-1") if line)
        return _rows((question, label.partition(":")[0]) for label, question in fields)

    return Corpus.of("trec", read("train_5500.label"), test=read("TREC_10.label"))


def _file_per_class(folder: Path, **files: str) -> Corpus:
    pairs = ((line.strip(), label) for label, name in files.items() for line in _lines(folder / name, "cp1252"))
    return Corpus.of(folder.name, _rows(pairs))


def _banking77(folder: Path) -> Corpus:
    return Corpus.of("banking77", _csv_rows(folder / "train.csv"), test=_csv_rows(folder / "test.csv"))


def _banking77_few(folder: Path, shots: int) -> Corpus:
    part = folder / "BANKING77" / f"train_{shots}"
    train = _rows(zip(_lines(part / "seq.in"), _lines(part / "label"), strict=True))
    return Corpus.of(f"banking77_{shots}", train, test=_csv_rows(folder.parent / "banking77" / "test.csv"))


def _hint3(folder: Path, bot: str) -> Corpus:
    traffic = [(record["sentence"], record["label"]) for record in _records(folder / f"{bot}_test.csv")]
    return Corpus.of(
        bot,
        _csv_rows(folder / f"{bot}_train.csv"),
        test=_rows(pair for pair in traffic if pair[1] != "NO_NODES_DETECTED"),
        out_of_scope=[text for text, label in traffic if label == "NO_NODES_DETECTED"],
    )


def _issues(folder: Path) -> Corpus:
    def read(name: str) -> Rows:
        return _rows((_joined(record["title"], record["body"]), record["label"]) for record in _records(folder / name))

    return Corpus.of("issues", read("issues_train.csv"), test=read("issues_test.csv"))


def _hadoop(folder: Path) -> Corpus:
    tickets = _records(folder / "hadoop_bugs.csv")
    texts = {ticket["Issue id"]: _joined(ticket["Summary"], ticket["Description"]) for ticket in tickets}
    duplicates = {
        pair["Issue id"]: dict.fromkeys(map(str.strip, pair["Duplicate id"].split(",")), 1.0)
        for pair in _records(folder / "hadoop_bugs-combined.csv")
    }
    queries = Queries([texts[ticket] for ticket in duplicates], list(duplicates.values()), list(duplicates))
    dates = parse_dates([ticket["Created"] for ticket in tickets], "hadoop")[0].tolist()
    return Corpus.of("hadoop", Rows(list(texts.values()), ids=list(texts), dates=dates), queries=queries)


def _clinc150(folder: Path) -> Corpus:
    parts = json.loads((folder / "data_full.json").read_bytes())
    train, validation, test = (_rows(parts[part]) for part in ("train", "val", "test"))
    return Corpus.of("clinc150", train, validation, test, out_of_scope=[text for text, _ in parts["oos_test"]])


def _goemotions(folder: Path) -> Corpus:
    names = _lines(folder / "labels.txt")

    def read(name: str) -> Rows:
        fields = [line.split("\t") for line in _lines(folder / name) if line]
        labels = [tuple(names[int(number)] for number in row[1].split(",")) for row in fields]
        return Rows([row[0] for row in fields], labels)

    return Corpus.of("goemotions", read("train.tsv"), read("dev.tsv"), read("test.tsv"), multi_label=True)


def _tnews(folder: Path) -> Corpus:
    def read(name: str) -> Rows:
        records = (json.loads(line) for line in _lines(folder / name) if line)
        return _rows((record["sentence"], record["label_desc"]) for record in records)

    return Corpus.of("tnews_zh", read("train_few_all.json"), read("dev_few_all.json"), read("test_public.json"))


def _label_and_terms(folder: Path, form: str) -> Corpus:
    def read(part: str) -> Rows:
        lines = _lines(folder / f"{folder.name}-{part}-{form}.txt", "latin-1")
        return _rows((terms, label) for label, _, terms in (line.partition("\t") for line in lines if line))

    return Corpus.of(folder.name, read("train"), test=read("test"))


def _smart_texts(path: Path) -> dict[str, str]:
    """Returns each record's .W field by its number. In Cranfield that field begins with the title."""
    _, *fields = re.split(r"^\.I +(\d+) *$", path.read_text(encoding="latin-1"), flags=re.MULTILINE)
    # Three abstracts have stray field marks inside, so all that follows the first .W counts as text.
    bodies = (re.sub(r"(?m)^\.[ABW]$", "", record.partition("\n.W")[2]) for record in fields[1::2])
    return {number: " ".join(body.split()) for number, body in zip(fields[::2], bodies, strict=True)}


def _cranfield(folder: Path) -> Corpus:
    documents = _smart_texts(folder / "cran.all.1400")
    queries = list(_smart_texts(folder / "cran.qry").values())
    relevant: list[dict[str, float]] = [{} for _ in queries]
    for position, document, grade in filter(None, map(str.split, _lines(folder / "cranqrel"))):
        # Queries are numbered by position. Grade 1 is a complete answer, 4 of least interest, -1 of none.
        if 1 <= int(grade) <= 4:
            relevant[int(position) - 1][document] = 5.0 - int(grade)
    rows = Rows(list(documents.values()), ids=list(documents))
    return Corpus.of("cranfield", rows, queries=Queries(queries, relevant))


_READERS: dict[str, Callable[[Path], Corpus]] = {
    "trec": _trec,
    "mr": partial(_file_per_class, negative="rt-polarity.neg", positive="rt-polarity.pos"),
    "subj": partial(_file_per_class, objective="subj.objective", subjective="subj.subjective"),
    "cr": partial(_file_per_class, negative="custrev.neg", positive="custrev.pos"),
    "mpqa": partial(_file_per_class, negative="mpqa.neg", positive="mpqa.pos"),
    "banking77": _banking77,
    "banking77_5": partial(_banking77_few, shots=5),
    "banking77_10": partial(_banking77_few, shots=10),
    "clinc150": _clinc150,
    "curekart": partial(_hint3, bot="curekart"),
    "sofmattress": partial(_hint3, bot="sofmattress"),
    "issues": _issues,
    "goemotions": _goemotions,
    "tnews_zh": _tnews,
    "20ng": partial(_label_and_terms, form="all-terms"),
    "r8": partial(_label_and_terms, form="all-terms"),
    "webkb": partial(_label_and_terms, form="stemmed"),
    "cade": partial(_label_and_terms, form="stemmed"),
    "cranfield": _cranfield,
    "hadoop": _hadoop,
}
_SHARED_FOLDERS = {"banking77_5": "fewshot", "banking77_10": "fewshot", "curekart": "hint3", "sofmattress": "hint3"}
NAMES = ("sample", *_READERS, *TABLES)
