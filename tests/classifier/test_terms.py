from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from tfmodels import TopicClassifier, load
from tfmodels.classifier import terms
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.linear import LinearPart
from tfmodels.classifier.served_terms import ServedTerms
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.settings import MULTILINGUAL_VECTORS, ClassifierSettings
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import load_pretrained
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.topics.dataset import fit_preprocessor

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


def fit(texts, truth, vectors=None, by_letters=False, **settings):
    """Fits the SVM to as many of the texts as have flags, as if every word could be exported."""
    settings = ClassifierSettings(topic_level="none", **settings)
    labels = [tuple(map(str, range(truth.shape[1])))] * len(texts)
    prepared = fit_preprocessor(Corpus.of("rows", Rows(texts, labels)), settings)
    vocabulary, rows = prepared.preprocessor.vocabulary, truth.shape[0]
    fitter = terms.TermFitter(prepared, [], np.ones(len(vocabulary), bool), vectors, settings, by_letters)
    return vocabulary, fitter.fit(np.arange(rows), truth, np.ones(rows))


def served(vocabulary, model, texts):
    module, documents = ServedTerms(model, np.ones_like(model.svm.bias), 99), vocabulary.encode(texts, Tokenizer(99))
    layout, ids = Layout.of(tf.constant(documents.lengths, tf.int32)), tf.constant(documents.ids, tf.int64)
    return module(ids, layout, tf.constant(" ".join(texts).split())) + module.bias


def reference(vocabulary, model, text):
    """The margins of one text, a term at a time."""
    size, svm, counted = len(vocabulary), model.svm, model.fitter
    kernel = np.zeros((len(svm.weights), len(svm.bias)))
    np.put_along_axis(kernel, svm.classes, svm.weights, axis=1)
    ids = [vocabulary.words.index(word) if word in vocabulary.words else 0 for word in text.split()]
    counts, pairs, ends = Counter(ids), counted.terms.pairs.tolist(), [-1]
    for word in ids:
        ends = [word, *(size + pairs.index([end, word]) for end in ends if [end, word] in pairs)]
        counts.update(ends[1:])
    values = {term: (1 + np.log(count)) * model.scales[term] for term, count in counts.items()}
    total = sum(value * kernel[term] for term, value in values.items())
    shortest = 2 if counted.by_letters else 3
    for word in (word for word in text.split() if word not in vocabulary.words and len(word) >= shortest):
        for gram in (f" {word} "[start : start + n] for n in range(shortest, 6) for start in range(len(word) + 3 - n)):
            if gram in counted.ngrams:
                row = kernel[len(model.scales) + counted.ngrams.index(gram)]
                total = total + model.scales[0] * (0.25 if counted.by_letters else 1 / np.sqrt(3 * len(word))) * row
    return total / max(np.linalg.norm(list(values.values())), 1e-9) + svm.bias


@pytest.mark.parametrize("cells", [10**6, 100], ids=["all classes", "some classes"])
@pytest.mark.parametrize("settings", [{}, {"naive_bayes": False}, {"spelling": False}, {"by_letters": True}], ids=str)
def test_the_graph_matches_numpy_and_training(cells, settings, monkeypatch):
    monkeypatch.setattr(terms, "_MOST_CELLS", cells)
    vocabulary, model = fit(TEXTS, TRUTH, **settings)
    assert (model.svm.weights.shape[1] < 12) == (cells == 100)
    expected = [reference(vocabulary, model, text) for text in NEW]
    np.testing.assert_allclose(served(vocabulary, model, NEW), expected, atol=0.02)
    np.testing.assert_allclose(served(vocabulary, model, TEXTS), model.margins(np.arange(len(TEXTS))), atol=0.02)


def test_in_a_script_without_spaces_runs_of_up_to_four_characters_count():
    texts = ["上 海 南 站 路", "上 海 南 站 路 a b c", "海 南 上 海 站 路", "海 南 上 海 a b c", "站 路 南 站"]
    vocabulary, model = fit(texts, TRUTH[:5], by_letters=True)
    names = list(vocabulary.words)
    for first, second in model.fitter.terms.pairs:
        names.append(("^" if first < 0 else names[first]) + names[second])
    assert {"上海南站", "海南站路", "^海南上", "ab", "bc"} < set(names)
    assert not {"上海南站路", "abc", "海站", "路南站"} & set(names)
    new = ["海 南 上 海 南 站 路", "", "南 站", "路 a b", " ".join(["路"] * 99)]
    expected = [reference(vocabulary, model, text) for text in new]
    np.testing.assert_allclose(served(vocabulary, model, new), expected, atol=0.02)
    np.testing.assert_allclose(served(vocabulary, model, texts), model.margins(np.arange(5)), atol=0.02)


