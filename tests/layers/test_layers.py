import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from tfmodels.layers import TopCNN, TopLSTM

LENGTHS = np.array([3, 0, 6, 1, 6, 2])
MASK = np.arange(6) < LENGTHS[:, None]
RANDOM = np.random.default_rng(0)
INPUTS = tuple(
    values.astype(np.float32)
    for values in (RANDOM.normal(size=(6, 6, 5)), RANDOM.dirichlet(np.ones(3), (6, 6)), RANDOM.dirichlet(np.ones(3), 6))
)
LAYERS = {
    "cnn": functools.partial(TopCNN, filter_widths=(2, 1, 4), filters=3),
    "lstm": functools.partial(TopLSTM, units=4),
    "pooled lstm": functools.partial(TopLSTM, units=4, pooling="max"),
}
every_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


def convolve(layer, words, kernel):
    taps = iter(np.split(kernel, sum(layer.filter_widths), axis=1))
    features = []
    for width, bias in zip(layer.filter_widths, layer.bias.numpy().reshape(-1, layer.filters), strict=True):
        filters = np.concatenate([next(taps) for _ in range(width)])
        padded = np.pad(words, [(0, max(width - len(words), 0)), (0, 0)])
        maps = [padded[start : start + width].ravel() @ filters + bias for start in range(len(padded) - width + 1)]
        features.append(np.maximum(maps, 0).max(axis=0) * bool(len(words)))
    return np.concatenate(features)


def recur(layer, words, kernel):
    state = memory = np.zeros(layer.units)
    states = []
    for word in words:
        i, f, g, o = np.split(word @ kernel + state @ layer.recurrent_kernel.numpy() + layer.bias.numpy(), 4)
        memory = expit(f) * memory + expit(i) * np.tanh(g)
        state = expit(o) * np.tanh(memory)
        states.append(state)
    return np.max(states, axis=0) if states and layer.pooling == "max" else state


def reference(layer):
    """Eqs. 2 to 11, a text at a time."""
    for vectors, word_topics, sentence_topics, length in zip(*INPUTS, LENGTHS, strict=True):
        words, kernel = vectors[:length], layer.word_kernel.numpy()
        if layer.topic_level in ("word", "both"):
            words = np.hstack([words, word_topics[:length] @ layer.topic_embeddings.numpy()])
            kernel = np.vstack([kernel, layer.topic_kernel.numpy()])
        result = (convolve if isinstance(layer, TopCNN) else recur)(layer, words, kernel)
        if layer.topic_level in ("sentence", "both"):
            result = np.concatenate([result, sentence_topics @ layer.topic_embeddings.numpy()])
        yield result


def built(make, **options):
    layer = make(**options)
    layer.build([values.shape for values in INPUTS])
    random = np.random.default_rng(1)
    layer.set_weights([random.normal(0, 0.5, weight.shape) for weight in layer.weights])
    return layer


@every_layer
@pytest.mark.parametrize("level", ["none", "word", "sentence", "both"])
def test_matches_numpy(make, level):
    layer = built(make, topic_level=level, topic_width=2)
    result = layer(INPUTS, mask=MASK)
    np.testing.assert_allclose(result, list(reference(layer)), atol=1e-5)
    assert result.shape == layer.compute_output_shape([values.shape for values in INPUTS])


@every_layer
def test_gradients_match_finite_differences(make):
    layer = built(make)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(tf.function(lambda: layer(INPUTS, mask=MASK))())
    for weight, gradient in zip(layer.weights, tape.gradient(total, layer.weights), strict=True):
        start, direction = weight.numpy(), np.random.default_rng(2).normal(size=weight.shape).astype(np.float32)
        ends = []
        for step in (2e-4, -2e-4, 0):
            weight.assign(start + step * direction)
            ends.append(np.sum(list(reference(layer))))
        slope = np.sum(tf.convert_to_tensor(gradient) * direction)
        assert slope == pytest.approx((ends[0] - ends[1]) / 4e-4, abs=0.05), weight.name


@every_layer
def test_padding_is_never_read(make):
    layer = built(make)
    poisoned = (np.where(MASK[..., None], INPUTS[0], np.nan), *INPUTS[1:])
    np.testing.assert_array_equal(layer(poisoned, mask=MASK), layer(INPUTS, mask=MASK))
    np.testing.assert_allclose(layer(INPUTS, mask=MASK & False)[1], layer(INPUTS, mask=MASK)[1], atol=1e-6)


@pytest.mark.slow
@every_layer
def test_learns_in_a_users_model_and_survives_saving(make, tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((None,), dtype="int32"), keras.Input((None, 3)), keras.Input((3,))]
    sentence = make(topic_initializer="he_normal")(
        (keras.layers.Embedding(9, 5, mask_zero=True)(inputs[0]), *inputs[1:])
    )
    model = keras.Model(inputs, keras.layers.Dense(2)(sentence))
    model.compile(keras.optimizers.Adam(0.05), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    data = [RANDOM.integers(1, 9, (6, 6)) * MASK, *INPUTS[1:]]
    losses = model.fit([np.tile(part.T, 20).T for part in data], np.tile([0, 1], 60), batch_size=6, epochs=2, verbose=0)
    assert losses.history["loss"][-1] < 0.3

    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(data), model(data))
    first_alone = [data[0][:1, :3], data[1][:1, :3], data[2][:1]]
    np.testing.assert_allclose(model(first_alone), model(data)[:1], atol=1e-5)


@every_layer
def test_errors_show_what_was_received(make):
    with pytest.raises(ValueError, match="'ensemble'"):
        make(topic_level="ensemble")
    with pytest.raises(ValueError, match=r"Received: shapes \(6, 6, 5\)"):
        make()(INPUTS[0])


def test_filters_are_limited_over_all_their_taps():
    layer = built(LAYERS["cnn"])

    def norms():
        squares = (np.vstack([layer.word_kernel.numpy(), layer.topic_kernel.numpy()]) ** 2).sum(axis=0).reshape(7, 3)
        return np.sqrt([squares[:2].sum(axis=0), squares[2], squares[3:].sum(axis=0)])

    before = norms()
    layer.limit_norms(2.0)
    assert before.min() < 2 < before.max()
    np.testing.assert_allclose(norms(), np.minimum(before, 2), rtol=1e-5)


def test_a_long_text_does_not_saturate_a_new_lstm():
    vectors = np.random.default_rng(0).normal(0.1, 0.2, (4, 50, 64)).astype(np.float32)
    layer = TopLSTM(units=32, topic_level="none", kernel_initializer=keras.initializers.GlorotUniform(0))
    states = layer((vectors, np.ones((4, 50, 2), np.float32), np.ones((4, 2), np.float32)))
    assert np.abs(states).mean() < 0.15
