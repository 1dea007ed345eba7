import pickle

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tfmodels import BitermTopicModel, load


def test_fifty_texts_fit_export_and_load(sample, tmp_path):
    model = BitermTopicModel(n_topics=5, max_iter=20).fit(sample[0][:50])
    texts = ["", "   ", "qzxv", "card", "card qzxv"]
    topics = model.transform(texts)
    np.testing.assert_allclose(topics.sum(axis=1), np.ones(5), rtol=1e-5)
    np.testing.assert_allclose(topics[3], topics[4])
    np.testing.assert_allclose(model.components_.sum(axis=1), np.ones(5), rtol=1e-4)
    assert model.components_.shape == (5, len(model.vocabulary_))
    for copy in (load(model.export(tmp_path)), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(texts), topics)
        assert (copy.n_topics, copy.max_iter, copy.top_words_) == (5, 20, model.top_words_)


def test_topics_separate_two_subjects_in_a_pipeline():
    random = np.random.default_rng(0)
    texts = [" ".join(f"{'ab'[row % 2]}{end}x" for end in random.choice(list("cdfghjklpq"), 5)) for row in range(80)]
    pipeline = make_pipeline(BitermTopicModel(n_topics=2, max_iter=30), LogisticRegression()).fit(
        texts, np.arange(80) % 2
    )
    assert pipeline.predict(["acx adx", "bfx"]).tolist() == [0, 1]
    assert sorted({word[0] for word in words}.pop() for words in pipeline[0].top_words_) == ["a", "b"]
    assert pipeline[0].coherence_.min() > 0
