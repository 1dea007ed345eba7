import json
import re

import numpy as np
import pytest

from tfmodels.data.corpus import Corpus, Part, Queries, Rows
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.data.splits import split
from tfmodels.settings import ClassifierSettings
from tfmodels.topics.dataset import prepare
from tfmodels.training.run_folder import RunFolder

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")

from apache_beam.options.pipeline_options import PipelineOptions
from tfx.types.standard_artifacts import Examples
from tfx.utils.import_utils import import_class_by_path

from tfmodels.orchestration import drift, examples, records


def test_a_corpus_survives_the_examples_artifact_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_FILE_ROWS", 2)
    texts = ["déjà vu 💳", "", "a\x00b\n", "half \ud83d", "last"]
    labels = [("a", "b"), (), ("007",), ("é",), ("a",)]
    ids, groups, kept = ["x", "", "z", "1", "2"], ["g", "g", "", "h", "h"], [{"città": text} for text in texts]
    rows = Rows(texts, labels, ids, groups, weights=[1, 0, 0.5, 2, 1], kept=kept)
    queries = Queries(["query"], [{"x": 2.0}])
    parts = np.array([Part.TEST, Part.UNUSED, Part.TRAIN, Part.UNLABELED, Part.TRAIN, Part.TRAIN])
    corpus = Corpus("odd", rows.take([0, 1, 2, 3, 4, 0]), parts, ["other"], queries, True, {"text": ["body"]})
    artifact = Examples()
    artifact.uri = str(tmp_path)
    examples.write_corpus(corpus, {"data": "odd.csv", "text_columns": ["body"]}, artifact)
    read, source = examples.read_corpus(artifact.uri)
    assert read.parts.tolist() == parts.tolist()
    np.testing.assert_equal(*({name: list(cells) for name, cells in c.rows.columns.items()} for c in (read, corpus)))
    for name in ("name", "out_of_scope", "queries", "multi_label", "columns"):
        assert getattr(read, name) == getattr(corpus, name)
    assert (source.data, source.files.text_columns) == ("odd.csv", ("body",))
    assert json.loads(artifact.split_names) == ["train", "test", "unlabeled", "unused"]


def test_several_beam_workers_write_the_very_records_that_train_does(dated_tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_FILE_ROWS", 60)
    monkeypatch.setattr(records, "_ROWS_AT_ONCE", 25)
    dated_tickets.assign(Team=dated_tickets.Team.where(dated_tickets.index % 9 > 0)).to_csv(tmp_path / "desk.csv")
    options = FileOptions(text_columns=("text",), label_column="Team", feature_columns=("Amount",), date_column="none")
    whole = load_corpus(Source(data=str(tmp_path / "desk.csv"), files=options))
    corpus, artifact = split(whole, validation_fraction=0.2, test_fraction=0.2), Examples()
    artifact.uri, settings = str(tmp_path / "examples"), ClassifierSettings(topics=4, topic_sweeps=5, opening=5)
    examples.write_corpus(corpus, {}, artifact)
    workers = PipelineOptions(
        ["--runner=FnApiRunner", "--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    )
    records.write_records(artifact.uri, settings, str(tmp_path / "beam"), workers)
    prepare(corpus, settings, RunFolder(str(tmp_path)))

    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix in (".tfrecord", ".txt")}

    assert sum(map(bool, contents(tmp_path / "beam").values())) == 33
    assert contents(tmp_path / "beam") == contents(tmp_path / "records")


@pytest.mark.parametrize(
    "name",
    [
        "classifier_scores.ClassifierScorer_Executor",
        "drift.DriftCheck_Executor",
        "embedding_scores.EmbeddingScorer_Executor",
        "examples.ExampleGen_Executor",
        "pushing.ServerCheck_Executor",
        "pushing._PushExecutor",
        "records.TopicGen_Executor",
        "records.VocabularyGen_Executor",
    ],
)
def test_the_executors_that_compiled_specs_name_can_be_loaded(name):
    assert import_class_by_path(f"tfmodels.orchestration.{name}").Do


@pytest.fixture
def compare(tmp_path):
    def profile(name, rows, previous=None):
        corpus = Corpus.of(name, Rows([text for text, _ in rows], [(label,) for _, label in rows]))
        drift.write_profile(corpus, str(tmp_path / name), previous and str(tmp_path / previous))
        return json.loads((tmp_path / name / drift.PROFILE_FILE).read_text())["drift"]

    return lambda before, after: profile("before", before) or profile("after", after, "before")


@pytest.mark.parametrize("count", [3, 25, 400])
def test_more_data_of_the_same_kind_is_no_drift(workshop, compare, count):
    rows = workshop.rows(400)
    report = compare(rows, rows + workshop.rows(count, seed=count))
    assert report["findings"] == []
    assert report["new_rows"] > 0


def test_a_few_rows_on_one_subject_are_noticed_in_a_large_file(workshop, compare):
    rows = workshop.rows(2000)
    report = compare(rows, rows + workshop.rows(60, ["billing"], seed=1))
    assert {name for name, measure in report["measures"].items() if measure["drifted"]} == {"labels", "topics"}
    assert re.fullmatch(r"Labels: 'billing' went from 3\d% to 100%\.", report["findings"][0])


def test_a_class_that_was_removed_is_noticed(workshop, compare):
    rows = workshop.rows(300)
    report = compare(rows, [row for row in rows if row[1] != "login"])
    assert report["findings"][0] == "Labels that are gone: 'login'."
