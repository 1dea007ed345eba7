"""How much each word, pair of words and character n-gram of a text counts in the linear model."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tfmodels.linear.tfidf import rarity
from tfmodels.text.vocabulary import UNKNOWN

_EVIDENCE_POWER = 0.4
_PAIR_WEIGHT, _STOP_WORD_WEIGHT, _MEANING_WEIGHT = 0.7, 0.5, 0.7
_SPELT_WORD, _SPELT_PAIR, _SPELT_MEANING = 0.25, 0.3, 1.75  # where letters lead, beside an n-gram's 0.25
_NEW_WORD = 0.7  # of the usual word's scale


class Tally(NamedTuple):
    """How many of a fit's rows hold each term: `[terms]` in all, and `[terms, classes]` in each class."""

    rows: int
    holders: np.ndarray
    by_class: sparse.csr_matrix

    def of_ngrams(self, spellings: sparse.csr_matrix) -> "Tally":
        """Returns the tally of the `[words, n-grams]` spellings. A row counts once for each word with the n-gram."""
        words, has = spellings.shape[0], (spellings > 0).T.astype(np.float32)
        return Tally(self.rows, has @ self.holders[:words], sparse.csr_matrix(has @ self.by_class[:words]))

    def rarity(self) -> np.ndarray:
        """Returns each term's inverse document frequency."""
        return np.maximum(rarity(self.holders, self.rows), 1)

    def evidence(self) -> np.ndarray:
        """Returns a factor that grows with how far naive Bayes finds a term's best class above its mean one."""
        counts = self.by_class.copy()
        totals = np.log(np.asarray(counts.sum(axis=0)).ravel() + max(counts.shape[0], 1))
        counts.data = np.log1p(counts.data)
        means = np.asarray(counts.mean(axis=1)).ravel() - totals.mean()
        counts.data = np.maximum(counts.data - totals[counts.indices] + totals.min(), 0)  # above a class without it
        best = counts.max(axis=1).toarray().ravel() - totals.min()
        return (0.1 + np.maximum(best - means, 0)) ** _EVIDENCE_POWER


class Weighting(NamedTuple):
    """The factors of a fit. A text's terms are multiplied by their scales and brought to length 1, which gives values.

    Attributes:
        scales: `[terms]`, the words' and then the pairs'.
        whole: `[terms]`, how much of its value a term keeps as a feature of its own.
        spelt: `[words]`, how much of it goes to the word's n-grams.
        meant: `[words]`, how much of it goes to the word's pretrained vector.
        ngrams: `[n-grams]`, a further factor for each.
    """

    scales: np.ndarray
    whole: np.ndarray
    spelt: np.ndarray
    meant: np.ndarray
    ngrams: np.ndarray


def by_words(terms: Tally, spellings: sparse.csr_matrix, content: np.ndarray) -> Weighting:
    """Returns factors by which whole words lead, given a flag for each word that is no stop word or mark."""
    ones, ngrams = np.ones(len(content), np.float32), terms.of_ngrams(spellings)
    importance = np.append(np.where(content, 1, _STOP_WORD_WEIGHT), _PAIR_WEIGHT * (terms.holders[len(content) :] > 0))
    scales, factors = terms.rarity() * terms.evidence() * importance, ngrams.rarity() * (ngrams.holders > 0)
    factors /= np.mean([1, *factors[factors > 0]])
    return Weighting(scales, np.ones(len(scales), np.float32), ones, _MEANING_WEIGHT * ones, factors)


def by_letters(terms: Tally, spellings: sparse.csr_matrix, public: np.ndarray) -> Weighting:
    """Returns factors by which every word, pair and n-gram counts alike, by its own rarity and evidence.

    A word's scale is then the length of all that it brings. One that is not `public` counts as a new word would.
    """
    words, ngrams = len(public), terms.of_ngrams(spellings)
    own, factors = (each.rarity() ** 2 * each.evidence() for each in (terms, ngrams))
    own *= np.append(_SPELT_WORD * public, _SPELT_PAIR * (terms.holders[words:] > 0))
    factors *= ngrams.holders > 0
    lengths = np.sqrt(own[:words] ** 2 + spellings.power(2) @ factors**2)
    lengths[UNKNOWN] = _NEW_WORD * np.average(lengths, weights=(terms.holders[:words] + 1e-9) * public)
    lengths[~public] = lengths[UNKNOWN]
    whole = np.append(own[:words] / lengths, np.ones(len(own) - words))
    return Weighting(np.append(lengths, own[words:]), whole, 1 / lengths, _SPELT_MEANING * whole[:words], factors)
