"""The linear models that are blended with the network: on a text's terms, its embedding and its features."""

import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.classifier.blend import blend_heads
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.lessons import Lessons
from tfmodels.classifier.terms import RICH_COST, Solver, TermFitter
from tfmodels.data.corpus import Part
from tfmodels.data.splits import Fold
from tfmodels.linear.svm import MOST_ROWS, Svm, fit_svm
from tfmodels.settings import ClassifierSettings
from tfmodels.system.sequences import joined
from tfmodels.text.documents import Documents
from tfmodels.text.encoder import EncodedTexts
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import WORD_NORM, PretrainedVectors
from tfmodels.topics.dataset import Prepared

_log = logging.getLogger(__name__)

FOLDS = 4
"""How many there are wherever training cross-validates."""

_FEW_ROWS, _FEW_TOKENS = 3000, 40
_MOST_TOKENS = 20_000_000  # that a fit learns from
_SAMPLED_OF_A_CLASS = 50
_MOST_PIECES_ROWS, _ROWS_AT_ONCE = 20_000, 512
_FOREIGN_COST = 0.1
_IMAGINED_ROWS = 4  # that each value of a feature has besides its own, with the classes in their usual shares


@dataclass(frozen=True)
class Prior:
    """A `[classes]` score that is the same for every text."""

    scores: np.ndarray

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]`."""
        return np.broadcast_to(self.scores, (len(rows), len(self.scores)))


@dataclass(frozen=True)
class ValueModel:
    """How much likelier each value of a feature makes each class, as naive Bayes has it. A blank changes nothing.

    Attributes:
        shares: `[rows, values]`, how much of each value the rows have that it can score.
        evidence: `[values, classes]` logarithms of those ratios.
    """

    shares: sparse.csr_matrix
    evidence: np.ndarray

    @classmethod
    def fit(
        cls, shares: sparse.csr_matrix, rows: np.ndarray, truth: sparse.csr_array, weights: np.ndarray, heads: Heads
    ) -> "ValueModel":
        """Fits it to the rows with these numbers, given their `[rows, classes]` flags and their weights."""
        evidence = []
        for (name, target), known in zip(heads.targets.items(), heads.known(truth).values(), strict=True):
            weighted, flags = shares[rows].T @ sparse.diags(weights * known), truth[:, heads.spans[name]].astype(float)
            usual = _class_shares(flags, weights * known)
            counts, totals = (weighted @ flags).toarray(), np.asarray(weighted.sum(axis=1))
            evidence.append(
                target.logits((counts + _IMAGINED_ROWS * usual) / (totals + _IMAGINED_ROWS)) - target.logits(usual)
            )
        return cls(shares, np.hstack(evidence).astype(np.float32))

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]` for the rows with these numbers."""
        return self.shares[rows] @ self.evidence


@dataclass(frozen=True)
class SentenceModel:
    """An SVM on sentence embeddings, which with few labels is hard to beat.

    Attributes:
        embeddings: `[rows, width]`, those that it can score.
        kernel: `[width, classes]`.
        bias: `[classes]`.
    """

    embeddings: "np.ndarray | MeanPieces"
    kernel: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(
        cls,
        embeddings: "np.ndarray | MeanPieces",
        rows: np.ndarray,
        truth: sparse.csr_array,
        weights: np.ndarray,
        solve: Solver = fit_svm,
        cost: float = RICH_COST,
    ) -> "SentenceModel":
        """Fits it to the rows with these numbers, given their `[rows, classes]` flags and their weights."""
        # Some encoders crowd all texts around one direction. Spread out, theirs suit the same cost as any others.
        centred = (learned := embeddings[rows]) - (centre := learned.mean(axis=0))
        spread = max(float(np.linalg.norm(centred)) / len(rows) ** 0.5, 1e-6)
        svm = solve(centred / spread, truth, weights, cost=cost, balanced=True)
        return cls(embeddings, svm.weights / spread, svm.bias - centre @ svm.weights / spread)

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]` for the rows with these numbers."""
        return self.embeddings[rows] @ self.kernel + self.bias

    def serve(self, sums: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, classes]` for the `[batch, width]` sums of some texts' states, in the graph."""
        return tf.matmul(tf.math.l2_normalize(sums, axis=1), self.kernel) + self.bias


@dataclass(frozen=True)
class MeanPieces:
    """Sentence embeddings that cost little: the direction of the sum of the pretrained pieces in a text's opening.

    Unlike the words' vectors, they know the words of a script without spaces, and every new word when served.
    """

    pretrained: PretrainedVectors
    prepared: Prepared

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        words, sums = tf.constant(list(self.prepared.preprocessor.vocabulary.words)), []
        for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE):
            some = self.prepared.documents.take(rows[start : start + _ROWS_AT_ONCE]).first(
                self.prepared.preprocessor.opening
            )
            sums.append(
                self.pretrained.sums(tf.gather(words, some.ids), Layout.of(tf.constant(some.lengths, tf.int32)))
            )
        return tf.math.l2_normalize(tf.concat(sums, 0), axis=1).numpy()


class LinearPart:
    """What all the linear fits on a corpus share. The labels' names are further rows, numbered on from its last.

    Args:
        prepared: The corpus.
        heads: Its targets.
        weights: Each row's weight.
        public: A flag for each word that an export may hold.
        pretrained: Word vectors, which help where the rows are few, or `foreign`.
        settings: Which terms to use, and whether to use the labels' names.
        foreign: Whether the texts are in other languages than English.

    Attributes:
        wanted: Whether the settings leave any linear model to blend with the network.
        truth: The `[rows, classes]` flags.
    """

    def __init__(
        self,
        prepared: Prepared,
        heads: Heads,
        weights: np.ndarray,
        public: np.ndarray,
        pretrained: PretrainedVectors | None,
        settings: ClassifierSettings,
        foreign: bool = False,
    ):
        self._corpus, self.heads, rows = prepared.corpus, heads, prepared.corpus.rows
        self._documents, self._has_sampled = prepared.documents, False
        spelled = enumerate(map(_spell_out, heads.classes))
        names = {place: name for place, name in spelled if name and settings.label_names}
        self._texts = joined(rows.texts, list(names.values()))
        self._name_rows = np.arange(len(rows), len(self._texts))
        own_classes = sparse.identity(len(heads.classes), bool, "csr")[list(names)]
        self.truth = sparse.csr_array(sparse.vstack([heads.flags(rows), own_classes]))
        features = prepared.preprocessor.features
        shares = features.matrix(rows.features)
        self._features = {f"{kind} {name}": shares[:, span] for (name, kind), span in features.spans.items()}
        self._weights = np.append(weights, np.ones(len(names)))
        self.wanted = settings.naive_bayes or settings.spelling is not False
        self._cost = _FOREIGN_COST if foreign else RICH_COST
        self._lessons: tuple[Lessons, np.ndarray] | None = None
        self._pieces, count = None, len(prepared.corpus.train)
        if self.wanted:
            vectors, words = None, prepared.preprocessor.vocabulary.words
            if pretrained is not None and foreign and count <= _MOST_PIECES_ROWS:
                self._pieces = MeanPieces(pretrained, prepared)
            elif pretrained is not None and count < _FEW_ROWS:
                vectors = pretrained(tf.constant(list(words))).numpy() / WORD_NORM
            lengths = prepared.documents.lengths[prepared.corpus.numbers(Part.TRAIN)]
            by_letters = foreign or bool(count < _FEW_ROWS and lengths.mean() < _FEW_TOKENS)
            self._terms = TermFitter(prepared, list(names.values()), public, vectors, settings, by_letters)

    def embed(self, encoded: EncodedTexts, rows: np.ndarray) -> np.ndarray:
        """Returns `sentences` for `fit`, with which it can learn from and score the rows with these numbers."""
        rows = np.append(rows, self._name_rows)
        embeddings = np.zeros((len(self._texts), encoded.encoder.width), np.float32)
        embeddings[rows] = encoded.embed([self._texts[row] for row in rows])
        return embeddings

    def learn_from(self, encoded: EncodedTexts, lessons: Lessons) -> None:
        """Has the terms' model imitate an SVM on this encoder's embeddings too, in each further fit."""
        self._lessons = lessons, self.embed(encoded, self._corpus.numbers(*self._corpus.labelled_parts))

    def fit(self, rows: np.ndarray, sentences: np.ndarray | None = None, emphasis: Any = 1.0) -> dict[str, Any]:
        """Returns the models of these rows, by their names in the blend, each with a method `margins`.

        `emphasis` is a further factor for the weight of each row of the corpus.
        """
        weights = self._weights.copy()
        weights[: len(self._corpus.rows)] *= emphasis
        fitted = np.append(self._sample(rows[weights[rows] > 0]), self._name_rows)
        examples = fitted, self.truth[fitted], weights[fitted], functools.partial(_fit_each_target, self.heads)
        models: dict[str, Any] = {}
        if self.wanted:
            models["terms"] = self._terms.fit(*examples, self._teach(rows, examples))
            for name, shares in self._features.items():
                models[name] = ValueModel.fit(shares, rows, self.truth[rows], weights[rows], self.heads)
        if self._pieces is not None:
            own = fitted[: len(fitted) - len(self._name_rows)]
            models["pieces"] = SentenceModel.fit(
                self._pieces, own, self.truth[own], weights[own], examples[-1], self._cost
            )
        if sentences is not None:
            models["sentences"] = SentenceModel.fit(sentences, *examples, self._cost)
        # The SVMs weigh all classes alike, so the blend learns how far to favour the large ones.
        for name, known in self.heads.known(self.truth[rows]).items() if models else ():
            span = self.heads.spans[name]
            shares = _class_shares(self.truth[rows][:, span], weights[rows] * known)
            for kind, scores in self.heads.targets[name].priors(shares).items():
                models.setdefault(kind, Prior(np.zeros(len(self.heads.classes), np.float32))).scores[span] = scores
        return models

    def _teach(self, rows: np.ndarray, examples: tuple) -> tuple[Documents, np.ndarray] | None:
        """Returns the lessons for a fit to these rows, and the teacher's margins for the examples and for those."""
        if self._lessons is None:
            return None
        lessons, sentences = self._lessons
        lessons, teacher = lessons.of_rows(rows), SentenceModel.fit(sentences, *examples)
        margins = teacher.margins(examples[0]), lessons.embeddings @ teacher.kernel + teacher.bias
        return lessons.documents, np.vstack(margins)

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        """Returns the rows; or if they are too many, the first few of each class and then the first of the others."""
        if (room := len(self._documents.within(rows[:MOST_ROWS], _MOST_TOKENS))) == len(rows):
            return rows
        by_class, each = self.truth[rows].tocsc().sorted_indices(), room // (2 * len(self.heads.classes))
        ranks = np.arange(by_class.nnz) - np.repeat(by_class.indptr[:-1], np.diff(by_class.indptr))
        is_early = np.isin(np.arange(len(rows)), by_class.indices[ranks < min(each, _SAMPLED_OF_A_CLASS)])
        sample = self._documents.within(rows[np.argsort(~is_early, kind="stable")][:MOST_ROWS], _MOST_TOKENS)
        if not self._has_sampled:
            _log.info("The linear part learns from %s of the rows, and the network from all.", f"{len(sample):,}")
        self._has_sampled = True
        return sample

    def cross_fit(
        self, folds: Sequence[Fold], sentences: np.ndarray | None, emphasis: Any = 1.0
    ) -> tuple[dict[str, np.ndarray], float]:
        """Returns the best blend of the models alone, and its mean cross-entropy, on the folds' held-out rows."""
        folds = folds or [Fold(rows := self._corpus.numbers(Part.TRAIN), rows)]
        fits = [(self.fit(fold.learned, sentences, emphasis), fold.held_out) for fold in folds]
        parts = {name: np.concatenate([models[name].margins(rows) for models, rows in fits]) for name in fits[0][0]}
        rows = np.concatenate([fold.held_out for fold in folds])
        return blend_heads(parts, self.heads, self.truth[rows], self._weights[rows])

    def unlearned(self, fold: Fold) -> np.ndarray:
        """Returns a flag for each of a fold's held-out rows: whether it has a class that no row learned from has."""
        return self.truth[fold.held_out] @ (self.truth[fold.learned].sum(axis=0) == 0) > 0


def _class_shares(truth: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return (weights @ truth + 0.5) / (weights.sum() + 1)


def _fit_each_target(heads: Heads, features: Any, truth: sparse.csr_array, weights: np.ndarray, **options: Any) -> Svm:
    """Fits each target's classes to the rows that have that target."""
    pairs = zip(heads.spans.values(), heads.known(truth).values(), strict=True)
    each = {span.start: fit_svm(features, truth[:, span], weights * known, **options) for span, known in pairs}
    if len(each) == 1:
        return each[0]
    parts = ((svm.classes + start, svm.weights, svm.bias) for start, svm in each.items())
    return Svm(*map(np.hstack, zip(*parts, strict=True)))


def _spell_out(label: str) -> str:
    """Returns the words of a label's name, whether it is written as lost_card, lostCard or Lost card."""
    return " ".join(re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()))
