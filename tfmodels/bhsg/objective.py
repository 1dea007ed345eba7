"""The objective of Eqs. 3 to 7 on one batch, and its gradients written out as a few matrix products."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.dataset import SPAN_NEGATIVES, Batch, span_length
from tfmodels.bhsg.kernels import span_gradients
from tfmodels.settings import BHSGSettings

_TINY = 1e-6


class Vectors(NamedTuple):
    """The paper's d, w and c: whole tables, a batch's rows of them, or the gradients of those rows."""

    documents: tf.Tensor
    words: tf.Tensor
    contexts: tf.Tensor


def document_pairs(positives: tf.Tensor, noise: tf.Tensor, negatives: int) -> tf.Tensor:
    """Returns the `[documents, columns]` weight of each pair in Eq. 3, whether it is positive or negative.

    A document's negatives are all the columns that it lacks, in proportion to `noise`: the equation's expectation
    is taken exactly rather than sampled.
    """
    outside = tf.where(positives > 0, 0.0, noise)
    wanted = negatives * tf.reduce_sum(positives, 1, keepdims=True)
    return positives + outside * tf.math.divide_no_nan(wanted, tf.reduce_sum(outside, 1, keepdims=True))


def topic_correlations(squares: tf.Tensor, scores: tf.Tensor, weighting: str) -> tf.Tensor:
    """Returns the numerators of Eq. 6, given the sums of d's and w's squared lengths, and their dot products."""
    if weighting == "similarity":
        return tf.sigmoid(scores) + _TINY
    return tf.maximum(squares - 2 * scores, _TINY)


def squared_lengths(vectors: tf.Tensor) -> tf.Tensor:
    """Returns each row's squared length."""
    return tf.reduce_sum(tf.square(vectors), 1)


def losses(batch: Batch, vectors: Vectors, settings: BHSGSettings) -> tf.Tensor:
    """Returns `[3, 2]`: the sums -L1, -L2 and E, each beside the weight of the terms that it adds up."""
    scores = tf.matmul(vectors.documents, vectors.words, transpose_b=True)
    pairs = document_pairs(batch.positives, batch.noise, settings.negatives)
    _, _, span_scores = _span_scores(batch, vectors)
    span_positives, span_pairs = _span_pairs(batch, settings)
    shares, topics = _topics(batch, vectors, scores, settings)
    # With t at its optimum, Eq. 5 is the weighted words' squared lengths less n times that of t.
    spread = tf.reduce_sum(batch.counts * tf.square(shares) * squared_lengths(vectors.words))
    spread -= tf.reduce_sum(tf.reduce_sum(batch.counts, 1) * squared_lengths(topics))
    return tf.convert_to_tensor(
        [
            [_logistic_loss(scores, batch.positives, pairs), tf.reduce_sum(batch.positives)],
            [_logistic_loss(span_scores, span_positives, span_pairs), tf.reduce_sum(span_positives)],
            [spread, tf.reduce_sum(batch.counts)],
        ]
    )


def gradients(batch: Batch, vectors: Vectors, settings: BHSGSettings, joint: tf.Tensor, *, on_cpu: bool) -> Vectors:
    """Returns the gradients of -L1 - window_weight L2 + weight decay, plus topic_weight E if `joint` is true.

    E is differentiated with its weights f held constant. `on_cpu` leaves L2 to a compiled kernel.
    """
    scores = tf.matmul(vectors.documents, vectors.words, transpose_b=True)
    errors = document_pairs(batch.positives, batch.noise, settings.negatives) * tf.sigmoid(scores) - batch.positives
    document_decay = settings.weight_decay * tf.reduce_sum(batch.positives, 1, keepdims=True)
    word_decay = settings.weight_decay * tf.reduce_sum(batch.positives, 0)

    def with_topics() -> tuple[tf.Tensor, tf.Tensor]:
        shares, topics = _topics(batch, vectors, scores, settings)
        pulls = (2 * settings.topic_weight) * batch.counts * shares
        sources = tf.concat([vectors.documents, -topics], 0)
        return tf.matmul(tf.concat([errors, pulls], 0), sources, transpose_a=True), tf.reduce_sum(pulls * shares, 0)

    def without_topics() -> tuple[tf.Tensor, tf.Tensor]:
        return tf.matmul(errors, vectors.documents, transpose_a=True), tf.zeros_like(word_decay)

    from_documents, topic_decay = tf.cond(joint, with_topics, without_topics)
    from_spans, contexts = _span_gradients(batch, vectors, settings, on_cpu)
    return Vectors(
        documents=tf.matmul(errors, vectors.words) + document_decay * vectors.documents,
        words=tf.add_n([from_documents, from_spans, (word_decay + topic_decay)[:, None] * vectors.words]),
        contexts=contexts,
    )


