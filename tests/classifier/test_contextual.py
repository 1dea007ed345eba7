import json

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import tensorflow as tf
from huggingface_hub import hf_hub_download

from tfmodels import TopicClassifier, load
from tfmodels.classifier.inputs.states import EncodedTexts
from tfmodels.errors import TfmodelsError
from tfmodels.layers import contextual
from tfmodels.settings import DEFAULT_VECTORS, ClassifierSettings
from tfmodels.text import hub
from tfmodels.text.tokenizer import split_words


def test_the_encoder_matches_onnx_runtime(monkeypatch):
    monkeypatch.setattr(contextual, "_PIECES_AT_ONCE", 16)  # so that there are two groups, one of them padded
    texts = ["Café 💳", "", "the unaffable card was lost again, I fear", "a b c"]
    in_pieces = ["cafe [UNK]", "the una+##ffa+##ble card was lost again , i fear", "a b c"]
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    pieces, expected = hub.read_pieces(DEFAULT_VECTORS), []
    for text in in_pieces:
        words = [word.split("+") for word in text.split()]
        ids = np.array([[pieces.index(piece) for word in (["[CLS]"], *words, ["[SEP]"]) for piece in word]])
        states = session.run(None, {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids})[0]
        expected += [part.mean(axis=0) for part in np.split(states[0, 1:-1], np.cumsum(list(map(len, words)))[:-1])]
    found, truncated = contextual.ContextualVectors(DEFAULT_VECTORS).states(split_words(tf.constant(texts), 99)[0])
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
    (tmp_path / "vocab.txt").write_text("\n".join(hub.read_pieces(DEFAULT_VECTORS)), encoding="utf-8")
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
        contextual.ContextualVectors(str(encoder))


def test_folds_share_one_encoding(encoder, sample, tmp_path):
    vectors, texts = contextual.ContextualVectors(str(encoder)), [*sample[0][:9], ""]
    encoded = EncodedTexts(vectors, ClassifierSettings(), tmp_path)
    encoded.add(texts[:4])
    encoded.add(texts)
    first = encoded.read(texts)
    np.testing.assert_allclose(
        np.concatenate(first), vectors.states(split_words(tf.constant(texts), 99)[0])[0], atol=0.01
    )
    vectors.states = None
    encoded = EncodedTexts(vectors, ClassifierSettings(), tmp_path)
    encoded.add(texts)
    again = encoded.read(texts[::-1])
    np.testing.assert_array_equal(np.concatenate(again[::-1]), np.concatenate(first))
