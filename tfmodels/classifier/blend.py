"""How much each model has to say in the logits, and how far unfamiliar words shrink them."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize
from scipy import sparse

from tfmodels.classifier.heads import Heads
from tfmodels.classifier.target import Target
from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary

# Where the held-out rows are few, the weights stay near these. "prior" is the classes' log-frequency.
_USUAL_WEIGHTS = {"network": 0.8, "terms": 1.5, "sentences": 2.5, "pieces": 3.5, "prior": 0.2, "offset": 0.0}
_USUAL_WEIGHTS |= {"categories": 0.5, "words": 0.5, "knots": 0.7}  # These are followed by a feature's name.
_PULL = 2.0  # what straying from a usual weight by 1 costs, in nats over all rows

LEAST_FAMILIARITY = 0.04
"""A model abstains on any text below this. A short question about one new word lies above it."""

DOUBT_FLOOR = 0.1
"""A lower familiarity shrinks the logits no further."""


def blend_heads(
    parts: Mapping[str, np.ndarray], heads: Heads, truth: sparse.csr_array, weights: np.ndarray
) -> tuple[dict[str, np.ndarray], float]:
    """Returns each target's `blend_weights` as a weight for each of its classes, and the sum of their losses."""
    blend, total = {name: np.zeros(len(heads.classes), np.float32) for name in parts}, 0.0
    for (name, target), known in zip(heads.targets.items(), heads.known(truth).values(), strict=True):
        span = heads.spans[name]
        own, loss = blend_weights(
            {key: x[:, span] for key, x in parts.items()}, target, truth[:, span], weights * known
        )
        total += loss
        for key, weight in own.items():
            blend[key][span] = weight
    return blend, total


def blend_weights(
    parts: Mapping[str, np.ndarray], target: Target, truth: sparse.csr_array, weights: np.ndarray
) -> tuple[dict[str, float], float]:
    """Returns the weights at which the sum of `[rows, classes]` scores has the least cross-entropy, and its mean."""
    usual, flags = np.array([_USUAL_WEIGHTS[name.split()[0]] for name in parts]), truth.toarray()

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        logits = mix(parts, dict(zip(parts, shares.tolist(), strict=True)))
        losses, errors = target.cross_entropy(logits, flags), target.errors(logits, flags)
        slopes = np.array([weights @ (errors * part).sum(axis=1) for part in parts.values()])
        return weights @ losses + _PULL * np.square(shares - usual).sum(), slopes + 2 * _PULL * (shares - usual)

    bounds = [(None if name in ("prior", "offset") else 0.01, None) for name in parts]
    best = scipy.optimize.minimize(loss, usual, jac=True, bounds=bounds, tol=1e-5, options={"maxfun": 40})
    return dict(zip(parts, best.x.round(4).tolist(), strict=True)), best.fun / max(weights.sum(), 1e-9)


def mix(parts: Mapping[str, np.ndarray], weights: Mapping[str, Any]) -> np.ndarray:
    """Returns the weighted sum of the parts."""
    return np.asarray(sum(weights[name] * part for name, part in parts.items()))


def doubt_powers(heads: Heads) -> np.ndarray:
    """Returns the power of a text's familiarity by which each class's logit is multiplied, or the one for them all."""
    powers = np.array([target.doubt_power for target in heads.targets.values() for _ in target.classes], np.float32)
    return powers if np.ptp(powers) else powers[:1]


def doubt(familiarity: np.ndarray, heads: Heads) -> np.ndarray:
    """Returns what the `[rows, classes]` logits of texts of this familiarity are multiplied by."""
    return np.maximum(familiarity, DOUBT_FLOOR)[:, None] ** doubt_powers(heads)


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
    def of(
        cls, learned: Iterable[Documents], vocabulary: Vocabulary, public: np.ndarray, real_words: Collection[str]
    ) -> "Familiarity":
        """Returns the familiarity for a model that learned from some blocks of documents, and knows `public` words."""
        real = np.array([*(word in real_words for word in vocabulary.words), True])
        marks = np.array([unicodedata.category(word[:1] or "a").startswith("P") for word in vocabulary.words])
        content = np.append(~marks & ~find_stop_words(vocabulary.words, vocabulary.counts), True)
        counts, texts, blocks = np.zeros(len(content), int), 0, []
        for block in learned:
            counts, texts = counts + np.bincount(block.ids, minlength=len(counts)), texts + len(block)
            blocks.append(_without(block, content))
        counts *= np.append(public, False)
        counts[UNKNOWN] = 0
        weights, bare = (1 + np.log((1 + texts) / (1 + np.minimum(counts, texts)))) ** 2, Documents.join(blocks)
        for kind in (np.append(~marks, True), True):  # the words of texts without content, and then their marks
            content |= (np.bincount(_without(bare, content).ids, minlength=len(content)) > 0) & kind
        return cls(np.stack([weights * np.where(counts, 1, real / 2), weights, content], axis=1).astype(np.float32))

    def shares(self, documents: Documents) -> np.ndarray:
        """Returns a number from 0 to 1 for each document."""
        owners = np.repeat(np.arange(len(documents)), documents.lengths)
        familiar, whole, content = (np.bincount(owners, part[documents.ids], len(documents)) for part in self.table.T)
        return np.minimum(familiar / np.maximum(whole, 1e-9), content).astype(np.float32)


def _without(documents: Documents, words: np.ndarray) -> Documents:
    """Returns the documents that have none of the flagged words."""
    return documents.take(np.flatnonzero(documents.keep_words(words).lengths == 0))
