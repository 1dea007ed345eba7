"""Texts on which the linear part imitates the sentence encoder, where labels are few."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmodels.data.corpus import Part
from tfmodels.text.documents import Documents
from tfmodels.text.encoder import EncodedTexts
from tfmodels.topics.dataset import Prepared, stored_order

_MOST_ROWS, _MOST_TOKENS = 2000, 30_000
_MOST_LESSONS, _PHRASES_OF_A_ROW = 2500, 3
_SHORTEST, _LONGEST = 4, 8
_MEAN_RANK = 1500  # by frequency, of the word that is put into a phrase
_NO_ROW = -1


def needs_lessons(prepared: Prepared) -> bool:
    """Whether the labelled rows are few. With more, the encoder takes long and has little to add."""
    lengths = prepared.documents.lengths[prepared.corpus.numbers(*prepared.corpus.labelled_parts)]
    return len(lengths) <= _MOST_ROWS and lengths.clip(0, prepared.preprocessor.opening).sum() <= _MOST_TOKENS


@dataclass(frozen=True)
class Lessons:
    """Texts without labels.

    Attributes:
        documents: Their words.
        sources: The number of the labelled row that each was made from, or -1.
        embeddings: `[texts, width]`.
    """

    documents: Documents
    sources: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def make(cls, prepared: Prepared, encoded: EncodedTexts, seed: int) -> Self:
        """Takes the corpus's unlabelled texts. Where those are too few, it adds phrases of the training rows."""
        corpus, words, opening = prepared.corpus, prepared.preprocessor.vocabulary.words, prepared.preprocessor.opening
        rows, real = stored_order(corpus, Part.TRAIN, seed), stored_order(corpus, Part.UNLABELED, seed)[:_MOST_LESSONS]
        rows = rows[prepared.documents.lengths[rows] > 0]
        sources = np.resize(rows, max(min(_PHRASES_OF_A_ROW * len(rows), _MOST_LESSONS) - len(real), 0))
        random = np.random.default_rng(seed)
        phrases = [_phrase(ids, len(words), random) for ids in prepared.documents.take(sources).first(opening)]
        texts = [*corpus.rows.take(real).texts, *(" ".join(words[word] for word in ids) for ids in phrases)]
        return cls(prepared.preprocessor.encode(texts), np.append([_NO_ROW] * len(real), sources), encoded.embed(texts))

    def of_rows(self, rows: np.ndarray) -> Self:
        """Returns those that give away no other labelled row than these."""
        kept = np.flatnonzero(np.isin(self.sources, np.append(rows, _NO_ROW)))
        return type(self)(self.documents.take(kept), self.sources[kept], self.embeddings[kept])


def _phrase(ids: np.ndarray, words: int, random: np.random.Generator) -> np.ndarray:
    """Returns a few consecutive words of a text, with one replaced by any other, more often a frequent one."""
    length = int(random.integers(_SHORTEST, _LONGEST + 1))
    phrase = ids[(start := random.integers(max(len(ids) - length, 0) + 1)) : start + length].copy()
    phrase[random.integers(len(phrase))] = 1 + int(random.exponential(_MEAN_RANK)) % (words - 1)
    return phrase
