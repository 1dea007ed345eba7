"""The linear model on a text's terms: its words, pairs of words and character n-grams."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from tfmodels.data.splits import shuffled
from tfmodels.linear.svm import Svm, fit_svm
from tfmodels.linear.tfidf import Terms, rarity, unit_rows
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents, StoredDocuments
from tfmodels.text.privacy import sensitive
from tfmodels.text.stop_words import find_stop_words
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.dataset import Prepared

RICH_COST = 0.5
"""The SVM's cost where each text has many features that overlap, such as n-grams or an embedding."""

_PAIRED_TOKENS = 2_000_000  # that the pairs are chosen from
_MOST_NGRAMS = 40_000
_MOST_CELLS = 12_000_000  # of terms times classes, a byte each in the export; beyond that, a term keeps some classes
_NGRAM_TOKENS = 1_500_000  # with more text than this, n-grams cost much and add little to whole words
_PAIR_WEIGHT, _STOP_WORD_WEIGHT, _EVIDENCE_POWER = 0.7, 0.5, 0.4
_MEANING_WEIGHT, _SPELT_WORD_WEIGHT, _LETTERS_TRUST = 0.7, 0.3, 2.0
_OWN_WEIGHT, _IMITATION_WEIGHT = 0.6, 2.4  # of the SVM and of the teacher's imitation, where there is one
_OWN_PENALTY, _LESSON_PENALTY = 0.3, 1.0

Solver = Callable[..., Svm]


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
        self,
        rows: np.ndarray,
        truth: sparse.csr_array,
        weights: np.ndarray,
        solve: Solver = fit_svm,
        taught: tuple[Documents, np.ndarray] | None = None,
    ) -> "TermModel":
        """Fits the SVM to the rows with these numbers, given their `[rows, classes]` flags and their weights.

        `taught` are further texts, and a teacher's margins for the rows and then for those. A model that imitates the
        teacher is then added to the SVM.
        """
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
        meanings, taught = [], None if keep else taught
        blocks += [self.terms.frequencies(taught[0])] if taught else []
        for place, block in enumerate(blocks):  # One at a time, since together they are most of a large run's memory.
            own = (block := unit_rows(block, scales))[:, :words]
            meanings.append(_MEANING_WEIGHT * (own @ vectors))
            blocks[place] = sparse.hstack([block @ sparse.diags(self._whole), own @ spellings], "csr", np.float32)
        features = sparse.vstack([blocks.pop(0) for _ in meanings], "csr")
        solver = functools.partial(solve, truth=truth, weights=weights, keep=keep)
        svm = self._fit_svm(features, np.vstack(meanings), vectors, solver, len(rows), taught[1] if taught else None)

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

    def _fit_svm(
        self,
        features: sparse.csr_matrix,
        meanings: np.ndarray,
        vectors: np.ndarray,
        solve: Solver,
        labelled: int,
        margins: np.ndarray | None,
    ) -> Svm:
        """Fits to the terms and n-grams, beside the `[rows, width]` sums of their words' `vectors`, if any.

        The SVM learns from the first, `labelled` rows. A teacher's `margins` are for all of them.
        """
        width, centre = features.shape[1], meanings[:labelled].mean(axis=0)
        own, meanings = features if margins is None else features[:labelled], meanings - centre
        if vectors.size:
            own = sparse.hstack([own, sparse.csr_matrix(meanings[:labelled])], "csr")
        both = solve(own, cost=RICH_COST if self.by_letters or vectors.size else 1.0, balanced=True)
        trust = _LETTERS_TRUST if self.by_letters else 1  # which makes the usual weight in the blend suit it too
        kernel, bias = both.weights, trust * both.bias
        kernel *= trust
        if margins is not None:
            penalties = np.where(np.arange(len(margins)) < labelled, _OWN_PENALTY, _LESSON_PENALTY)
            pairs = zip((kernel, bias), imitate(features, meanings, margins, penalties), strict=True)
            kernel, bias = ((_OWN_WEIGHT * each + _IMITATION_WEIGHT * more).astype("f") for each, more in pairs)
        kernel[: len(self._whole)] *= self._whole[:, None]
        if vectors.size:  # Each word takes over what its vector brings, so serving needs none.
            kernel[: len(vectors)] += _MEANING_WEIGHT * vectors @ kernel[width:]
            bias -= centre @ kernel[width:]
        return Svm(both.classes[:width], kernel[:width], bias)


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


def imitate(
    terms: sparse.csr_matrix, meanings: np.ndarray, margins: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel and the bias of a ridge regression of `[rows, classes]` margins on both kinds of features.

    Each row's squared error is divided by its penalty. The features outnumber the rows, so it solves for the rows.
    """
    products, bias = (terms @ terms.T).toarray() + meanings @ meanings.T + 1, margins.mean(axis=0)
    products[np.diag_indices_from(products)] += penalties
    duals = scipy.linalg.cho_solve(scipy.linalg.cho_factor(products, overwrite_a=True), margins - bias)
    return np.vstack([terms.T @ duals, meanings.T @ duals]), bias + duals.sum(axis=0)


def _evidence(counts: sparse.csr_matrix) -> np.ndarray:
    """Returns how far each term's log-likelihood in its best class is above its mean, as naive Bayes estimates them.

    `counts` are `[terms, classes]`, how many rows of each class have each term. They are overwritten.
    """
    totals = np.log(np.asarray(counts.sum(axis=0)).ravel() + counts.shape[0])
    counts.data = np.log1p(counts.data)
    means = np.asarray(counts.mean(axis=1)).ravel() - totals.mean()
    counts.data = np.maximum(counts.data - totals[counts.indices] + totals.min(), 0)  # above a class without the term
    return np.maximum(counts.max(axis=1).toarray().ravel() - totals.min() - means, 0)
