"""An encoder's pieces, of WordPiece or of SentencePiece, and splitting words into them in the graph."""

import collections
import dataclasses
import functools
import hashlib
import struct
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from scipy import sparse
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer
from tensorflow_text.python.ops.wordpiece_tokenizer import gen_wordpiece_tokenizer

from tfmodels.text import hub
from tfmodels.text.layout import Layout, true_places
from tfmodels.text.tokenizer import UNSPACED, is_unspaced
from tfmodels.text.vocabulary import Vocabulary, word_table

_SPACE = "▁"
# The tokenizer keeps no spaces, so they are put back where text usually has them.
_NO_SPACE_BEFORE = rf"(?:{UNSPACED}|[\p{{Pe}}\p{{Pf}}.,:;!?%'/@_،؛؟、。।-])\p{{M}}*"
_NO_SPACE_AFTER = rf"(?:{UNSPACED}|[\p{{Ps}}\p{{Pi}}'/@_¿¡-])\p{{M}}*"
_COMMONEST_SCORE = -3.0  # about that of a comma
_PIECES_OF_A_SCRIPT = 1_000_000  # times its share of the corpus's letters
_LEAST_LATIN = 0.01  # since the names of products turn up in any language


@dataclass(frozen=True)
class Pieces:
    """A WordPiece vocabulary, in which "##" marks the pieces that go on with a word.

    Attributes:
        names: The pieces. A piece's id is its position.
        rows: Each one's row in the encoder's token table.
        marks: The pieces that begin a text, end it, and stand for what is unknown.
    """

    marks: ClassVar[tuple[str, str, str]] = ("[CLS]", "[SEP]", "[UNK]")

    names: Sequence[str]
    rows: np.ndarray

    def words(self) -> list[str]:
        """Returns the tokens that are one piece, frequent ones first."""
        return list(self.names)

    def for_words(self) -> Self:
        """Returns the pieces that case-folded words can consist of."""
        rows = {name: row for name, row in zip(self.names, self.rows, strict=True) if _is_reachable(name)}
        return dataclasses.replace(self, names=list(rows), rows=np.array(list(rows.values()), int))

    def vectors(self, table: np.ndarray) -> np.ndarray:
        """Returns their centred vectors, given the encoder's token table."""
        return (rows := table[self.rows]) - rows.mean(axis=0)

    def for_corpus(self, vocabulary: Vocabulary, most: int) -> Self:
        """Returns those that an export for a corpus needs: all, since WordPiece would then lose whole words."""
        return self

    def splitter(self, *, keep_unknown: bool = False) -> tf.Module:
        """Returns a function from words, and their layout if they are running text, to pieces' ids and their words."""
        return WordSplitter(self.names, pieces=True, unknown=self.names.index("[UNK]") if keep_unknown else -1)