def _logistic_loss(scores: tf.Tensor, positives: tf.Tensor, pairs: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(pairs * tf.nn.softplus(scores) - positives * scores)


def _topics(batch: Batch, vectors: Vectors, scores: tf.Tensor, settings: BHSGSettings) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns f of Eq. 6, and the t that minimises Eq. 5: the mean of a document's weighted words."""
    squares = squared_lengths(vectors.documents)[:, None] + squared_lengths(vectors.words)
    correlations = topic_correlations(squares, scores, settings.topic_weighting)
    shares = tf.stop_gradient(correlations / tf.reduce_sum(batch.counts * correlations, 1, keepdims=True))
    return shares, tf.matmul(batch.counts * shares, vectors.words) / tf.reduce_sum(batch.counts, 1, keepdims=True)


def _span_inputs(batch: Batch) -> tf.Tensor:
    return tf.concat([batch.spans, batch.span_negatives], 1)


def _span_scores(batch: Batch, vectors: Vectors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns each span's c, its w followed by its negatives', and their `[spans, contexts, inputs]` products."""
    contexts, inputs = tf.gather(vectors.contexts, batch.spans), tf.gather(vectors.words, _span_inputs(batch))
    return contexts, inputs, tf.matmul(contexts, inputs, transpose_b=True)


def _span_pairs(batch: Batch, settings: BHSGSettings, scale: float = 1.0) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the weights in Eq. 4 of the positive pairs and of all pairs, laid out like the scores."""
    places = np.arange(span_length(settings.window))
    distances = np.abs(places[:, None] - places)
    # word2vec draws each window's width at random; this is how often a pair would be inside it.
    band = np.where(distances, np.maximum(settings.window + 1 - distances, 0) / settings.window, 0).astype(np.float32)
    together = tf.equal(batch.owners[:, :, None], tf.where(batch.owners < 0, -2, batch.owners)[:, None, :])
    positives = tf.cast(together, tf.float32) * (scale * band)
    negatives = tf.reduce_sum(positives, 2, keepdims=True) * (settings.negatives / SPAN_NEGATIVES)
    negatives = tf.tile(negatives, [1, 1, SPAN_NEGATIVES])
    return tf.concat([positives, tf.zeros_like(negatives)], 2), tf.concat([positives, negatives], 2)


def _span_gradients(
    batch: Batch, vectors: Vectors, settings: BHSGSettings, on_cpu: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    positives, pairs = _span_pairs(batch, settings, settings.window_weight / settings.window_share)
    if on_cpu:
        arrays = [vectors.words, vectors.contexts, _span_inputs(batch), batch.spans, positives, pairs]
        words, contexts = tf.numpy_function(span_gradients, arrays, [tf.float32] * 2, stateful=False)
        return tf.ensure_shape(words, vectors.words.shape), tf.ensure_shape(contexts, vectors.contexts.shape)
    contexts, inputs, scores = _span_scores(batch, vectors)
    errors = pairs * tf.sigmoid(scores) - positives
    return (
        sum_rows(tf.matmul(errors, contexts, transpose_a=True), _span_inputs(batch), tf.size(batch.words)),
        sum_rows(tf.matmul(errors, inputs), batch.spans, tf.size(batch.context_words)),
    )


def sum_rows(rows: tf.Tensor, targets: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Adds up the vectors that share a target, as `unsorted_segment_sum` does at under half the speed."""
    targets = tf.reshape(targets, [-1])
    order = tf.argsort(targets, stable=True)
    flat = tf.reshape(rows, [-1, tf.shape(rows)[-1]])
    return tf.sparse.segment_sum(flat, order, tf.gather(targets, order), num_segments=count)
