"""ExampleGen: a corpus as tf.Examples of raw text, and the way back."""

import dataclasses
import json
import math
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from tfmodels.data.corpus import Corpus, Part, Queries, Rows
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.orchestration import plan
from tfmodels.runs.kinds import KINDS
from tfmodels.settings import ClassifierSettings
from tfmodels.system.sequences import mapped, on_disk
from tfmodels.system.storage import read_json, write_json
from tfmodels.text.tokenizer import Tokenizer

_DESCRIPTION = "corpus.json"
_FILE_ROWS = 50_000
_LONGEST = 4096
_OBJECTS = ("kept", "features", "other_labels")


@component
def ExampleGen(  # noqa: N802
    examples: OutputArtifact[Examples],
    data: Parameter[str],
    kind: Parameter[str] = "classifier",
    fingerprint: Parameter[str] = "",
    test_fraction: Parameter[float] = ClassifierSettings.test_fraction,
    validation_fraction: Parameter[float] = ClassifierSettings.validation_fraction,
    min_validation_rows: Parameter[int] = ClassifierSettings.min_validation_rows,
    teacher: Parameter[str] = "",
) -> None:
    """Reads, splits and audits data as `train` does. The last four arguments are a classifier's settings.

    Args:
        examples: The splits train, validation, test, unlabeled and unused, of which only those with rows exist. An
            example has `row` (its place in the split), `text`, `length` (in tokens), `label`, `id`, `group`,
            `weight`, any `date` (in seconds since 1970), and as JSON objects `kept`, `features` and `other_labels`.
        data: The DATA and FILES flags, as a JSON object.
        kind: "classifier", or "bhsg" to keep the rows as loaded, since that model searches them all.
        fingerprint: It begins with a hash of the rows. TFX runs the step again whenever it changes.
        test_fraction: The share to split off, where the data has no test rows.
        validation_fraction: The same for validation rows.
        min_validation_rows: There is no validation split that would have fewer rows.
        teacher: A model whose training rows must not be test rows.
    """
    corpus = plan.load(plan.make_source(flags := json.loads(data)), kind)
    if fingerprint and not fingerprint.startswith(corpus.fingerprint):
        raise TfmodelsError(f"The rows of {corpus.name} changed as the pipeline started. Run it again.")
    if KINDS[kind].labels == "required":
        settings = ClassifierSettings(
            validation_fraction=validation_fraction, min_validation_rows=min_validation_rows, teacher=teacher or None
        )
        corpus = KINDS[kind].training.split(corpus, settings, test_fraction=test_fraction)
        plan.require_test_rows(corpus)
    write_corpus(corpus, flags, examples)