@dataclass(frozen=True)
class Unigrams(Pieces):
    """A SentencePiece vocabulary, in which "▁" is a space. A text is split into the pieces of the highest total score.

    Attributes:
        scores: Each piece's log-probability. After the marks, they fall.
    """

    marks: ClassVar[tuple[str, str, str]] = ("<s>", "</s>", "<unk>")

    scores: np.ndarray

    @classmethod
    def folded(cls, names: Sequence[str], scores: Sequence[float]) -> Self:
        """Returns a cased vocabulary for case-folded text, so that "vertrag" is still the one piece "Vertrag"."""
        rows = {mark: names.index(mark) for mark in cls.marks}
        for row in np.argsort(np.negative(scores), kind="stable").tolist():
            if scores[row] < 0:
                rows.setdefault(unicodedata.normalize("NFKC", names[row].casefold()), row)
        return cls(list(rows), kept := np.array(list(rows.values())), np.array(scores)[kept])

    def words(self) -> list[str]:
        """Returns the tokens that are one piece, frequent ones first."""
        pairs = zip(self.names, self._unspaced, strict=True)
        return [name.lstrip(_SPACE) for name, kind in pairs if kind == 1 or (not kind and name[0] == _SPACE != name)]

    def for_words(self) -> Self:
        """Returns them all, since they are folded."""
        return self

    def vectors(self, table: np.ndarray) -> np.ndarray:
        """Returns their centred vectors, given the encoder's token table. A rarer piece has a longer one.

        A character of a script without spaces is a token, but the encoder seldom met it alone. So it gets the mean
        vector of the pieces that it is in.
        """
        vectors, places = _unit(super().vectors(table)), np.flatnonzero(self._unspaced).tolist()
        alone = {self.names[place]: place for place in places if self._unspaced[place] == 1}
        pairs = [(alone[each], place) for place in places for each in self.names[place] if each in alone]
        characters, holders = np.array(pairs, int).reshape(-1, 2).T
        shares = sparse.csr_array((np.exp(self.scores[holders] / 2), (characters, holders)), (len(vectors),) * 2, "f4")
        vectors[np.unique(characters)] = _unit(shares[np.unique(characters)] @ vectors)
        vectors *= np.maximum(_COMMONEST_SCORE - self.scores, 0.1)[:, None]
        return vectors

    @functools.cached_property
    def _unspaced(self) -> np.ndarray:
        """For each piece, 1 if it is one token of a script without spaces, 2 if it is more, and 0 if it has none."""
        has_any = tf.strings.regex_full_match(tf.constant(self.names), f".*{UNSPACED}.*").numpy()
        return np.select([is_unspaced(self.names), has_any], [1, 2])

    def for_corpus(self, vocabulary: Vocabulary, most: int) -> Self:
        """Returns at most so many pieces: the letters of a corpus's scripts, and their most frequent longer pieces."""
        letters: collections.Counter[str] = collections.Counter()
        for word, count in zip(vocabulary.words, vocabulary.counts.tolist(), strict=True):
            letters[_script(word)] += count
        shares = {script: count / max(letters.total() - letters[""], 1) for script, count in letters.items()}
        shares |= {"": 1.0, "LATIN": max(shares.get("LATIN", 0), _LEAST_LATIN)}
        ranks, costs = collections.Counter[str](), np.zeros(len(self.names))
        for place, name in enumerate(self.names[len(self.marks) :], len(self.marks)):
            ranks[script := _script(name)] += len(name) > 1
            costs[place] = ranks[script] * (len(name) > 1) / shares[script] if shares.get(script) else np.inf
        cheapest = np.argsort(costs, kind="stable")
        kept = np.sort(cheapest[: min(most, np.count_nonzero(costs <= _PIECES_OF_A_SCRIPT))])
        return type(self)([self.names[place] for place in kept], self.rows[kept], self.scores[kept])

    def splitter(self, *, keep_unknown: bool = False) -> tf.Module:
        """Returns a function from words, and their layout if they are running text, to pieces' ids and their words."""
        return UnigramSplitter(self, keep_unknown)


def read_pieces(encoder: str) -> Pieces:
    """Returns the vocabulary of an encoder, by hub id or folder."""
    return _read(encoder, hub.fingerprint(encoder, hub.VOCABULARY))


@functools.lru_cache(2)  # since folding a large one takes a second
def _read(encoder: str, fingerprint: str) -> Pieces:
    names, scores = hub.read_vocabulary(encoder)
    return Unigrams.folded(names, scores) if scores else Pieces(names, np.arange(len(names)))


class WordSplitter(tf.Module):
    """Looks words up in a WordPiece vocabulary, or whole. One that is not there gets the id `unknown`, or nothing."""

    def __init__(self, entries: Sequence[str], pieces: bool, unknown: int = -1):
        super().__init__()
        self._ids = word_table(entries, missing=unknown)
        self._pieces = pieces
        self._strip_marks = "é" not in entries  # an uncased vocabulary has no accents

    def __call__(self, words: tf.Tensor, layout: Layout | None = None) -> tuple[tf.Tensor, tf.Tensor]:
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


