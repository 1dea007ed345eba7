from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from tfmodels import TopicClassifier, load
from tfmodels.classifier.linear import terms
from tfmodels.settings import ClassifierSettings
from tfmodels.text.layout import Layout
from tfmodels.text.vocabulary import index_texts

TEXTS = [
    "card lost lost",
    "my card",
    "refund my money",
    "money back please",
    "reset password",
    "",
    "my password",
    "a b",
]
TRUTH = sparse.csr_array(np.eye(12, dtype=bool)[[0, 0, 1, 1, 2, 3, 2, 4]])
NEW = ["", "card lost lost my card", "back money", "my passwords zz", "lost"]


def fitted(**settings):
    vocabulary, documents = index_texts(TEXTS, max_tokens=99, max_vocabulary=99)
    counted = terms.Terms(documents, vocabulary, TRUTH.shape[1], ClassifierSettings(**settings))
    return vocabulary, counted.fit(np.arange(len(TEXTS)), TRUTH, np.ones(len(TEXTS)))


def served(vocabulary, model, texts):
    module, documents = terms.ServedTerms(model, 1.0), vocabulary.encode(texts, 99)
    layout, ids = Layout.of(tf.constant(documents.lengths, tf.int32)), tf.constant(documents.ids, tf.int64)
    words, new = tf.constant(" ".join(texts).split()), ids == 0
    return module(ids, layout, module.spell(words[new], layout.rows[new], layout.batch))


def reference(vocabulary, model, text):
    """The margins of one text, a term at a time."""
    size, svm, counted = len(vocabulary), model.svm, model.terms
    kernel = np.zeros((len(svm.weights), len(svm.bias)))
    np.put_along_axis(kernel, svm.classes, svm.weights, axis=1)
    ids = [vocabulary.words.index(word) if word in vocabulary.words else 0 for word in text.split()]
    keys, pairs = [before * size + word for before, word in zip([size, *ids], ids, strict=False)], list(counted.pairs)
    counts = Counter([*ids, *(size + pairs.index(key) for key in keys if key in pairs)])
    values = {term: (1 + np.log(count)) * model.scales[term] for term, count in counts.items()}
    total = sum(value * kernel[term] for term, value in values.items())
    for word in (word for word in text.split() if word not in vocabulary.words and len(word) > 2):
        for gram in (f" {word} "[start : start + n] for n in (3, 4, 5) for start in range(len(word) + 3 - n)):
            if gram in counted.ngrams:
                row = kernel[len(model.scales) + counted.ngrams.index(gram)]
                total = total + model.scales[0] / np.sqrt(3 * len(word)) * row
    return total / max(np.linalg.norm(list(values.values())), 1e-9) + svm.bias


@pytest.mark.parametrize("cells", [10**6, 100], ids=["all classes", "some classes"])
@pytest.mark.parametrize("settings", [{}, {"naive_bayes": False}, {"spelling": False}], ids=str)
def test_the_graph_matches_numpy_and_training(cells, settings, monkeypatch):
    monkeypatch.setattr(terms, "_MOST_CELLS", cells)
    vocabulary, model = fitted(**settings)
    assert (model.svm.weights.shape[1] < 12) == (cells == 100)
    expected = [reference(vocabulary, model, text) for text in NEW]
    np.testing.assert_allclose(served(vocabulary, model, NEW), expected, atol=0.02)
    np.testing.assert_allclose(served(vocabulary, model, TEXTS), model.margins(np.arange(len(TEXTS))), atol=0.02)


def test_evidence_is_naive_bayes_lead_of_the_best_class():
    present, truth = np.random.default_rng(0).random((30, 9)) < 0.2, np.eye(4)[np.arange(30) ** 2 % 7 % 4]
    counts = 1 + present.T @ truth
    likelihoods = np.log(counts / counts.sum(axis=0))
    found = terms._evidence(sparse.csr_matrix(present), sparse.csr_array(truth))
    np.testing.assert_allclose(found, likelihoods.max(axis=1) - likelihoods.mean(axis=1), atol=1e-5)


@pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")
def test_it_reads_new_forms_of_words_beyond_the_opening_and_explains_them(tiny, tmp_path):
    stems = {"a": "płatnoś", "b": "zwróceni", "c": "hasłow"}
    rows = [(f"proszę o {stem}{end} {n}", label) for label, stem in stems.items() for end in "aeiu" for n in range(9)]
    model = TopicClassifier(topic_level="none", settings=tiny | {"opening": 2}).fit(*zip(*rows, strict=True))
    loaded, new = load(model.export(tmp_path)), [f"proszę o {stem}ami" for stem in stems.values()]
    assert loaded.predict(new).tolist() == list(stems)
    assert loaded.explain(new)["weights"].argmax(axis=1).tolist() == [2, 2, 2]
    np.testing.assert_allclose(loaded.predict_proba(["", *new])[2:3], loaded.predict_proba(new[1:2]), atol=1e-5)


def test_a_word_that_no_row_has_learns_from_its_neighbour_in_meaning():
    vocabulary, documents = index_texts(["cash", "fee", "money"], max_tokens=9, max_vocabulary=9)
    counted, truth = (
        terms.Terms(documents, vocabulary, 2, ClassifierSettings()),
        sparse.csr_array(np.eye(2, dtype=bool)),
    )
    vectors = np.array([[0, 0], [1, 0], [0, 1], [1, 0]], np.float32)
    (plain,), (informed,) = (
        counted.fit(np.arange(2), truth, np.ones(2), each).margins([2]) for each in (None, vectors)
    )
    assert abs(plain[0] - plain[1]) < 0.1
    assert informed[0] - informed[1] > 0.2
