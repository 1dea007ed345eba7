import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.exceptions import NotFittedError

from tfmodels import BitermTopicModel
from tfmodels.layers import TopCNN

TEXTS = ["My card qzxv", "", "<p>my CARD</p>"]


@pytest.fixture(scope="module")
def topics(sample):
    return BitermTopicModel(n_topics=4, max_iter=20).fit(sample[0])


def test_it_gives_ids_and_the_topics_of_equation_1(topics):
    layer = topics.as_layer()
    ids, word_topics, sentence_topics = (output.numpy() for output in layer(TEXTS))
    my, card = ids[0, :2]
    assert ids.tolist() == [[my, card, 1], [0, 0, 0], [my, card, 0]]
    assert 1 < min(my, card) < max(my, card) < layer.vocabulary_size  # a stop word has an id too
    weights = topics.components_[:, topics.vocabulary_.tolist().index("card")] * sentence_topics[0]
    np.testing.assert_allclose(word_topics[0, 1], weights / weights.sum(), atol=1e-6)
    np.testing.assert_allclose(word_topics[0, 2], sentence_topics[0], atol=1e-6)
    assert not word_topics[ids == 0].any()


def test_its_sentence_topics_are_those_of_transform(topics, sample):
    texts = [*TEXTS, " ".join(sample[0][:200])]
    np.testing.assert_allclose(topics.as_layer()(np.array(texts)[:, None])[2], topics.transform(texts), atol=1e-5)


@pytest.mark.parametrize("texts", [[], [""]])
def test_a_batch_with_no_words_keeps_its_shapes(topics, texts):
    rows = len(texts)
    assert [tuple(output.shape) for output in topics.as_layer()(texts)] == [(rows, 1), (rows, 1, 4), (rows, 4)]


def test_wrong_input_is_named(topics):
    with pytest.raises(ValueError, match="must be strings"):
        topics.as_layer()(keras.Input((5,)))
    with pytest.raises(NotFittedError):
        BitermTopicModel().as_layer()


def test_a_model_of_raw_text_learns_and_loads_in_another_process(topics, sample, tmp_path):
    layer, texts = topics.as_layer(), keras.Input((), dtype="string")
    ids, word_topics, sentence_topics = layer(texts)
    vectors = keras.layers.Embedding(layer.vocabulary_size, 16, mask_zero=True)(ids)
    names, labels = np.unique(sample[1], return_inverse=True)
    sentence = TopCNN(filters=8)((vectors, word_topics, sentence_topics))
    network = keras.Model(texts, keras.layers.Dense(len(names), "softmax")(sentence))
    network.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy", metrics=["accuracy"])
    assert network.fit(tf.constant(sample[0]), labels, epochs=4, verbose=0).history["accuracy"][-1] > 0.8
    expected = network(tf.constant(TEXTS)).numpy()
    np.testing.assert_allclose(network(tf.constant(TEXTS[2:])), expected[2:], atol=1e-6)

    network.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    np.testing.assert_allclose(served.serve(tf.constant(TEXTS)), expected, atol=1e-6)
    network.save(tmp_path / "network.keras")
    program = f"""
import keras, numpy, tfmodels.layers
numpy.save("found.npy", keras.saving.load_model("network.keras").predict(numpy.array({TEXTS}, object)))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=1e-6)
