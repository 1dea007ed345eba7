"""The linear model on a text's terms: its words, pairs of words and character n-grams."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from tfmodels.classifier import weighting
from tfmodels.data.splits import shuffled
from tfmodels.linear.svm import Svm, fit_svm
from tfmodels.linear.tfidf import Terms, unit_rows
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
_LETTERS_TRUST = 2.0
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
        by_letters: Whether a whole word counts for no more than each of its n-grams. With few short texts, or where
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
        self._content = np.array([word[:1].isalnum() or not word for word in vocabulary.words]) & ~stop_words

        self._count, self._reads_words = self.terms.words + len(self.terms.pairs), settings.naive_bayes
        room = min(_MOST_NGRAMS, _MOST_CELLS // sum(map(len, prepared.preprocessor.classes)) - self._count)
        wanted = self.documents.lengths.sum() <= _NGRAM_TOKENS if settings.spelling is None else settings.spelling
        ngrams, spellings = self.terms.spellings(room if wanted else 0, alike=by_letters)
        kept = np.flatnonzero(prepared.spread.shared_parts(spellings, public))
        self.ngrams, self._spellings = [ngrams[each] for each in kept], spellings[:, kept]
        self.by_letters = by_letters and wanted and room > 0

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
        factors, keep = self._weigh(blocks, truth), self._kept_classes(truth.shape[1])
        scales, whole = factors.scales.astype(np.float32), factors.whole.astype(np.float32) * self._reads_words
        vectors = self._vectors if self._vectors is not None and keep is None else np.zeros((words, 0), np.float32)
        vectors = vectors * factors.meant.astype(np.float32)[:, None]
        spellings = sparse.diags(factors.spelt) @ self._spellings @ sparse.diags(factors.ngrams)
        spellings = sparse.csr_matrix(spellings, dtype=np.float32)
        meanings, taught = [], None if keep else taught
        blocks += [self.terms.frequencies(taught[0])] if taught else []
        for place, block in enumerate(blocks):  # One at a time, since together they are most of a large run's memory.
            own = (block := unit_rows(block, scales))[:, :words]
            meanings.append(own @ vectors)
            blocks[place] = sparse.hstack([block @ sparse.diags(whole), own @ spellings], "csr", np.float32)
        features = sparse.vstack([blocks.pop(0) for _ in meanings], "csr")
        solver = functools.partial(solve, truth=truth, weights=weights, keep=keep)
        margins = taught[1] if taught else None
        svm = self._fit_svm(features, np.vstack(meanings), vectors, whole, solver, len(rows), margins)

        svm.weights[:words][~self.public] = 0
        scales[:words][~self.public] = scales[UNKNOWN]
        if self.ngrams:  # A known word's n-grams are added to its own weights, so serving need not work them out.
            svm.weights[:words] += spellings @ svm.weights[self._count :]
            svm.weights[self._count :] *= factors.spelt[UNKNOWN] * factors.ngrams[:, None]
        return TermModel(self, scales, svm)

    def _weigh(self, blocks: Sequence[sparse.csr_matrix], truth: sparse.csr_array) -> weighting.Weighting:
        """Returns the factors for some rows, given their `[rows, terms]` frequencies in blocks and their flags."""
        spans = itertools.pairwise(np.cumsum([0, *(block.shape[0] for block in blocks)]))
        pairs = zip(blocks, spans, strict=True)
        by_class = sum((block > 0).T.astype("f") @ truth[start:end].astype("f") for block, (start, end) in pairs)
        holders = np.sum([block.getnnz(axis=0) for block in blocks], axis=0)
        tally = weighting.Tally(truth.shape[0], holders, sparse.csr_matrix(by_class))
        if self.by_letters:
            return weighting.by_letters(tally, self._spellings, self.public)
        return weighting.by_words(tally, self._spellings, self._content)

    def _kept_classes(self, classes: int) -> int | None:
        """Returns for how many classes a term keeps its weights, or None for all."""
        width = self._count + self._spellings.shape[1]
        return None if width * classes <= _MOST_CELLS else max(_MOST_CELLS // (4 * width), 8)

    def _fit_svm(
        self,
        features: sparse.csr_matrix,
        meanings: np.ndarray,
        vectors: np.ndarray,
        whole: np.ndarray,
        solve: Solver,
        labelled: int,
        margins: np.ndarray | None,
    ) -> Svm:
        """Fits to the terms and n-grams, beside the `[rows, width]` sums of their words' `vectors`, if any.

        The SVM learns from the first, `labelled` rows. A teacher's `margins` are for all of them. The weights that it
        returns are for the terms' values, of which the features hold the shares `whole`.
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
        kernel[: len(whole)] *= whole[:, None]
        if vectors.size:  # Each word takes over what its vector brings, so serving needs none.
            kernel[: len(vectors)] += vectors @ kernel[width:]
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
