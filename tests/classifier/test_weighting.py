import numpy as np
from scipy import sparse

from tfmodels.classifier import weighting

RANDOM = np.random.default_rng(0)
PRESENT, TRUTH = RANDOM.random((30, 9)) < 0.2, np.eye(4)[np.arange(30) ** 2 % 7 % 4]
TALLY = weighting.Tally(30, PRESENT.sum(axis=0), sparse.csr_matrix(PRESENT.T @ TRUTH))
SPELLINGS = 0.25 * (RANDOM.random((7, 12)) < 0.3) * (np.arange(7) > 0)[:, None]


def evidence(present):
    counts = 1 + present.T @ TRUTH
    likelihoods = np.log(counts / counts.sum(axis=0))
    return (0.1 + likelihoods.max(axis=1) - likelihoods.mean(axis=1)) ** 0.4


def worth(present):
    return np.maximum(1 + np.log(31 / (1 + present.sum(axis=0))), 1) ** 2 * evidence(present)


def test_evidence_is_naive_bayes_lead_of_the_best_class():
    np.testing.assert_allclose(TALLY.evidence(), evidence(PRESENT), atol=1e-5)


def test_where_letters_lead_a_word_is_a_unit_vector_of_itself_and_its_ngrams():
    found = weighting.by_letters(TALLY, sparse.csr_matrix(SPELLINGS), np.ones(7, bool))
    ngrams = PRESENT[:, :7] @ (4 * SPELLINGS)
    parts = np.column_stack([0.25 * worth(PRESENT)[:7], SPELLINGS * worth(ngrams) * ngrams.any(axis=0)])[1:]
    lengths = np.linalg.norm(parts, axis=1)
    shares = np.column_stack([found.whole[:7], found.spelt[:, None] * SPELLINGS * found.ngrams])[1:]
    np.testing.assert_allclose(found.scales[1:], [*lengths, *0.3 * worth(PRESENT)[7:]], rtol=1e-5)
    np.testing.assert_allclose(shares, parts / lengths[:, None], rtol=1e-5)


def test_where_letters_lead_a_private_word_counts_as_a_new_one():
    found = weighting.by_letters(TALLY, sparse.csr_matrix(SPELLINGS), np.arange(7) != 3)
    assert (found.scales[3], found.spelt[3]) == (found.scales[0], found.spelt[0])
    assert found.whole[3] == found.meant[3] == 0
