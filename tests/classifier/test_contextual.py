import json
import os

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import tensorflow as tf
from huggingface_hub import hf_hub_download

from tfmodels import TopicClassifier, load
from tfmodels.errors import TfmodelsError
from tfmodels.settings import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from tfmodels.text import hub
from tfmodels.text.cache import Cache
from tfmodels.text.encoder import EncodedTexts, SentenceEncoder, choose_encoder, embed_texts
from tfmodels.text.tokenizer import Tokenizer


@pytest.mark.slow
def test_the_encoder_matches_onnx_runtime(monkeypatch):
    monkeypatch.setattr("tfmodels.text.encoder._PIECES_AT_ONCE", 16)  # so that there are two groups, one of them padded
    texts = ["Café 💳", "", "the unaffable card was lost again, I fear", "a b c"]
    in_pieces = ["cafe [UNK]", "the una+##ffa+##ble card was lost again , i fear", "a b c"]
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    pieces, expected = hub.read_vocabulary(DEFAULT_VECTORS)[0], []
    for text in in_pieces:
        words = [word.split("+") for word in text.split()]
        ids = np.array([[pieces.index(piece) for word in (["[CLS]"], *words, ["[SEP]"]) for piece in word]])
        states = session.run(None, {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids})[0]
        expected += [part.mean(axis=0) for part in np.split(states[0, 1:-1], np.cumsum(list(map(len, words)))[:-1])]
    found, truncated = SentenceEncoder(DEFAULT_VECTORS).states(Tokenizer(99).split(tf.constant(texts))[0])
    errors = np.linalg.norm(found - np.array(expected), axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < 0.06  # what rounding the weights to eight bits leaves
    assert not truncated.numpy().any()


@pytest.fixture
def encoder(tmp_path):
    """A folder with MiniLM's first block, 24 positions, and tensors named as in older checkpoints."""
    weights = {
        name: value for name, value in hub.read_weights(DEFAULT_VECTORS).items() if "layer.0." in name or "emb" in name
    }
    renamed = {"bert." + name.replace("LayerNorm.weight", "LayerNorm.gamma"): value for name, value in weights.items()}
    safetensors.numpy.save_file(renamed, tmp_path / "model.safetensors")
    config = hub.read_config(DEFAULT_VECTORS) | {"num_hidden_layers": 1, "max_position_embeddings": 24}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "vocab.txt").write_text("\n".join(hub.read_vocabulary(DEFAULT_VECTORS)[0]), encoding="utf-8")
    return tmp_path


def test_the_accurate_preset_trains_and_exports(encoder, sample):
    settings = {"filters": 8, "topic_sweeps": 5, "learning_rate": 0.01}
    model = TopicClassifier(preset="accurate", vectors=str(encoder), epochs=3, settings=settings).fit(*sample)
    assert model.metrics_["validation"]["accuracy"] > 0.6
    served = load(model.export(encoder / "model"))
    details = served.predict_details(["", "I lost my card", "card " * 23])
    assert (details["label"][1], details["abstain"][0]) == ("lost_card", True)
    assert details["truncated"].tolist() == [False, False, True]
    np.testing.assert_allclose(details["probabilities"][1:2], served.predict_proba(["I lost my card"]), atol=1e-5)
    assert served.explain(["I lost my card"])["weights"][0, :4].argmax() in (1, 3)


def test_other_architectures_are_refused(encoder):
    (encoder / "config.json").write_text('{"model_type": "distilbert"}')
    with pytest.raises(TfmodelsError, match=r"plain BERT.*distilbert"):
        SentenceEncoder(str(encoder))


def test_folds_share_one_encoding(encoder, sample, tmp_path):
    model, texts, reading = SentenceEncoder(str(encoder)), [*sample[0][:9], ""], Tokenizer(99, True)
    encoded = EncodedTexts(model, reading, Cache(str(tmp_path)), by_token=True)
    encoded.states(texts[:4])
    first = np.concatenate(encoded.states(texts))
    np.testing.assert_allclose(first, model.states(reading.split(tf.constant(texts))[0])[0], atol=0.01)
    model.states = None
    again = EncodedTexts(model, reading, Cache(str(tmp_path)), by_token=True).states(texts[::-1])
    np.testing.assert_array_equal(np.concatenate(again[::-1]), first)


def test_runs_share_the_users_cache_which_holds_no_words(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first = embed_texts(["Marmalade", "", "my card"], Tokenizer(99), str(encoder))
    assert b"armalade" not in (tmp_path / "cache/tfmodels/embeddings/cache.sqlite").read_bytes()
    monkeypatch.setattr("tfmodels.text.encoder.Bert", lambda *_: pytest.fail("It loads the encoder again."))
    np.testing.assert_array_equal(embed_texts(["my  card", "marmalade"], Tokenizer(9), str(encoder)), first[[2, 0]])
    os.utime(encoder / "model.safetensors", (0, 0))
    with pytest.raises(pytest.fail.Exception):
        embed_texts(["my card"], Tokenizer(99), str(encoder))


@pytest.mark.parametrize(
    ("config", "pool", "prompt"),
    [
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, np.mean, "passage"),
        ({"pooling_mode_cls_token": True}, lambda states, axis: states[0], "query"),
        ({"pooling_mode": "max"}, np.max, "query"),
    ],
)
def test_an_encoder_is_pooled_and_prompted_as_its_own_files_say(config, pool, prompt, encoder):
    (encoder / "1_Pooling").mkdir()
    (encoder / "1_Pooling/config.json").write_text(json.dumps(config))
    (encoder / "README.md").write_text('Begin each text with "query: " or "passage: ".')
    model, texts = SentenceEncoder(str(encoder)), ["card", "", "where is my card"]
    found = model.sentences(Tokenizer(99).split(tf.constant(texts))[0], passages=prompt == "passage").numpy()
    pieces = hub.read_vocabulary(str(encoder))[0]
    for row in (0, 2):
        ids = np.array([[pieces.index(piece) for piece in f"[CLS] {prompt} : {texts[row]} [SEP]".split()]])
        expected = pool(model.module.bert(ids, ids >= 0).numpy()[0], axis=0)
        np.testing.assert_allclose(found[row], expected / np.linalg.norm(expected), atol=1e-5)
    assert not found[1].any()


ENGLISH = ["I was charged twice for order 8f3k2j, please refund me", "kubectl throws NullPointerException on startup"]
GERMAN = "Ich habe gestern meine Karte verloren und möchte sie sperren lassen"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (ENGLISH, DEFAULT_VECTORS),
        (["", "12"], DEFAULT_VECTORS),
        ([ENGLISH[0]] * 19 + [GERMAN], DEFAULT_VECTORS),
        ([ENGLISH[0]] * 8 + [GERMAN, "我的银行卡丢了，请帮我冻结账户"], MULTILINGUAL_VECTORS),
    ],
)
def test_the_encoder_follows_the_languages(texts, expected):
    assert choose_encoder(texts) == expected
