"""The linear models that are blended with the network: on a text's terms, its embedding and its features."""

import functools
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.classifier.blend import blend_heads
from tfmodels.classifier.heads import Heads
from tfmodels.data.corpus import Part
from tfmodels.data.splits import Fold, shuffled
from tfmodels.linear.svm import MOST_ROWS, Svm, fit_svm
from tfmodels.linear.tfidf import Terms, rarity, unit_rows
from tfmodels.settings import ClassifierSettings
from tfmodels.system.sequences import joined
from tfmodels.text.documents import Documents, StoredDocuments
from tfmodels.text.encoder import EncodedTexts
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import WORD_NORM, PretrainedVectors
from tfmodels.text.privacy import sensitive
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.dataset import Prepared

_log = logging.getLogger(__name__)

FOLDS = 4
"""How many there are wherever training cross-validates."""

_FEW_ROWS, _FEW_TOKENS = 3000, 40
_MOST_TOKENS, _PAIRED_TOKENS = 20_000_000, 2_000_000  # that a fit learns from, and that its pairs are chosen from
_SAMPLED_OF_A_CLASS = 50
_MOST_PIECES_ROWS, _ROWS_AT_ONCE = 20_000, 512
_MOST_NGRAMS = 40_000
_MOST_CELLS = 12_000_000  # of terms times classes, a byte each in the export; beyond that, a term keeps some classes
_NGRAM_TOKENS = 1_500_000  # with more text than this, n-grams cost much and add little to whole words
_PAIR_WEIGHT, _STOP_WORD_WEIGHT, _EVIDENCE_POWER = 0.7, 0.5, 0.4
_MEANING_WEIGHT, _RICH_COST, _FOREIGN_COST = 0.7, 0.5, 0.1
_SPELT_WORD_WEIGHT, _LETTERS_TRUST = 0.3, 2.0
_IMAGINED_ROWS = 4  # that each value of a feature has besides its own, with the classes in their usual shares

Solver = Callable[..., Svm]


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
        cost: float = _RICH_COST,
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
        self._cost = _FOREIGN_COST if foreign else _RICH_COST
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
            models["terms"] = self._terms.fit(*examples)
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