class UnigramSplitter(tf.Module):
    """Splits with SentencePiece's own op. Without `keep_unknown`, it leaves out unknown letters and bare spaces."""

    def __init__(self, pieces: Unigrams, keep_unknown: bool):
        super().__init__()
        self._model = _SentencePieceModel(pieces)
        self._blanks = () if keep_unknown else (pieces.names.index("<unk>"), pieces.names.index(_SPACE))

    def __call__(self, words: tf.Tensor, layout: Layout | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the ids of the pieces, and the position of the word in which each begins.

        Args:
            words: `[tokens]`.
            layout: If given, the words are read as texts, in which a piece may cover several characters of Chinese.
        """
        joined = tf.strings.regex_full_match(words, _NO_SPACE_BEFORE)
        if layout is not None:
            joined |= tf.roll(tf.strings.regex_full_match(words, _NO_SPACE_AFTER), 1, 0)
            joined &= layout.positions > 0
        texts = spaced = tf.strings.join([tf.where(joined, "", " "), words])
        if layout is not None:
            texts = tf.strings.unsorted_segment_join(spaced, layout.rows, layout.batch)
        ids, bounds, starts, _ = gen_sentencepiece_tokenizer.sentencepiece_tokenize_with_offsets_op(
            self._model.resource_handle, texts, 0, 1.0, False, False, False, Tsplits=tf.int32
        )
        owners = Layout.of(bounds[1:] - bounds[:-1]).rows
        if layout is not None:
            starts = tf.cast(starts, tf.int32) + tf.gather(tf.cumsum(tf.strings.length(texts), exclusive=True), owners)
            owners = tf.searchsorted(tf.cumsum(tf.strings.length(spaced)), starts, "right")
        if not self._blanks:
            return ids, owners
        known = true_places(tf.not_equal(ids, self._blanks[0]) & tf.not_equal(ids, self._blanks[1]))
        return tf.gather(ids, known), tf.gather(owners, known)


class _SentencePieceModel(tf.saved_model.experimental.TrackableResource):
    """Some pieces as SentencePiece's ModelProto, which is loaded once however many signatures use it."""

    def __init__(self, pieces: Unigrams):
        super().__init__()

        def field(number: int, content: bytes) -> bytes:
            size = len(content)
            return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content

        # A piece has its text, its score and its kind: 1 for an ordinary one, 2 the unknown one, 3 another mark.
        kinds = dict(zip(pieces.marks, (3, 3, 2), strict=True))
        self._proto = b"".join(
            field(1, field(1, name.encode()) + struct.pack("<BfBB", 2 << 3 | 5, score, 3 << 3, kinds.get(name, 1)))
            for name, score in zip(pieces.names, pieces.scores.tolist(), strict=True)
        )
        # The normaliser adds and removes no space. Its trie of replacements is blank, since it logs if it has none.
        self._proto += field(3, field(2, struct.pack("<I1025x", 1024)) + bytes([3 << 3, 0, 4 << 3, 0]))
        _ = self.resource_handle  # Made now, or it would belong to the first graph that uses it.

    def _create_resource(self) -> tf.Tensor:
        name = hashlib.sha256(self._proto).hexdigest()
        return gen_sentencepiece_tokenizer.sentencepiece_op(model=self._proto, shared_name=name)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _is_reachable(piece: str) -> bool:
    special = len(piece) > 2 and piece.startswith("[")
    inside_ideographs = piece.startswith("##") and unicodedata.name(piece[-1], "").startswith("CJK")
    return bool(piece) and piece == piece.casefold() and not special and not inside_ideographs


def _script(word: str) -> str:
    """Returns the script of a word's first letter, such as LATIN, or "" if it has no letter."""
    return next(filter(None, map(_script_of_letter, word)), "")


@functools.cache
def _script_of_letter(letter: str) -> str:
    name = unicodedata.name(letter, "") if unicodedata.category(letter)[0] in "LM" else ""
    script = name.replace("-", " ").partition(" ")[0]
    return {"HIRAGANA": "KANA", "KATAKANA": "KANA", "COMBINING": "", "MODIFIER": "", "IDEOGRAPHIC": ""}.get(
        script, script
    )
