"""Pretrained word vectors: loading them, and giving any word its vector in the graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError, warn
from tfmodels.text import hub
from tfmodels.text.layout import Layout
from tfmodels.text.pieces import WordSplitter, read_pieces
from tfmodels.text.tables import QuantizedTable
from tfmodels.text.vector_files import read_vectors
from tfmodels.text.vocabulary import Vocabulary

WORD_NORM = 3.0
"""The length of a pretrained word vector, whatever its source, so that one learning rate suits all."""

_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".gz")
_FILE_WORDS = 50_000
_EXPORTED_ROWS, _LEAST_PIECES = 80_000, 30_000  # A row of 384 bytes is for a piece, or for a word that recurs.


class PretrainedVectors(tf.Module):
    """Maps words to their pretrained vectors, in training and in the serving graph alike.

    Args:
        source: The hub id or the file's name.
        entries: The words that have a vector of their own, frequent ones first.
        splitter: A function from words to rows of the table, and the word that each came from.
        table: The centred vectors of the pieces or words.
    """

    def __init__(self, source: str, entries: Sequence[str], splitter: tf.Module, table: np.ndarray):
        super().__init__()
        self.source, self.entries = source, dict.fromkeys(entries).keys()
        # Nearly any two or three letters are an entry, so that does not make them a word.
        words = (entry for entry in entries if entry.isalpha() and (len(entry) > 3 or not entry.isascii()))
        self.whole_words = dict.fromkeys(words).keys()
        self._splitter = splitter
        self._table = QuantizedTable(table)

    def __call__(self, words: tf.Tensor) -> tf.Tensor:
        """Returns `[words, width]`: the direction of the sum of each word's pieces, or zeros if it has none."""
        ids, owners = self._splitter(words)
        sums = tf.math.unsorted_segment_sum(self._table(ids), owners, tf.size(words))
        return WORD_NORM * tf.math.l2_normalize(sums, axis=1)

    def sums(self, words: tf.Tensor, layout: Layout, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, width]`, the sum of each text's pieces. `[tokens, 1]` gates scale what each word brings."""
        ids, owners = self._splitter(words, layout)
        vectors = self._table(ids, None if gates is None else tf.gather(gates, owners))
        return tf.math.unsorted_segment_sum(vectors, tf.gather(layout.rows, owners), layout.batch)


def load_pretrained(source: str, vocabulary: Vocabulary, max_width: int) -> PretrainedVectors:
    """Loads the vectors of a hub id, an encoder's folder, or a file of word vectors.

    Args:
        source: Which.
        vocabulary: The corpus's words, which decide what is kept of a large file or a vocabulary of many scripts.
        max_width: Wider tables are reduced to their principal components.
    """
    path = Path(source).expanduser()
    if path.is_file():
        entries, table = read_vectors(path, set(vocabulary.words), _FILE_WORDS)
        splitter, table = WordSplitter(entries, pieces=False), table - table.mean(axis=0)
    elif not path.is_dir() and (path.suffix in _FILE_SUFFIXES or source.startswith((".", "/", "~"))):
        raise TfmodelsError(f"--vectors: there is no file or folder {source}.")
    else:
        pieces, table = read_pieces(source), hub.read_token_table(source)
        if len(table) <= pieces.rows.max():
            raise TfmodelsError(f"{source} has {pieces.rows.max() + 1:,} word pieces but only {len(table):,} vectors.")
        room = max(_EXPORTED_ROWS - int(np.count_nonzero(vocabulary.counts > 1)), _LEAST_PIECES)
        pieces = pieces.for_words().for_corpus(vocabulary, room)
        entries, splitter, table = pieces.words(), pieces.splitter(), pieces.vectors(table)
    if table.shape[1] > max_width:
        table = table @ np.linalg.eigh(table.T @ table)[1][:, ::-1][:, :max_width]
    covered = np.bincount(splitter(tf.constant(list(vocabulary.words)))[1], minlength=len(vocabulary)) > 0
    if (coverage := np.average(covered, weights=vocabulary.counts)) < 0.7:
        warn(
            f"{source} has vectors for only {coverage:.0%} of the tokens; the others are learned from this data alone."
        )
    return PretrainedVectors(path.name if path.exists() else source, entries, splitter, table)