class TermFitter:
    """A corpus's terms, chosen once for all the fits on them.

    Args:
        prepared: The corpus.
        names: Further texts, numbered on from its last row.
        public: A flag for each word that an export may hold. Another counts only by the n-grams that it shares.
        vectors: `[words, width]` unit vectors, by which words of like meaning share what is learned of them.
        settings: Which terms to use.
        by_letters: Whether the character n-grams lead, and whole words only help. With few short texts, or where
            words have many forms, most of a text's words are rare or new.

    Attributes:
        terms: The words and pairs.
        ngrams: The character n-grams that an export may hold.
    """

    def __init__(
        self,
        prepared: Prepared,
        names: Sequence[str],
        public: np.ndarray,
        vectors: np.ndarray | None,
        settings: ClassifierSettings,
        by_letters: bool = False,
    ):
        vocabulary, own = prepared.preprocessor.vocabulary, prepared.documents
        self.public, self._vectors = public, vectors
        named = prepared.preprocessor.encode(names).keep_words(vocabulary.counts > 0)
        self.documents, table = own + StoredDocuments.of([named]), prepared.corpus.rows
        sample = own.within(shuffled(table, np.flatnonzero(own.lengths), 0), _PAIRED_TOKENS)
        documents = Documents.join([some := own.take(sample), named])
        paired = public[documents.ids] & ~np.pad(sensitive(some, vocabulary.words), (0, len(named.ids)))
        # The pairs of a single text could be chained into that text again. The labels' names are no secret.
        families = np.append(table.families[sample], [np.nan] * len(named))
        self.terms = Terms(documents, vocabulary, paired & settings.naive_bayes, families)

        stop_words = find_stop_words(vocabulary.words, vocabulary.counts)
        content = np.array([word[:1].isalnum() or not word for word in vocabulary.words]) & ~stop_words
        self._importance = np.append(np.where(content, 1, _STOP_WORD_WEIGHT), [_PAIR_WEIGHT] * len(self.terms.pairs))

        room = min(_MOST_NGRAMS, _MOST_CELLS // sum(map(len, prepared.preprocessor.classes)) - len(self._importance))
        wanted = self.documents.lengths.sum() <= _NGRAM_TOKENS if settings.spelling is None else settings.spelling
        ngrams, self._spellings = self.terms.spellings(room if wanted else 0, alike=by_letters)
        self._public_ngrams = prepared.spread.shared_parts(self._spellings, public)
        self.ngrams = [gram for gram, kept in zip(ngrams, self._public_ngrams, strict=True) if kept]

        self.by_letters = by_letters and bool(ngrams)
        self._whole = np.full(len(self._importance), float(settings.naive_bayes), np.float32)
        if self.by_letters:  # A single character, as of Chinese, has no n-grams, and so keeps its weight.
            spelt = np.array([*(len(word) > 1 for word in vocabulary.words), False])
            self._whole[np.append(spelt[:-1], spelt[self.terms.pairs].any(axis=1))] *= _SPELT_WORD_WEIGHT
            self._whole[: len(public)] *= public

    def fit(
        self, rows: np.ndarray, truth: sparse.csr_array, weights: np.ndarray, solve: Solver = fit_svm
    ) -> "TermModel":
        """Fits the SVM to the rows with these numbers, given their `[rows, classes]` flags and their weights."""
        words, blocks = self.terms.words, list(map(self.terms.frequencies, self.documents.blocks(rows)))
        holders = np.sum([block.getnnz(axis=0) for block in blocks], axis=0)
        ends = np.cumsum([block.shape[0] for block in blocks])
        pairs = zip(blocks, ends, strict=True)
        counts = sum(
            (b > 0).T.astype(np.float32) @ truth[end - b.shape[0] : end].astype(np.float32) for b, end in pairs
        )
        evidence = (0.1 + _evidence(sparse.csr_matrix(counts))) ** _EVIDENCE_POWER
        scales = rarity(holders, len(rows)) * self._importance * evidence
        scales[words:] *= holders[words:] > 0

        gram_holders = holders[:words] @ (self._spellings > 0)
        gram_scales = np.maximum(rarity(gram_holders, len(rows)), 1) * (gram_holders > 0)
        gram_scales /= np.mean([1, *gram_scales[gram_scales > 0]])
        shares, keep = self._spelling_shares(scales, holders), self._kept_classes(truth.shape[1])
        vectors = self._vectors if self._vectors is not None and keep is None else np.zeros((words, 0), np.float32)
        spellings = sparse.csr_matrix(shares @ self._spellings @ sparse.diags(gram_scales), dtype=np.float32)
        meanings = []
        for place, block in enumerate(blocks):  # One at a time, since together they are most of a large run's memory.
            own = (block := unit_rows(block, scales))[:, :words]
            meanings.append(_MEANING_WEIGHT * (own @ vectors))
            blocks[place] = sparse.hstack([block @ sparse.diags(self._whole), own @ spellings], "csr", np.float32)
        features = sparse.vstack([blocks.pop(0) for _ in ends], "csr")
        svm = self._fit_svm(
            features, np.vstack(meanings), vectors, functools.partial(solve, truth=truth, weights=weights, keep=keep)
        )

        svm.weights[:words][~self.public] = 0
        scales[:words][~self.public] = scales[UNKNOWN]
        if len(gram_scales):  # a known word's n-grams are added to its own weights, so serving need not work them out
            by_gram = svm.weights[len(scales) :]
            by_gram *= (gram_scales * self._public_ngrams)[:, None]
            svm.weights[:words] += shares @ self._spellings @ by_gram
            by_gram *= shares.diagonal()[UNKNOWN]
        kept = np.append(np.ones(len(scales), bool), self._public_ngrams)
        return TermModel(self, scales.astype(np.float32), Svm(svm.classes[kept], svm.weights[kept], svm.bias))

    def _spelling_shares(self, scales: np.ndarray, holders: np.ndarray) -> sparse.dia_matrix:
        """Returns how much of each word's value its n-grams get. Where they lead, they get the same from any word."""
        words = self.terms.words
        usual = np.average(scales[:words], weights=(holders[:words] + 1e-9) * self.public)
        return sparse.diags(usual / scales[:words] if self.by_letters else np.ones(words, np.float32))

    def _kept_classes(self, classes: int) -> int | None:
        """Returns for how many classes a term keeps its weights, or None for all."""
        width = len(self._whole) + self._spellings.shape[1]
        return None if width * classes <= _MOST_CELLS else max(_MOST_CELLS // (4 * width), 8)

    def _fit_svm(self, features: sparse.csr_matrix, meanings: np.ndarray, vectors: np.ndarray, solve: Solver) -> Svm:
        """Fits to the terms and n-grams, beside the `[rows, width]` sums of their words' `vectors`, if any."""
        width, centre = features.shape[1], meanings.mean(axis=0)
        if vectors.size:
            features = sparse.hstack([features, sparse.csr_matrix(meanings - centre)], "csr")
        both = solve(features, cost=_RICH_COST if self.by_letters or vectors.size else 1.0, balanced=True)
        svm = Svm(both.classes[:width], both.weights[:width], both.bias)
        svm.weights[: len(self._whole)] *= self._whole[:, None]
        if vectors.size:  # Each word takes over what its vector brings, so serving needs none.
            svm.weights[: len(vectors)] += _MEANING_WEIGHT * vectors @ both.weights[width:]
            svm.bias[:] -= centre @ both.weights[width:]
        trust = _LETTERS_TRUST if self.by_letters else 1  # which makes the usual weight in the blend suit it too
        return Svm(svm.classes, trust * svm.weights, trust * svm.bias)


@dataclass(frozen=True)
class TermModel:
    """The SVM, with each term's scale. Its kernel has a row for each term, and then for each n-gram of a new word."""

    fitter: TermFitter
    scales: np.ndarray
    svm: Svm

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]` for the rows with these numbers."""
        margins = []
        for block in self.fitter.documents.blocks(rows):
            features = unit_rows(self.fitter.terms.frequencies(block), self.scales)
            features.resize(len(block), len(self.svm.weights))
            margins.append(self.svm.margins(features))
        return np.vstack(margins)


def _evidence(counts: sparse.csr_matrix) -> np.ndarray:
    """Returns how far each term's log-likelihood in its best class is above its mean, as naive Bayes estimates them.

    `counts` are `[terms, classes]`, how many rows of each class have each term. They are overwritten.
    """
    totals = np.log(np.asarray(counts.sum(axis=0)).ravel() + counts.shape[0])
    counts.data = np.log1p(counts.data)
    means = np.asarray(counts.mean(axis=1)).ravel() - totals.mean()
    counts.data = np.maximum(counts.data - totals[counts.indices] + totals.min(), 0)  # above a class without the term
    return np.maximum(counts.max(axis=1).toarray().ravel() - totals.min() - means, 0)
