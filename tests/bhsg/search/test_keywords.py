import math
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.bhsg.search.forms import Forms
from tfmodels.bhsg.search.keywords import TITLE_TOKENS, Keywords

TEXTS = ["x y x z , x", "", "y w", "v " * 14 + "y x u", "? !"]


def build(texts):
    return Keywords.empty().updated(np.arange(0), texts, 100)


def test_scores_are_tf_idf_cosines():
    holders = Counter(word for text in TEXTS for word in set(text.split()) if word.isalpha())

    def vector(text):
        counts = Counter(text.split() + 2 * text.split()[:TITLE_TOKENS])
        weights = [counts[w] / (counts[w] + 2) * (1 + math.log(6 / (held + 0.5))) for w, held in holders.items()]
        return np.array(weights) / (np.linalg.norm(weights) or 1)

    keywords, rows, query = build(TEXTS), np.array([*map(vector, TEXTS)]), "x y x , unseen"
    found = keywords.score_query(tf.constant(query.split()), Forms.of(keywords.words))
    np.testing.assert_allclose(found, rows @ vector(query), atol=1e-6)
    np.testing.assert_allclose([keywords.score_row(row) for row in range(5)], rows @ rows.T, atol=1e-6)
    np.testing.assert_allclose((keywords.unit_rows() @ keywords.unit_rows().T).toarray(), rows @ rows.T, atol=1e-6)


def test_an_updated_index_equals_a_fresh_one_and_forgets_what_was_replaced():
    updated = build(TEXTS).updated(np.array([0, 1, 4]), ["q x q", "y"], 100)
    for found, expected in zip(updated, build([*TEXTS[:2], TEXTS[4], "q x q", "y"]), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert b"w" not in updated.words.tolist()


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
    found = {}
    for i, j, likeness in zip(
        *map(np.array, Forms.of(np.array(indexed, object)).find(tf.constant(asked))), strict=True
    ):
        found[i, j] = max(likeness, found.get((i, j), 0))
    assert found == pytest.approx(expected)
