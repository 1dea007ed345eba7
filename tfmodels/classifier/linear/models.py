"""Fitting the linear models to some of a corpus's rows, with the labels' names as further rows."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.classifier.blend import blend_weights
from tfmodels.classifier.linear.probe import Probe, ProbeModel
from tfmodels.classifier.linear.terms import TermModel, Terms
from tfmodels.classifier.training.rounds import Round, held_out_rows
from tfmodels.classifier.training.start import sample_weights
from tfmodels.metrics import label_matrix
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.text.pretrained import WORD_NORM, PretrainedVectors
from tfmodels.topics.records import Prepared, known_texts

_FEW_ROWS, _MOST_ROWS = 3000, 100_000
_FOREIGN_SHARE = 0.03

Embed = Callable[[Sequence[str]], np.ndarray]
"""From texts to their `[texts, width]` unit embeddings."""


@dataclasses.dataclass(frozen=True)
class Prior:
    """A `[classes]` score that is the same for every text."""

    scores: np.ndarray

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]`."""
        return np.broadcast_to(self.scores, (len(rows), len(self.scores)))


class LinearModels:
    """What all the linear fits on a corpus share. Documents are numbered as in `prepared.documents`.

    Args:
        prepared: The corpus.
        settings: Which terms to use, and whether to use the labels' names.
        class_weights: `[classes]`.
        pretrained: Word vectors, which help the SVM on terms where the rows are few.

    Attributes:
        wanted: Whether the settings leave any linear model to blend with the network.
        truth: The `[rows, classes]` flags of the training and validation rows.
        sample_weights: Their own weights.
        weights: Those times the weights of their classes.
    """

    def __init__(
        self,
        prepared: Prepared,
        settings: ClassifierSettings,
        class_weights: np.ndarray,
        pretrained: PretrainedVectors | None,
    ):
        corpus, labels, documents = prepared.corpus, prepared.preprocessor.labels, prepared.documents
        self._corpus = corpus
        self.truth = label_matrix([*(corpus.train.labels or ()), *(corpus.validation.labels or ())], labels)
        by_class = sparse.csr_matrix(self.truth * class_weights).max(axis=1).toarray().ravel()
        self.sample_weights = np.concatenate([sample_weights(corpus.train), sample_weights(corpus.validation)])
        self.weights = self.sample_weights * np.maximum(by_class, class_weights.min())

        names = {n: " ".join(_name_words(label)) for n, label in enumerate(labels) if settings.label_names}
        self._names = {number: name for number, name in names.items() if name}
        self._name_rows = len(documents) + np.arange(len(self._names))
        self._terms = self._vectors = None
        self.wanted = _is_wanted(prepared, settings)
        if self.wanted and pretrained is not None and len(corpus.train) < _FEW_ROWS:
            self._vectors = pretrained(tf.constant(list(prepared.preprocessor.vocabulary.words))).numpy() / WORD_NORM
        if self.wanted:
            named = prepared.preprocessor.encode(list(self._names.values()))
            named = named.keep_words(prepared.preprocessor.vocabulary.counts > 0)
            lengths = np.append(documents.lengths, named.lengths)
            documents = Documents.from_lengths(np.append(documents.ids, named.ids), lengths)
            self._terms = Terms(documents, prepared.preprocessor.vocabulary, len(labels), settings)

    def probe(self, embed: Embed, rows: np.ndarray) -> Probe:
        """Returns a probe that can learn from and score the documents with these numbers."""
        texts = [*known_texts(self._corpus), *self._names.values()]
        rows = np.append(rows, self._name_rows)
        found = embed([texts[row] for row in rows])
        embeddings = np.zeros((len(texts), found.shape[1]), np.float32)
        embeddings[rows] = found
        return Probe(embeddings)

    def fit(self, rows: np.ndarray, probe: Probe | None = None) -> dict[str, Any]:
        """Returns the models, by their names in the blend, each with a method `margins`."""
        models: dict[str, TermModel | ProbeModel | Prior] = {}
        if self._terms is not None:
            models["terms"] = self._terms.fit(*self._examples(rows), self._vectors)
        if probe is not None:
            models["probe"] = probe.fit(*self._examples(rows))
        if models:  # the SVMs weigh all classes alike, so the blend learns how far to favour the large ones
            shares = (self.weights[rows] @ self.truth[rows] + 0.5) / (self.weights[rows].sum() + 1)
            odds = shares / (1 - shares) if self._corpus.multi_label else shares / shares.mean()
            models["prior"] = Prior(np.log(odds).astype(np.float32))
            if self._corpus.multi_label:
                models["offset"] = Prior(np.ones(len(shares), np.float32))
        return models

    def cross_fit(self, rounds: Sequence[Round], probe: Probe) -> tuple[dict[str, float], float]:
        """Returns the best blend of the models alone, and its mean cross-entropy, on the rounds' held-out rows."""
        rounds = rounds or [Round("", rows := np.arange(len(self._corpus.train)), rows)]
        fits = [(self.fit(each.learned, probe), each.held_out) for each in rounds]
        parts = {name: np.concatenate([models[name].margins(rows) for models, rows in fits]) for name in fits[0][0]}
        rows = held_out_rows(rounds)
        return blend_weights(parts, self.truth[rows], self.weights[rows], multi_label=self._corpus.multi_label)

    def _examples(self, rows: np.ndarray) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        """Returns the numbers, flags and weights of the first of these rows that count, and of the labels' names."""
        rows = rows[self.weights[rows] > 0][:_MOST_ROWS]
        named = sparse.csr_array(sparse.identity(self.truth.shape[1], bool, "csr"))[list(self._names)]
        truth = sparse.csr_array(sparse.vstack([self.truth[rows], named], "csr"))
        return np.append(rows, self._name_rows), truth, np.append(self.weights[rows], np.ones(len(self._names)))


def _is_wanted(prepared: Prepared, settings: ClassifierSettings) -> bool:
    if len(prepared.corpus.validation) >= settings.linear_min_rows:
        return settings.naive_bayes or settings.spelling is not False
    # Where pretrained vectors say little of a language, spelling helps so much that no rows need confirm it.
    vocabulary = prepared.preprocessor.vocabulary
    foreign = [not word.isascii() and word[0].isalpha() for word in vocabulary.words]
    share = float(np.average(foreign, weights=vocabulary.counts))
    return share > _FOREIGN_SHARE if settings.spelling is None else settings.spelling


def _name_words(label: str) -> list[str]:
    """Returns the words of a label's name, whether it is written as lost_card, lostCard or Lost card."""
    return re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())
