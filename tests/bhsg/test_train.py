"""A user's file through `train`, and the scores and embeddings of its export."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfmodels.bhsg.dataset import read_records
from tfmodels.bhsg.evaluation import classifier_scores, hold_out, row_scores
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.retrieval.judgements import cut_passages
from tfmodels.text.vector_files import read_vectors


@pytest.fixture(scope="module")
def corpus(tickets):
    ids, texts, _, _, labels = zip(*tickets, strict=True)
    return Corpus.of("tickets", Rows(texts, [(label,) if label else () for label in labels], ids))


@pytest.fixture(scope="module")
def scores(desk):
    return json.loads((desk / "run/metrics.json").read_text())["test"]


@pytest.fixture
def learned_words(tfmodels):
    """Returns the words of the records that some flags give, always in the same run folder."""

    def preprocess(*flags):
        tfmodels("preprocess", "--model", "bhsg", "--run-dir", "run", *flags)
        return set(read_records("run/records").vocabulary.words)

    return preprocess


def test_training_and_evaluate_report_the_same_scores(desk, scores, tfmodels):
    assert min(scores["accuracy"], scores["logistic_accuracy"]) > 0.5
    assert (
        json.loads(tfmodels("evaluate", desk / "model", "--data", desk / "tickets.csv", "--format", "json")) == scores
    )


def test_test_rows_are_not_learned_from_but_can_be_found(corpus, desk, searcher, learned_words):
    held_out = hold_out(corpus, 0.1, 0.1).test
    codes = {text.split()[-1]: name for text, name in zip(held_out.texts, held_out.ids, strict=True) if text}
    assert not codes.keys() & set(read_records(str(desk / "run/records")).vocabulary.words)
    found = searcher.run(list(codes), "search")["ids"]
    assert (found[:, 0].tolist(), set(found[:, 1])) == (list(codes.values()), {""})
    flags = "--data", desk / "tickets.csv", "--text-column", "body", "--set=transductive=true"
    assert codes.keys() <= learned_words(*flags)


@pytest.mark.parametrize("labelled", [True, False])
def test_unlabelled_rows_of_a_test_group_are_not_learned_from(labelled, learned_words):
    files = {
        "data.csv": ["card lost,ann,card", "fee charged,bob,fee", "blank apple,eve,", "blank pear,ann,"],
        "test.csv": ["card stolen,eve,card"],
        "extra.csv": ["extra plum,eve,", "extra fig,bob,"],
    }
    for name, rows in files.items():
        lines = ["text,customer,label", *rows]
        Path(name).write_text("\n".join(line if labelled else line.rpartition(",")[0] for line in lines))
    flags = ["--data", "data.csv", "--test", "test.csv", "--unlabeled", "extra.csv", "--group-column", "customer"]
    words = learned_words(*flags, "--text-column", "text")
    assert words & {"stolen", "apple", "pear", "plum", "fig"} == {"pear", "fig", *([] if labelled else ["apple"])}


def test_passages_are_kept_from_learning_only_while_they_are_needed_for_tuning(learned_words):
    texts = [" ".join(f"w{row}x{place}" for place in range(30)) for row in range(400)]
    Path("data.txt").write_text("\n".join(texts))
    every = {"", *" ".join(texts).split()}
    passages = {word for passage, _ in cut_passages(texts).values() for word in passage.split()}
    assert len(passages) == 50 * 10
    for flags, missing in (([], passages), (["--set=keyword_weight=0.5"], set()), ([], passages)):
        assert every - learned_words("--data", "data.txt", *flags) == missing


def test_models_are_compared_on_test_rows_that_none_learned_from(corpus, searcher, scores):
    name, rows, (first, second) = row_scores(corpus, [searcher, searcher])
    assert (name, len(rows), first.mean(), second.mean()) == ("accuracy", scores["rows"], *[scores["accuracy"]] * 2)
    parts = hold_out(corpus, 0.1, 0.1)
    swapped = Corpus.of("", parts.train, test=Corpus.of("", parts.validation, parts.test).rows)
    assert row_scores(swapped, [searcher])[1].ids == parts.test.ids


def test_without_labels_models_are_compared_by_matching_halves(corpus, searcher):
    name, rows, (matched,) = row_scores(Corpus.of("", replace(corpus.rows, labels=())), [searcher])
    assert (name, len(rows)) == ("half-matching", len(matched))
    assert 0.3 < matched.mean() < matched.max() == 1
    with pytest.raises(TfmodelsError, match="two texts of at least two words"):
        row_scores(Corpus.of("", Rows(["card", "lost card"])), [searcher])


def test_macro_f1_is_over_the_classes_that_test_rows_have():
    train, test = (Rows(list(names), [(name,) for name in names]) for names in ("abc", "aab"))
    scores = classifier_scores(np.eye(3)[[0, 1, 2, 0, 2, 1]], Corpus.of("", train, test=test))
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 1) / 2)


def test_odd_texts_keep_their_rows(searcher):
    texts = ["", "   ", "qzxv wvut", "refund", "refund qzxv", b"card caf\xc3 \x00", "the " * 20_000 + "refund"]
    outputs = searcher.run(texts)
    assert outputs["known_words"].tolist() == [0, 0, 0, 1, 1, 1, 16_384]
    assert outputs["truncated"].tolist() == [False] * 6 + [True]
    np.testing.assert_allclose(np.linalg.norm(outputs["embedding"], axis=1), [0, 0, 0, 1, 1, 1, 1], atol=1e-5)


def test_an_embedding_depends_on_its_text_alone(corpus, searcher):
    alone = searcher.run([corpus.rows.texts[40]])["embedding"][0]
    np.testing.assert_array_equal(ServedModel(searcher.folder).run([corpus.rows.texts[40]])["embedding"][0], alone)
    np.testing.assert_allclose(searcher.run(corpus.rows.texts)["embedding"][40], alone, atol=1e-5)


def test_the_run_holds_word_vectors_curves_and_the_projector(desk):
    words, vectors = read_vectors(desk / "run/vectors.txt", (), 10_000)
    assert "card" in words
    assert vectors.shape == (len(words), 100)
    events = EventAccumulator(str(desk / "run/tensorboard"), {"tensors": 0}).Reload()
    assert {"objective/L1", "objective/L2", "objective/E", "words_per_second"} <= set(events.Tags()["tensors"])
    for name in ("objective/L1", "objective/L2"):
        curve = [tf.make_ndarray(event.tensor_proto) for event in events.Tensors(name)]
        assert curve[0] < curve[-1] < 0
    assert (desk / "run/tensorboard/projector_config.pbtxt").read_text().count("tensor_name") == 2


@pytest.mark.parametrize("label", ["", "one", "name{row}"])
def test_data_that_can_score_nothing_is_refused(desk, label, tfmodels):
    rows = (f"T-{row},my card is lost,{label.format(row=row)}" for row in range(30))
    Path("data.csv").write_text("\n".join(["ticket,body,label", *rows]))
    assert "cannot score an embedding" in tfmodels("evaluate", desk / "model", "--data", "data.csv", status=2)
