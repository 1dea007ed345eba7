import numpy as np
import pytest
import tensorflow as tf

from tfmodels import BHSG
from tfmodels.bhsg import train
from tfmodels.bhsg.evaluation import measure, row_scores
from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.retrieval import ranker
from tfmodels.retrieval.judgements import query_scores, split_queries
from tfmodels.settings import BHSGSettings
from tfmodels.text import hub
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import make_strategy


def test_the_ranking_that_is_tuned_on_judgements_is_the_one_that_is_served(sample, tmp_path, monkeypatch):
    texts = sample[0]
    queries = Queries([" ".join(text.split()[-3:]) for text in texts[:90]], [{str(row): 1} for row in range(90)])
    corpus, validation, tried = Corpus.of("data", Rows(texts), queries=queries), split_queries(queries)[0], []
    monkeypatch.setattr(ranker, "query_scores", lambda found, _: tried.append(found) or query_scores(found, validation))
    settings = BHSGSettings(dimensions=8, epochs=2, show_texts=False)
    metrics = train.train(corpus, settings, RunFolder("ram://bhsg"), make_strategy(), tmp_path).metrics

    model, best = ServedModel(tmp_path), np.argmax([query_scores(found, validation)["map"].mean() for found in tried])
    assert metrics["training"]["keyword_weight"] == pytest.approx(0.1 * (best + 1))
    assert model.run(validation.texts, "search")["ids"][:, :20].tolist() == tried[best][:, :20].tolist()
    assert metrics["test"]["hybrid_map"] > 0.7 > metrics["test"]["map"]
    assert metrics["test"] == measure(model, corpus)
    name, _, (precisions,) = row_scores(corpus, [model])
    assert (name, precisions.mean()) == ("mean average precision", metrics["test"]["hybrid_map"])
    for name in tf.io.gfile.listdir("ram://bhsg/tensorboard"):  # as `show_texts` is off
        assert b"card" not in tf.io.read_file(f"ram://bhsg/tensorboard/{name}").numpy()


def test_keywords_lead_where_only_rare_words_tell_texts_apart():
    random = np.random.default_rng(0)
    texts = [" ".join(f"k{row} w{a} w{b} w{c}" for a, b, c in random.integers(30, size=(12, 3))) for row in range(400)]
    texts = [text.replace(f"k{row} ", "", 5) + f" k{row}" for row, text in enumerate(texts)]
    chosen = BHSG(n_components=4, epochs=1).fit(texts).metrics_["training"]["keyword_weight"]
    assert chosen > 0.6  # the default


def test_the_accurate_preset_finds_paraphrases_and_adds_rows_without_the_hub(monkeypatch):
    texts = ["my payment card has been stolen", "the parcel has not arrived", "how do i change my password"]
    embedder = BHSG(n_components=8, epochs=2, settings={"preset": "accurate"}).fit(texts)
    monkeypatch.delattr(hub, "read_weights")
    with pytest.warns(UserWarning, match="Training again"):
        embedder.add(["the app crashes when it starts"])
    queries = [
        "a thief took my visa",
        "delivery is late",
        "reset login credentials",
        "software fails on launch",
        "the?",
    ]
    for hybrid in (False, True):
        assert embedder.search(queries, top=1, hybrid=hybrid)["ids"][:, 0].tolist() == ["0", "1", "2", "3", ""]
    assert embedder.transform(texts).shape == (3, 8)
    assert embedder.search(texts)["scores"][:, 0] == pytest.approx(1, abs=1e-3)


def test_a_missing_encoder_is_named_before_training(tmp_path):
    with pytest.raises(TfmodelsError, match=tmp_path.name):
        BHSG(settings={"encoder": str(tmp_path)}).fit(["lost card"])
