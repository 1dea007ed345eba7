import json
import re

import numpy as np
import pytest

from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.errors import TfmodelsError

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")

from tfx.types.standard_artifacts import Examples

from tfmodels.orchestration import drift, examples, held_out
from tfmodels.orchestration.embedding_scores import choose_measure


def test_a_corpus_survives_the_examples_artifact_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_FILE_ROWS", 2)
    texts = ["déjà vu 💳", "", "a\x00b\n", "half \ud83d", "last"]
    labels = [("a", "b"), (), ("007",), ("é",), ("a",)]
    ids, groups, kept = ["x", "", "z", "1", "2"], ["g", "g", "", "h", "h"], [{"città": text} for text in texts]
    train = Rows(texts, labels, ids, groups, weights=[1, 0, 0.5, 2, 1], kept=kept)
    queries = Queries(["query"], [{"x": 2.0}])
    parts = train, Rows(), Rows(["test"], [("a",)]), ["more"], ["other"]
    corpus = Corpus("odd", *parts, queries, multi_label=True, columns={"text": ["body"], "width": 3})
    artifact = Examples()
    artifact.uri = str(tmp_path)
    examples.write_corpus(corpus, artifact)
    assert examples.read_corpus(artifact.uri) == corpus
    assert json.loads(artifact.split_names) == ["train", "test", "unlabeled"]


def test_rows_are_kept_from_the_gate_by_their_text_or_their_group(tmp_path):
    new, old = str(tmp_path / "new"), str(tmp_path / "old")
    held_out.write_learned(Corpus("new", Rows(["In  Both"], groups=["shared"])), new)
    blessed = Corpus("old", Rows(["x", "y"], groups=["moved", "shared"]), Rows(["tuned on"]), unlabeled=["topics"])
    held_out.write_learned(blessed, old)
    test = Rows(["in both", "tuned on", "topics", "a", "b", "c"], groups=["", "", "", "moved", "shared", ""])
    assert held_out.unlearned(test, new, old).tolist() == [False, False, False, False, True, True]
    assert held_out.unlearned(test, new, None).tolist() == [False, True, True, True, True, True]
    with pytest.raises(TfmodelsError, match="no rows"):
        held_out.unlearned(test.take([0, 1]), new, old)


@pytest.fixture
def compare(tmp_path):
    def profile(name, rows, previous=None):
        corpus = Corpus(name, Rows([text for text, _ in rows], [(label,) for _, label in rows]))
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


class Lookup:
    """Stands in for a model: it embeds a text as its first word's vector, and always finds documents 1, 2 and 3."""

    def __init__(self, vectors):
        self.vectors = vectors

    def run(self, texts, signature=None, outputs=None):
        embeddings = np.array([self.vectors.get(text.split()[0], [0, 0]) for text in texts], float)
        return {"embedding": embeddings, "ids": [["1", "2", "3"]] * len(texts)}


def test_without_labels_an_embedding_is_scored_by_matching_halves():
    corpus = Corpus("plain", Rows(["rain wet", "sun hot", "word", "sun hot"]))
    measure, rows, score = choose_measure(corpus, "unused", None)
    assert (measure, sorted(rows.texts)) == ("half-matching", ["rain wet", "sun hot"])
    assert score(Lookup({"rain": [1, 0], "wet": [1, 0], "sun": [0, 1], "hot": [0, 1]})).tolist() == [1, 1]
    assert score(Lookup({"rain": [1, 0], "wet": [0, 1], "sun": [0, 1], "hot": [1, 0]})).tolist() == [-1, -1]
    assert score(Lookup({})).tolist() == [0, 0]


def test_relevance_judgements_come_before_any_other_measure():
    queries = Queries([f"query {number}" for number in range(12)], [{"2": 1, "9": 1}] * 12)
    measure, rows, score = choose_measure(Corpus("judged", Rows(["a b", "c d"]), queries=queries), "unused", None)
    assert measure == "mean average precision"
    assert 0 < len(rows) < 12  # the others chose the keyword weight
    assert score(Lookup({})).tolist() == [0.25] * len(rows)
