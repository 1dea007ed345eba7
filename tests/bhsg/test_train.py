"""A user's file through `train`, and the exported model through every way of asking it."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfmodels import evaluate, search, train
from tfmodels.bhsg import train as training
from tfmodels.bhsg.evaluation import evaluate_bhsg, hold_out
from tfmodels.bhsg.inputs.records import read_records
from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import BHSGSettings
from tfmodels.text.vector_files import read_vectors
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import make_strategy


@pytest.fixture(scope="module")
def rows(sample):
    """Every text ends in a word of its own, which shows whether it was learned from."""
    texts = [f"{text} code{row}" for row, text in enumerate(sample[0])]
    texts[1] = ""
    return Rows(texts, [(label,) for label in sample[1]], [f"T-{row}" for row in range(len(texts))])


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bhsg")
    with open(folder / "data.csv", "w", newline="", encoding="utf-8") as file:
        cells = zip(rows.ids, rows.texts, (names[0] for names in rows.labels), strict=True)
        csv.writer(file).writerows([("ticket", "text", "label"), *cells])
    flags = ["--model", "bhsg", "--data", str(folder / "data.csv"), "--id-column", "ticket", "--set=dimensions=100"]
    flags += ["--epochs", "15", "--run-dir", str(folder / "run"), "--export-dir", str(folder / "model")]
    assert train.main(flags) == 0
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return ServedModel(folder / "model")


def test_training_and_evaluate_report_the_same_scores(folder, capsys):
    scores = json.loads((folder / "run/metrics.json").read_text())["test"]
    assert min(scores["accuracy"], scores["logistic_accuracy"]) > 0.5
    assert evaluate.main([str(folder / "model"), "--data", str(folder / "data.csv"), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == scores


def test_test_rows_are_not_learned_from_but_can_be_found(rows, folder, model, tmp_path):
    corpus = Corpus("data", rows)
    held_out = hold_out(corpus, validation_fraction=0.1, test_fraction=0.1).test
    pairs = [(text.split()[-1], name) for text, name in zip(held_out.texts, held_out.ids, strict=True) if text]
    codes, ids = map(list, zip(*pairs, strict=True))
    assert not set(codes) & set(read_records(str(folder / "run/records")).vocabulary.words)
    found = model.run(codes, "search_hybrid")["ids"]
    assert (found[:, 0].tolist(), set(found[:, 1])) == (ids, {""})

    training.prepare(corpus, BHSGSettings(transductive=True), RunFolder(str(tmp_path)))
    assert set(codes) <= set(read_records(str(tmp_path / "records")).vocabulary.words)


@pytest.mark.parametrize("signature", ["search", "search_hybrid"])
def test_an_indexed_text_finds_itself_first(rows, model, signature):
    found = model.run(rows.texts, signature)
    assert found["ids"].shape == (len(rows), 100)
    assert found["ids"][:, 0].tolist() == [
        name if text else "" for name, text in zip(rows.ids, rows.texts, strict=True)
    ]
    assert "T-1" not in found["ids"]
    assert (np.diff(found["scores"]) <= 0).all()


def test_search_scores_are_cosines(rows, model):
    cosines = model.run(rows.texts)["embedding"] @ model.run(["lost card"])["embedding"][0]
    found = model.run(["lost card"], "search")
    np.testing.assert_allclose(found["scores"][0, :20], np.sort(cosines)[::-1][:20], atol=1e-5)


def test_odd_texts_keep_their_rows(model):
    texts = ["", "   ", "qzxv wvut", "refund", "refund qzxv", b"card caf\xc3 \x00", "the " * 20_000 + "refund"]
    outputs = model.run(texts)
    assert outputs["known_words"].tolist() == [0, 0, 0, 1, 1, 1, 16_384]
    assert outputs["truncated"].tolist() == [False] * 6 + [True]
    np.testing.assert_allclose(np.linalg.norm(outputs["embedding"], axis=1), [0, 0, 0, 1, 1, 1, 1], atol=1e-5)
    for signature in ("search", "search_hybrid"):
        found = model.run(texts[:3], signature)
        assert set(found["ids"].ravel()) == {""}
        assert not found["scores"].any()
        assert model.run([], signature)["ids"].shape == (0, 100)


def test_an_embedding_depends_on_its_text_alone(rows, folder, model):
    alone = model.run([rows.texts[40]])["embedding"][0]
    np.testing.assert_array_equal(ServedModel(folder / "model").run([rows.texts[40]])["embedding"][0], alone)
    np.testing.assert_allclose(model.run(rows.texts)["embedding"][40], alone, atol=1e-5)


def test_the_run_holds_word_vectors_curves_and_the_projector(folder):
    words, vectors = read_vectors(folder / "run/vectors.txt", (), 10_000)
    assert "card" in words
    assert vectors.shape == (len(words), 100)
    events = EventAccumulator(str(folder / "run/tensorboard"), {"tensors": 0}).Reload()
    assert {"objective/L1", "objective/L2", "objective/E", "words_per_second"} <= set(events.Tags()["tensors"])
    for name in ("objective/L1", "objective/L2"):
        curve = [tf.make_ndarray(event.tensor_proto) for event in events.Tensors(name)]
        assert curve[0] < curve[-1] < 0
    assert (folder / "run/tensorboard/projector_config.pbtxt").read_text().count("tensor_name") == 2


def test_the_search_command(rows, folder, capsys):
    model = str(folder / "model")
    assert search.main([model, rows.texts[7], "qzxv", "--top", "3", "--hybrid", "--format", "jsonl"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["ids"][0], len(first["scores"]), second["ids"]) == ("T-7", 3, [])
    assert search.main([model, rows.texts[7], "qzxv\x1b[2J"]) == 0
    table = capsys.readouterr().out
    assert "   1   1.000  T-7" in table
    assert "No results" in table
    assert "\x1b" not in table
    assert search.main([model, "card", "--top", "101"]) == 2
    assert "from 1 to 100" in capsys.readouterr().err


def test_data_that_can_score_nothing_is_refused(rows, model):
    for labels in (None, [("one",)] * len(rows), [(name,) for name in rows.ids]):
        with pytest.raises(TfmodelsError, match="cannot score an embedding"):
            evaluate_bhsg(model, Corpus("data", replace(rows, labels=labels)))


def test_judgements_are_scored_and_texts_can_be_kept_out_of_the_logs(rows, tmp_path):
    queries = Queries([f"code{row}" for row in range(2, 62)], [{f"T-{row}": 1} for row in range(2, 62)])
    corpus = Corpus("data", replace(rows, labels=None), queries=queries)
    settings = BHSGSettings(dimensions=4, epochs=2, show_texts=False)
    metrics = training.train(corpus, settings, RunFolder("ram://bhsg"), make_strategy(), tmp_path)
    assert metrics["test"]["hybrid_map"] == 1 > metrics["test"]["map"]
    assert metrics["test"] == evaluate_bhsg(ServedModel(tmp_path), corpus)
    for name in tf.io.gfile.listdir("ram://bhsg/tensorboard"):
        assert b"card" not in tf.io.read_file(f"ram://bhsg/tensorboard/{name}").numpy()
