import math
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.retrieval.forms import Forms
from tfmodels.retrieval.keywords import NO_ROWS
from tfmodels.retrieval.terms import TITLE_TOKENS, Terms
from tfmodels.text.tokenizer import Tokenizer, to_strings

TEXTS = ["x y x z , x", "", "y w", "v " * 14 + "y x u", "? !", *(f"x y k{row}" for row in range(40))]
TOKENIZER = Tokenizer(100)


def build(texts):
    return NO_ROWS.updated(np.arange(0), texts, TOKENIZER)


def score(keywords, query):
    return keywords.score_query(TOKENIZER(to_strings([query])).words, Forms.of(keywords.words))


def test_scores_are_tf_idf_cosines():
    holders = Counter(word for text in TEXTS for word in set(text.split()) if word.isalnum())

    def vector(text):
        counts, title = Counter(text.split()), text.split()[:TITLE_TOKENS]
        bonus = 0.17 * math.sqrt(len(counts) / 12)
        weights = np.array([counts[word] / (counts[word] + 2) + bonus * (word in title) for word in holders])
        weights *= 1 + np.log((len(TEXTS) + 1) / (np.array([*holders.values()]) + 1))
        return weights / (np.linalg.norm(weights) or 1)

    keywords, rows, query = build(TEXTS), np.array([*map(vector, TEXTS)]), "x y x , unseen"
    np.testing.assert_allclose(score(keywords, query)[0], rows @ vector(query), atol=2e-3)  # weights are bytes
    products = (keywords.unit_rows() @ keywords.unit_rows().T).toarray()
    np.testing.assert_allclose(products, rows @ rows.T, atol=2e-3)
    np.testing.assert_allclose([keywords.score_row(row) for row in range(5)], products[:5], atol=1e-6)


def test_an_updated_index_equals_a_fresh_one_and_forgets_what_was_replaced():
    updated = build(TEXTS).updated(np.array([0, 1, 4]), ["q x q", "y"], TOKENIZER)
    for found, expected in zip(updated, build([*TEXTS[:2], TEXTS[4], "q x q", "y"]), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert b"w" not in updated.words.tolist()


def test_marks_join_words_and_numbers_within_one_text():
    tokens = TOKENIZER(to_strings(["- Wi-Fi at 10.2.17, max_size. Next --", "x", "-"]))
    terms = Terms.of(tokens.words, tokens.layout)
    joined = tf.gather(terms.words, terms.columns[terms.counts == 0]).numpy()
    assert joined.tolist() == [b"wifi", b"10.2", b"2.17", b"maxsize"]


@pytest.mark.parametrize(
    ("query", "tiers"),
    [("red coupon", [2, 1, 0, 0]), ("coupon", [2, 1, 2, 0]), ("red order 88213", [0, 0, 0, 2]), ("red zzz", [0] * 4)],
)
def test_a_short_query_puts_rows_in_tiers(query, tiers):
    keywords = build(["red coupon", "red coupons, red couponed", "coupon coupons", "parcel 88213"])
    assert score(keywords, query)[1].numpy().tolist() == tiers


WORDS = st.lists(st.text("ab", min_size=2, max_size=9), min_size=1, max_size=12, unique=True)


@given(WORDS, WORDS)
def test_the_gram_index_finds_what_comparing_every_pair_does(indexed, asked):
    expected = {}
    for i, word in enumerate(asked):
        for j, other in enumerate(indexed):
            lengths = len(word), len(other)
            shared = max(n for n in range(min(lengths) + 1) if word[:n] == other[:n])
            begins_alike = word == other or (shared >= max(3, min(4, *lengths)))
            if len(word) >= 4 and word in other:
                expected[i, j] = 0.7 * len(word) / len(other)
            elif begins_alike and max(lengths) - shared <= min(3, shared):
                expected[i, j] = 0.7 * shared**2 / math.prod(lengths)
    words, found = np.array(indexed, object), {}
    is_new = np.arange(len(words)) % 3 == 1
    earlier = Forms.of(np.array(["abba", *words[~is_new]], object))
    forms = earlier.updated(np.arange(len(earlier.word_starts) - 1) > 0, words, is_new)
    for i, j, likeness in zip(*map(np.array, forms.find(tf.constant(asked))), strict=True):
        found[i, j] = max(likeness, found.get((i, j), 0))
    assert found == pytest.approx(expected)
