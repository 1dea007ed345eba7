"""The quick linear models that review a file before any network is trained on it, and the labels that they suggest."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tfmodels.classifier.calibration import calibrate
from tfmodels.classifier.target import Target
from tfmodels.data.corpus import Rows
from tfmodels.data.splits import deal_folds
from tfmodels.errors import TfmodelsError, warn
from tfmodels.linear.svm import Svm, fit_svm
from tfmodels.linear.tfidf import Terms, rarity, unit_rows
from tfmodels.settings import TopicSettings
from tfmodels.system.progress import progress_bar
from tfmodels.text.encoder import embed_texts
from tfmodels.text.floods import find_floods
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

_MOST_TERMS = 100_000
_PLAIN = Tokenizer(TopicSettings.max_tokens)  # The texts have been cleaned already.
_KEPT_CLASSES = 96


def spelling_vectors(texts: Sequence[str]) -> sparse.csr_matrix:
    """Returns unit TF-IDF vectors of words, pairs and character n-grams, over the terms that texts share."""
    vocabulary, documents = index_texts(texts, _PLAIN, max_vocabulary=_MOST_TERMS)
    terms = Terms(documents, vocabulary)
    words = (with_pairs := terms.frequencies(documents))[:, : terms.words]
    views = []
    for frequencies in (words, with_pairs, words @ terms.spellings(_MOST_TERMS)[1]):
        holders = frequencies.getnnz(axis=0)
        views.append(unit_rows(frequencies[:, holders > 1], rarity(holders[holders > 1], len(texts))))
    return unit_rows(sparse.hstack(views, "csr"))


def flood_numbers(texts: Sequence[str], copies: np.ndarray) -> np.ndarray:
    """Returns the number of each text's flood, or -1, given how many rows each stands for."""
    vocabulary, documents = index_texts(texts, _PLAIN, max_vocabulary=_MOST_TERMS)
    return find_floods(documents, vocabulary.words, find_stop_words(vocabulary.words, vocabulary.counts), copies)


def meaning_vectors(texts: Sequence[str], encoder: str | None) -> np.ndarray | None:
    """Returns an encoder's centred unit vectors of the texts' openings, or None if there is no encoder to be had."""
    if encoder is None:
        return None
    try:
        vectors = embed_texts(texts, _PLAIN, encoder)
    except TfmodelsError:  # there is no flag with which to ask for less
        warn("The sentence encoder could not be loaded, so texts are compared by their spelling alone.")
        return None
    vectors -= vectors.mean(axis=0)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def joined(spelling: sparse.csr_matrix, meaning: np.ndarray | None, weight: float) -> sparse.csr_matrix:
    """Returns both side by side as unit vectors, with this much of the meaning."""
    return spelling if meaning is None else unit_rows(sparse.hstack([spelling, weight * meaning], "csr"))


def fit(features: sparse.csr_matrix, truth: sparse.csr_array, weights: np.ndarray, cost: float) -> Svm:
    """Returns a linear SVM whose size does not grow with the number of classes."""
    return fit_svm(features, truth, weights, cost=cost, keep=_KEPT_CLASSES)


def suggest(logits: np.ndarray, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[rows, classes]` flags, at least one a row, and the probability of each row's leading class."""
    return Target.choose(target, logits) | target.choose(logits), target.probabilities(logits).max(axis=1)


class OutOfFold:
    """Each row's mean margins from models that were fitted without it, worked out a few rows at a time."""

    def __init__(self, features: sparse.csr_matrix, rows: Rows, target: Target):
        self._features, self._rows, self._target, self.truth = features, rows, target, target.flags(rows.labels)
        self._models: list[tuple[np.ndarray, Svm]] = []
        self._repeats = 0

    def cross_validate(self, count: int, weights: np.ndarray, cost: float) -> None:
        """Deals the rows into `count` new folds, and fits a model without each."""
        numbers = np.arange(len(self._rows))
        folds = deal_folds(self._rows, numbers, count, seed=self._repeats)
        with progress_bar("Linear models", len(folds), unit="fold") as bar:
            for fold in folds:
                learned = np.isin(numbers, fold.learned)
                self._models.append((~learned, fit(self._features, self.truth, weights * learned, cost)))
                bar.update()
        self._repeats += 1

    def temperature(self) -> float:
        """Returns what margins are divided by to be honest logits."""
        return calibrate(self, self._target, self.truth, np.ones(len(self._rows))).temperature

    def __getitem__(self, rows: slice) -> np.ndarray:
        features = self._features[rows]
        margins = np.zeros((features.shape[0], self.truth.shape[1]))
        for held_out, model in self._models:
            margins[held_out[rows]] += model.margins(features[held_out[rows]])
        return margins / self._repeats