def test_where_letters_lead_a_word_counts_alike_whether_it_is_known_or_new():
    vocabulary, model = fit([*TEXTS, "passwords"], TRUTH, by_letters=True, naive_bayes=False)
    module, place = ServedTerms(model, np.ones(12), 99), vocabulary.words.index("passwords")
    ids, layout = tf.constant([0], tf.int64), Layout.of(tf.constant([1]))
    as_new = model.scales[0] * (module(ids, layout, tf.constant(["passwords"])) - module(ids, layout))[0]
    np.testing.assert_allclose(as_new, model.scales[place] * model.svm.weights[place], atol=0.02)
    assert np.argmax(as_new) == 2


def test_in_other_languages_the_pieces_tell_words_that_no_row_has():
    words = {"a": "足球 篮球 网球 Fußball Tennis Sport", "b": "银行 贷款 利息 Bank Kredit Zinsen"}
    texts, labels = zip(*((word, (label,)) for label in words for word in words[label].split()), strict=True)
    new, settings = ["运动员", "Mannschaft", "金融", "Hypotheken"], ClassifierSettings(topic_level="none")
    prepared = fit_preprocessor(Corpus.of("rows", Rows(texts, labels), Rows(new, [("a",)] * 4)), settings)
    vocabulary, heads = prepared.preprocessor.vocabulary, Heads.of(prepared.corpus, prepared.preprocessor)
    pretrained, public = load_pretrained(MULTILINGUAL_VECTORS, vocabulary, 384), np.ones(len(vocabulary), bool)
    linear = LinearPart(prepared, heads, np.ones(16), public, pretrained, settings, foreign=True)
    model, tokens = linear.fit(np.arange(12))["pieces"], Tokenizer(9)(tf.constant(new))
    found = model.serve(pretrained.sums(tokens.words, tokens.layout)).numpy()
    assert found.argmax(axis=1).tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(found, model.margins(np.arange(12, 16)), atol=1e-5)


@pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")
def test_it_reads_new_forms_of_words_beyond_the_opening_and_explains_them(tiny, tmp_path):
    stems = {"a": "płatnoś", "b": "zwróceni", "c": "hasłow"}
    ends = [f"{end} {mark}" for end in "aeiu" for mark in "bcdfghjkl"]
    rows = [(f"proszę o {stem}{end}", label) for label, stem in stems.items() for end in ends]
    model = TopicClassifier(topic_level="none", settings=tiny | {"opening": 2}).fit(*zip(*rows, strict=True))
    loaded, new = load(model.export(tmp_path)), [f"proszę o {stem}ami" for stem in stems.values()]
    assert loaded.predict(new).tolist() == list(stems)
    assert loaded.explain(new)["weights"].argmax(axis=1).tolist() == [2, 2, 2]
    np.testing.assert_allclose(loaded.predict_proba(["", *new])[2:3], loaded.predict_proba(new[1:2]), atol=1e-5)


def test_a_word_that_no_row_has_learns_from_its_neighbour_in_meaning():
    truth, vectors = sparse.csr_array(np.eye(2, dtype=bool)), np.array([[0, 0], [1, 0], [0, 1], [1, 0]], np.float32)
    (plain,), (informed,) = (
        fit(["cash", "fee", "money"], truth, each)[1].margins(np.array([2])) for each in (None, vectors)
    )
    assert abs(plain[0] - plain[1]) < 0.1
    assert informed[0] - informed[1] > 0.2


def test_imitation_is_a_weighted_ridge_regression():
    random = np.random.default_rng(0)
    counts, meanings = random.random((9, 20)) * (random.random((9, 20)) < 0.3), random.normal(size=(9, 4))
    margins, penalties = random.normal(size=(9, 3)), random.uniform(0.3, 1, 9)
    kernel, bias = terms.imitate(sparse.csr_matrix(counts), meanings, margins, penalties)
    features = np.hstack([counts, meanings, np.ones((9, 1))])
    weighted = features.T / penalties
    expected = np.linalg.solve(weighted @ features + np.eye(25), weighted @ (margins - margins.mean(axis=0)))
    np.testing.assert_allclose(np.vstack([kernel, bias - margins.mean(axis=0)]), expected, atol=1e-9)


def test_a_term_that_no_labelled_row_has_is_learned_from_the_teacher():
    truth = sparse.csr_array(np.eye(2, dtype=bool))
    vocabulary, plain = fit(["cash", "fee", "money"], truth, spelling=False)
    taught = vocabulary.encode(["money"], Tokenizer(9)), np.array([[1, -1], [-1, 1], [1, -1]], np.float32)
    informed = plain.fitter.fit(np.arange(2), truth, np.ones(2), taught=taught)
    assert abs(np.diff(plain.margins(np.array([2])))) < 0.1
    assert np.diff(informed.margins(np.array([2]))) < -1