def write_corpus(corpus: Corpus, flags: Mapping[str, Any], examples: Examples) -> None:
    """Fills an artifact with a corpus, and the flags by which it was read."""
    parts = [part for part in Part if part in corpus.parts]
    for part in parts:
        numbers = corpus.numbers(part).tolist()
        for start in range(0, len(numbers), _FILE_ROWS):
            with split_writer(examples, part.name.lower(), start // _FILE_ROWS) as writer:
                for record in _serialize(corpus.rows.take(numbers[start : start + _FILE_ROWS]), start):
                    writer.write(record)
    examples.split_names = json.dumps([part.name.lower() for part in parts])
    description = {
        "name": corpus.name,
        "data": flags,
        "multi_label": corpus.multi_label,
        "columns": dict(corpus.columns),
        "other_targets": dict(corpus.other_targets),
        "learned_later": corpus.learned_later,
        "out_of_scope": list(corpus.out_of_scope),
        "queries": corpus.queries and dataclasses.asdict(corpus.queries),
        "parts": "".join(map(str, corpus.parts)),  # a digit for each row, which puts the splits together again
    }
    write_json(os.path.join(examples.uri, _DESCRIPTION), migrations.stamp("examples") | description)


def read_corpus(uri: str) -> tuple[Corpus, Source]:
    """Returns the corpus that `write_corpus` put in the artifact at `uri`, and where it came from."""
    found = migrations.upgrade("examples", read_json(os.path.join(uri, _DESCRIPTION)), uri)
    parts = np.array(list(map(int, found["parts"])))
    files = [path for part in np.unique(parts) for path in sorted(tf.io.gfile.glob(file_pattern(uri, Part(part))))]
    batches = tf.data.TFRecordDataset(files, "GZIP").batch(4096).as_numpy_iterator()
    rows = parse_rows(record for batch in batches for record in batch)[1].take(
        np.argsort(np.argsort(parts, kind="stable"))
    )
    queries = found["queries"] and Queries(**found["queries"])
    described = {name: found[name] for name in ("out_of_scope", "multi_label", "columns", "other_targets")}
    described["learned_later"] = tuple(map(Part, found["learned_later"]))
    return Corpus(found["name"], rows, parts, queries=queries, **described), plan.make_source(found["data"])


def split_writer(examples: Examples, split: str, number: int = 0) -> tf.io.TFRecordWriter:
    """Opens a new file in one split of an artifact."""
    tf.io.gfile.makedirs(folder := os.path.join(examples.uri, f"Split-{split}"))
    return tf.io.TFRecordWriter(os.path.join(folder, f"examples-{number:05d}.gz"), "GZIP")


def file_pattern(uri: str, part: Part) -> str:
    """Returns the pattern of a part's files."""
    return os.path.join(uri, f"Split-{part.name.lower()}", "*")


def parse_rows(records: Iterable[bytes]) -> tuple[Sequence[int], Rows]:
    """Returns each example's place in its split, and their rows, which lie on disk."""
    stored = on_disk(map(parse, records))
    rows: dict[str, Any] = {name: mapped(operator.itemgetter(name), stored) for name in Rows().columns}
    labels: dict[tuple[str, ...], tuple[str, ...]] = {}  # which are read often, and have few values
    rows["labels"] = [labels.setdefault(names, names) for names in rows["labels"]]
    return mapped(operator.itemgetter("row"), stored), Rows(**rows)


def parse(record: bytes) -> dict[str, Any]:
    """Returns an example's "row", and its cell for each column of `Rows`, by that column's name."""
    features = tf.train.Example.FromString(record).features.feature

    def strings(name: str) -> tuple[str, ...]:
        return tuple(value.decode("utf-8", "surrogatepass") for value in features[name].bytes_list.value)

    objects = {name: json.loads("".join(strings(name)) or "{}") for name in _OBJECTS}
    return {
        **objects,
        "other_labels": {target: tuple(names) for target, names in objects["other_labels"].items()},
        "dates": float(next(iter(features["date"].int64_list.value), math.nan)),
        "row": features["row"].int64_list.value[0],
        "texts": "".join(strings("text")),
        "labels": strings("label"),
        "ids": "".join(strings("id")),
        "groups": "".join(strings("group")),
        "weights": next(iter(features["weight"].float_list.value), 1.0),
    }


def token_counts(texts: Sequence[str]) -> list[int]:
    """Returns each text's length in tokens."""
    chunks = Tokenizer(_LONGEST).split_in_chunks(texts)
    return [int(length) for tokens, _ in chunks for length in tokens.row_lengths().numpy()]


def _serialize(rows: Rows, first: int) -> Iterator[bytes]:
    for place, length in enumerate(token_counts(rows.texts)):
        example = tf.train.Example()
        features = example.features.feature
        features["row"].int64_list.value.append(first + place)
        features["length"].int64_list.value.append(length)
        features["weight"].float_list.value.append(rows.weights[place])
        cells = [("text", rows.texts[place]), ("id", rows.ids[place]), ("group", rows.groups[place])]
        cells += [(name, json.dumps(dict(getattr(rows, name)[place]))) for name in _OBJECTS]
        cells += [("label", label) for label in rows.labels[place]]
        if not math.isnan(rows.dates[place]):
            features["date"].int64_list.value.append(int(rows.dates[place]))
        for name, cell in cells:
            features[name].bytes_list.value.append(cell.encode("utf-8", "surrogatepass"))
        yield example.SerializeToString(deterministic=True)
