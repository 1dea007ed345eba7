"""What a network starts from: its vectors, and the weights of its classes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.btm.parameters import TopicModel
from tfmodels.classifier.vectors.topics import initial_topic_embeddings
from tfmodels.classifier.vectors.words import initial_word_vectors
from tfmodels.data.corpus import Rows
from tfmodels.data.splits import shuffled
from tfmodels.errors import TfmodelsError
from tfmodels.settings import ClassifierSettings
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.topics.records import Prepared


@dataclass(frozen=True)
class Start:
    """What a network starts from, and what it is asked.

    Attributes:
        word_vectors: `[words, width]`.
        learned_words: The ids of the words whose vectors change.
        topic_model: None if no topics are used.
        topic_embeddings: `[topics, width]`.
        class_weights: `[classes]`. They are scaled so that the rows' weights, with sample weights, average one.
        multi_label: Whether each class is a question of its own.
    """

    word_vectors: np.ndarray
    learned_words: np.ndarray
    topic_model: TopicModel | None
    topic_embeddings: np.ndarray
    class_weights: np.ndarray
    multi_label: bool

    def row_weights(self, truth: Any, sample_weights: Any) -> tf.Tensor:
        """Returns `[rows]`: the sample weight times the largest weight among a row's classes, or else the smallest."""
        return sample_weights * tf.maximum(tf.reduce_max(truth * self.class_weights, axis=1), self.class_weights.min())


def make_start(
    prepared: Prepared, pretrained: PretrainedVectors | None, settings: ClassifierSettings, *, taught: bool
) -> Start:
    """Returns the starting vectors and the class weights."""
    corpus, preprocessor = prepared.corpus, prepared.preprocessor
    vocabulary, model = preprocessor.vocabulary, preprocessor.topic_model
    documents = prepared.documents.take(shuffled(corpus.train, settings.seed)).first(settings.opening)
    sizes = (len(corpus.train), len(corpus.validation), len(corpus.unlabeled))
    trained_on = np.repeat([True, settings.refit, taught], sizes)
    seen = (
        np.bincount(
            prepared.documents.take(np.flatnonzero(trained_on)).first(settings.opening).ids, minlength=len(vocabulary)
        )
        > 0
    )
    vectors, learned = initial_word_vectors(vocabulary, pretrained, seen, settings)
    topic_embeddings = initial_topic_embeddings(model, vectors, documents, settings) if model else vectors[:0]
    return Start(vectors, learned, model, topic_embeddings, class_weights(prepared, settings), corpus.multi_label)


def class_weights(prepared: Prepared, settings: ClassifierSettings) -> np.ndarray:
    """Returns a weight for each class, such that the rows' weights average one."""
    rows, preprocessor = prepared.corpus.train, prepared.preprocessor
    weights, labels = sample_weights(rows), rows.labels or ()
    if not weights.any():
        raise TfmodelsError("Every training row has a weight of zero.")
    by_class = dict.fromkeys(preprocessor.labels, 1.0)
    if settings.class_weight == "balanced":
        sizes = Counter(name for names in labels for name in names)
        by_class = {name: 1 / sizes[name] for name in preprocessor.labels}
    least = min(by_class.values())
    mean = np.mean(weights * [max((by_class[name] for name in names), default=least) for names in labels])
    return (np.array(list(by_class.values())) / mean).astype(np.float32)


def sample_weights(rows: Rows) -> np.ndarray:
    """Returns each row's own weight."""
    return np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
