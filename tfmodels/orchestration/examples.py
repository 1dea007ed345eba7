"""ExampleGen: a corpus as tf.Examples of raw text, and the way back."""

import dataclasses
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.kinds import KINDS
from tfmodels.orchestration import plan
from tfmodels.orchestration.artifacts import split_file
from tfmodels.settings import make_settings
from tfmodels.storage import read_json, write_json
from tfmodels.text.tokenizer import split_in_chunks

EXAMPLES_FORMAT = 1

_DESCRIPTION = "corpus.json"
_FILE_ROWS = 50_000
_LONGEST = 4096


@component
def ExampleGen(  # noqa: N802
    examples: OutputArtifact[Examples],
    data: Parameter[str],
    kind: Parameter[str] = "classifier",
    validation_fraction: Parameter[float] = 0.1,
    test_fraction: Parameter[float] = 0.1,
    fingerprint: Parameter[str] = "",
    min_validation_rows: Parameter[int] = 0,
    skip_empty: Parameter[int] = 0,
) -> None:
    """Reads, splits and audits data as `train` does.

    Args:
        examples: The splits train, validation, test and unlabeled, of which only those with rows exist. An example
            has `row`, `text` and `length` (in tokens), and the data's `label`, `id`, `group`, `weight`
            and `kept` (the --keep-column cells, as a JSON object).
        data: The DATA and FILES flags, as a JSON object.
        kind: "classifier", or "bhsg" to keep the rows as loaded, since that model searches them all.
        validation_fraction: The share to split off, where the data has no validation rows.
        test_fraction: The same for test rows.
        fingerprint: A hash of the rows. TFX runs the step again whenever it changes.
        min_validation_rows: A classifier gets no validation split that would have fewer rows.
        skip_empty: 1 to leave a classifier's rows without text out.
    """
    corpus = plan.read_corpus(plan.make_source(json.loads(data)), kind)
    if fingerprint and fingerprint != plan.fingerprint(corpus):
        raise TfmodelsError(f"The rows of {corpus.name} changed as the pipeline started. Run it again.")
    if KINDS[kind].labels == "required":
        chosen = {"validation_fraction": validation_fraction, "min_validation_rows": min_validation_rows}
        settings = make_settings({**chosen, "skip_empty": bool(skip_empty)})
        corpus = KINDS[kind].training.split(corpus, settings, test_fraction=test_fraction)
        plan.require_test_rows(corpus)
    write_corpus(corpus, examples)


def write_corpus(corpus: Corpus, examples: Examples) -> None:
    """Fills an artifact with a corpus."""
    parts = {"train": corpus.train, "validation": corpus.validation, "test": corpus.test}
    parts = {split: rows for split, rows in {**parts, "unlabeled": Rows(corpus.unlabeled)}.items() if len(rows)}
    for split, rows in parts.items():
        for start in range(0, len(rows), _FILE_ROWS):
            path = split_file(examples, split, f"examples-{start // _FILE_ROWS:05d}.gz")
            with tf.io.TFRecordWriter(path, "GZIP") as writer:
                for record in _serialize(rows.take(range(start, min(start + _FILE_ROWS, len(rows)))), start):
                    writer.write(record)
    examples.split_names = json.dumps(list(parts))
    description = {
        "format_version": EXAMPLES_FORMAT,
        "name": corpus.name,
        "multi_label": corpus.multi_label,
        "columns": {split: _columns(rows) for split, rows in parts.items()},
        "file_columns": dict(corpus.columns),
        "out_of_scope": list(corpus.out_of_scope),
        "queries": corpus.queries and dataclasses.asdict(corpus.queries),
    }
    write_json(os.path.join(examples.uri, _DESCRIPTION), description)


def read_corpus(uri: str) -> Corpus:
    """Returns the corpus that `write_corpus` put in the artifact at `uri`."""
    description = read_json(os.path.join(uri, _DESCRIPTION))
    if description["format_version"] > EXAMPLES_FORMAT:
        raise TfmodelsError(f"{uri} was written by a newer tfmodels. Upgrade, or use another --pipeline-root.")
    parts = {}
    for split, columns in description["columns"].items():
        records = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(file_pattern(uri, split))), "GZIP")
        rows = [parse(record) for batch in records.batch(4096).as_numpy_iterator() for record in batch]
        parts[split] = Rows(**{name: [row[name] for row in rows] for name in columns})
    unlabeled = parts.pop("unlabeled", Rows()).texts
    return Corpus(
        description["name"],
        **parts,
        unlabeled=unlabeled,
        out_of_scope=description["out_of_scope"],
        queries=description["queries"] and Queries(**description["queries"]),
        multi_label=description["multi_label"],
        columns=description.get("file_columns", {}),
    )


def file_pattern(uri: str, split: str) -> str:
    """Returns the pattern of a split's files."""
    return os.path.join(uri, f"Split-{split}", "*")


def parse(record: bytes) -> dict[str, Any]:
    """Returns an example's "row" and "length", and its cell for each column of `Rows`, by that column's name."""
    features = tf.train.Example.FromString(record).features.feature

    def strings(name: str) -> tuple[str, ...]:
        return tuple(value.decode("utf-8", "surrogatepass") for value in features[name].bytes_list.value)

    return {
        "row": features["row"].int64_list.value[0],
        "length": features["length"].int64_list.value[0],
        "texts": "".join(strings("text")),
        "labels": strings("label"),
        "ids": "".join(strings("id")),
        "groups": "".join(strings("group")),
        "weights": next(iter(features["weight"].float_list.value), 1.0),
        "kept": json.loads("".join(strings("kept")) or "{}"),
    }


def token_counts(texts: Sequence[str]) -> list[int]:
    """Returns each text's length in tokens."""
    return [
        length for tokens, _ in split_in_chunks(texts, _LONGEST) for length in tokens.row_lengths().numpy().tolist()
    ]


def _columns(rows: Rows) -> list[str]:
    return [name for name, column in vars(rows).items() if column is not None]


def _serialize(rows: Rows, first: int) -> Iterator[bytes]:
    for place, length in enumerate(token_counts(rows.texts)):
        example = tf.train.Example()
        features = example.features.feature
        features["row"].int64_list.value.append(first + place)
        features["length"].int64_list.value.append(length)
        strings = {"text": rows.texts, "id": rows.ids, "group": rows.groups}
        cells = [(name, column[place]) for name, column in strings.items() if column is not None]
        for name, cell in [*cells, *(("label", label) for label in (rows.labels[place] if rows.labels else ()))]:
            features[name].bytes_list.value.append(cell.encode("utf-8", "surrogatepass"))
        if rows.kept is not None:
            features["kept"].bytes_list.value.append(json.dumps(dict(rows.kept[place])).encode())
        if rows.weights is not None:
            features["weight"].float_list.value.append(rows.weights[place])
        yield example.SerializeToString(deterministic=True)
