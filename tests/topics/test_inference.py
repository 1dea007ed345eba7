import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.text.documents import Documents
from tfmodels.text.layout import Layout
from tfmodels.topics.inference import TopicInference
from tfmodels.topics.model import TopicModel

RANDOM = np.random.default_rng(0)
PHI = (RANDOM.dirichlet(np.full(12, 0.2), 5).T + 1e-8).astype(np.float32) * (np.arange(12) > 1)[:, None]
MODEL = TopicModel(RANDOM.dirichlet(np.ones(5)).astype(np.float32), PHI, window=4)


@given(st.lists(st.lists(st.integers(0, 11), max_size=9), min_size=1, max_size=5))
def test_the_graph_matches_numba(texts):
    documents = Documents.from_lengths([word for text in texts for word in text], [len(text) for text in texts])
    inference = TopicInference(MODEL.theta, MODEL.phi, MODEL.window)
    ids, layout = tf.constant(documents.ids), Layout.of(tf.constant(documents.lengths, tf.int32))
    sentences = inference.sentence_topics(ids, layout)
    np.testing.assert_allclose(sentences, MODEL.transform(documents), atol=1e-5)

    words = np.where(MODEL.known[:, None], PHI, 1)[documents.ids] * np.repeat(sentences, documents.lengths, axis=0)
    expected = words / words.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(inference.topics(ids, layout)[0], expected, atol=1e-5)
