"""How much each model has to say in the logits, and how far unfamiliar words shrink them."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.optimize
import scipy.special
from scipy import sparse

from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

# Where the held-out rows are few, the weights stay near these. "prior" is the classes' log-frequency.
_USUAL_WEIGHTS = {"network": 0.8, "terms": 1.5, "probe": 2.5, "prior": 0.2, "offset": 0.0}
_PULL = 2.0  # what straying from a usual weight by 1 costs, in nats over all rows

LEAST_FAMILIARITY = 0.04
"""A model abstains on any text below this. A short question about one new word lies above it."""

DOUBT_POWER, DOUBT_FLOOR = 0.25, 0.1
"""Logits are multiplied by this power of a text's familiarity, or of the floor if that is higher."""


def blend_weights(
    parts: Mapping[str, np.ndarray], truth: sparse.csr_array, weights: np.ndarray, *, multi_label: bool
) -> tuple[dict[str, float], float]:
    """Returns the weights at which the sum of `[rows, classes]` scores has the least cross-entropy, and its mean."""
    usual, flags = np.array([_USUAL_WEIGHTS[name] for name in parts]), truth.toarray()
    counted = (weights * (multi_label or flags.any(axis=1))).astype(np.float32)[:, None]

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        logits = mix(parts, dict(zip(parts, shares.tolist(), strict=True)))
        totals = np.logaddexp(0, logits) if multi_label else scipy.special.logsumexp(logits, axis=1, keepdims=True)
        errors = counted * (np.exp(logits - totals) - flags)
        value = (counted * totals).sum(dtype=float) - (counted * logits)[flags].sum(dtype=float)
        slopes = np.array([(errors * part).sum(dtype=float) for part in parts.values()])
        return value + _PULL * np.square(shares - usual).sum(), slopes + 2 * _PULL * (shares - usual)

    bounds = [(None if name in ("prior", "offset") else 0.01, None) for name in parts]
    best = scipy.optimize.minimize(loss, usual, jac=True, bounds=bounds, tol=1e-5, options={"maxfun": 40})
    return dict(zip(parts, best.x.round(4).tolist(), strict=True)), best.fun / max(counted.sum(), 1e-9)


def mix(parts: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    """Returns the weighted sum of the parts."""
    return np.asarray(sum(weights[name] * part for name, part in parts.items()))


@dataclass(frozen=True)
class Familiarity:
    """The share of a text's words, weighted by their rarity, that a model learned from. Other real words count half.

    It is 0 for a text of nothing but function words and punctuation, unless training had such texts with those words.

    Attributes:
        table: `[words + 1, 3]`: each word's familiar weight, its whole weight, and 1 if it can carry a text. The last
            row is for real words that the vocabulary lacks.
    """

    table: np.ndarray

    @classmethod
    def of(cls, learned: Documents, vocabulary: Vocabulary, real_words: Collection[str]) -> "Familiarity":
        """Returns the familiarity for a model that learned from these documents."""
        counts = np.bincount(learned.ids, minlength=len(vocabulary) + 1)
        counts[UNKNOWN] = 0
        weights = (1 + np.log((1 + len(learned)) / (1 + np.minimum(counts, len(learned))))) ** 2
        real = np.array([*(word in real_words for word in vocabulary.words), True])
        marks = np.array([unicodedata.category(word[:1] or "a").startswith("P") for word in vocabulary.words])
        content = np.append(~marks & ~find_stop_words(vocabulary.words, vocabulary.counts), True)
        for kind in (np.append(~marks, True), True):  # the words of texts without content, and then their marks
            bare = learned.take(np.flatnonzero(learned.keep_words(content).lengths == 0))
            content |= (np.bincount(bare.ids, minlength=len(content)) > 0) & kind
        return cls(np.stack([weights * np.where(counts, 1, real / 2), weights, content], axis=1).astype(np.float32))

    def shares(self, documents: Documents) -> np.ndarray:
        """Returns a number from 0 to 1 for each document."""
        owners = np.repeat(np.arange(len(documents)), documents.lengths)
        familiar, whole, content = (np.bincount(owners, part[documents.ids], len(documents)) for part in self.table.T)
        return np.minimum(familiar / np.maximum(whole, 1e-9), content).astype(np.float32)
