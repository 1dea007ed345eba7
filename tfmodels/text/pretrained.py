"""Pretrained word vectors: choosing and loading them, and giving any word its vector in the graph."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.python.ops.wordpiece_tokenizer import gen_wordpiece_tokenizer

from tfmodels.errors import TfmodelsError, warn
from tfmodels.settings import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from tfmodels.text import hub
from tfmodels.text.layout import Layout, true_places
from tfmodels.text.tables import QuantizedTable
from tfmodels.text.vector_files import read_vectors
from tfmodels.text.vocabulary import Vocabulary, word_table

_log = logging.getLogger(__name__)

WORD_NORM = 3.0
"""The length of a pretrained word vector, whatever its source, so that one learning rate suits all."""

_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".gz")
_FILE_WORDS = 50_000
_UNKNOWN_COST = 4  # what a word with no pieces counts as, in pieces, when vocabularies are compared


@dataclass(frozen=True)
class Pretrained:
    """A table of centred vectors for word pieces or for whole words.

    Attributes:
        source: The hub id or the file's name.
        entries: The pieces or words.
        table: Their `[entries, width]` vectors.
        pieces: Whether `entries` is a WordPiece vocabulary.
    """

    source: str
    entries: Sequence[str]
    table: np.ndarray
    pieces: bool

    @property
    def whole_words(self) -> list[str]:
        """The entries that are words, frequent ones first. Nearly any two or three letters are an entry too."""
        return [entry for entry in self.entries if entry.isalpha() and (len(entry) > 3 or not entry.isascii())]


class PretrainedVectors(tf.Module):
    """Maps words to their pretrained vectors, in training and in the serving graph alike."""

    def __init__(self, pretrained: Pretrained):
        super().__init__()
        self.source, self.whole_words = pretrained.source, dict.fromkeys(pretrained.whole_words).keys()
        self._splitter = PieceSplitter(pretrained.entries, pretrained.pieces)
        self._table = QuantizedTable(pretrained.table)

    def __call__(self, words: tf.Tensor) -> tf.Tensor:
        """Returns `[words, width]`: the direction of the sum of each word's pieces, or zeros if it has none."""
        ids, owners = self._splitter(words)
        sums = tf.math.unsorted_segment_sum(self._table(ids), owners, tf.size(words))
        return WORD_NORM * tf.math.l2_normalize(sums, axis=1)


class PieceSplitter(tf.Module):
    """Looks words up in a WordPiece vocabulary, or whole. One that is not there gets the id `unknown`, or nothing."""

    def __init__(self, entries: Sequence[str], pieces: bool, unknown: int = -1):
        super().__init__()
        self._ids = word_table(entries, missing=unknown)
        self._pieces = pieces
        self._strip_marks = "é" not in entries  # an uncased vocabulary has no accents

    def __call__(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the ids of the words' known pieces, and the position of the word that each came from."""
        if self._pieces:
            if self._strip_marks:
                words = tf.strings.regex_replace(tf_text.normalize_utf8(words, "NFD"), r"\p{Mn}", "")
            # The op itself, since WordpieceTokenizer adds a dozen more to shape what it returns.
            found, counts, _, _ = gen_wordpiece_tokenizer.wordpiece_tokenize_with_offsets(
                words, self._ids.resource_handle, "##", 100, True, "[UNK]", output_row_partition_type="row_lengths"
            )
            ids, owners = self._ids.lookup(found), Layout.of(tf.cast(counts, tf.int32)).rows
        else:
            ids, owners = self._ids.lookup(words), tf.range(tf.size(words))
        known = true_places(ids >= 0)
        return tf.gather(ids, known), tf.gather(owners, known)


def load_pretrained(vectors: str, vocabulary: Vocabulary, max_width: int) -> Pretrained:
    """Loads the vectors that the `vectors` setting names.

    Args:
        vectors: "auto", a hub id, an encoder's folder, or a file of word vectors.
        vocabulary: The corpus's words, which decide what "auto" means and which words of a large file are kept.
        max_width: Wider tables are reduced to their principal components.
    """
    source = _choose_encoder(vocabulary) if vectors == "auto" else vectors
    path = Path(source).expanduser()
    pieces = not path.is_file()
    if pieces and not path.is_dir() and (path.suffix in _FILE_SUFFIXES or source.startswith((".", "/", "~"))):
        raise TfmodelsError(f"--vectors: there is no file or folder {source}.")
    entries, table = _read_encoder(source) if pieces else read_vectors(path, set(vocabulary.words), _FILE_WORDS)
    table = table - table.mean(axis=0)
    if table.shape[1] > max_width:
        table = table @ np.linalg.eigh(table.T @ table)[1][:, ::-1][:, :max_width]
    coverage = np.average(_count_pieces(entries, pieces, vocabulary) > 0, weights=vocabulary.counts)
    if coverage < 0.7:
        warn(
            f"{source} has vectors for only {coverage:.0%} of the tokens; the others are learned from this data alone."
        )
    return Pretrained(path.name if path.exists() else source, entries, table, pieces)


def _read_encoder(encoder: str) -> tuple[list[str], np.ndarray]:
    """Returns the pieces that a case-folded token can consist of, and their vectors."""
    pieces, table = hub.read_pieces(encoder), hub.read_token_table(encoder)
    if len(table) < len(pieces):
        raise TfmodelsError(f"{encoder} has {len(pieces):,} word pieces but only {len(table):,} token vectors.")
    rows = {piece: row for row, piece in enumerate(pieces) if _is_reachable(piece)}
    return list(rows), table[list(rows.values())]


def _is_reachable(piece: str) -> bool:
    special = len(piece) > 2 and piece.startswith("[")
    inside_ideographs = piece.startswith("##") and unicodedata.name(piece[-1], "").startswith("CJK")
    return bool(piece) and piece == piece.casefold() and not special and not inside_ideographs


def _choose_encoder(vocabulary: Vocabulary) -> str:
    """Returns the English encoder, unless it shatters the corpus's words and the multilingual one does better."""
    english = _pieces_per_word(DEFAULT_VECTORS, vocabulary)
    if english < 1.4 or _pieces_per_word(MULTILINGUAL_VECTORS, vocabulary) > 0.9 * english:
        return DEFAULT_VECTORS
    _log.info("The English word vectors cover these texts poorly, so %s is used; see --vectors.", MULTILINGUAL_VECTORS)
    return MULTILINGUAL_VECTORS


def _pieces_per_word(encoder: str, vocabulary: Vocabulary) -> float:
    counts = _count_pieces([*dict.fromkeys(filter(_is_reachable, hub.read_pieces(encoder)))], True, vocabulary)
    # Codes and numbers fall into many pieces in every language.
    weights = vocabulary.counts * np.array(
        [word[:1].isalpha() and not any(map(str.isdigit, word)) for word in vocabulary.words]
    )
    return float(np.where(counts, counts, _UNKNOWN_COST) @ weights / max(weights.sum(), 1))


def _count_pieces(entries: Sequence[str], pieces: bool, vocabulary: Vocabulary) -> np.ndarray:
    _, owners = PieceSplitter(entries, pieces)(tf.constant(list(vocabulary.words)))
    return np.bincount(owners.numpy(), minlength=len(vocabulary))
