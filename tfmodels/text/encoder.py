"""The sentence encoder: a frozen BERT that gives texts their embeddings, and words the vectors of their context."""

import functools
import hashlib
import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.settings import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from tfmodels.system.progress import progress_bar
from tfmodels.text import hub
from tfmodels.text.bert import Bert
from tfmodels.text.cache import Cache, user_cache
from tfmodels.text.layout import Layout
from tfmodels.text.pieces import read_pieces
from tfmodels.text.pretrained import WORD_NORM
from tfmodels.text.tokenizer import Tokenizer, hashed_sample, to_strings
from tfmodels.text.vocabulary import Vocabulary

_log = logging.getLogger(__name__)

OPENING = 128
"""How many tokens of a text the encoder reads for its embedding, outside a classifier."""

_PIECES_AT_ONCE = 1024
_TEXTS_AT_ONCE = 512
_EXPORTED_PIECES = 120_000  # of 384 bytes each
_SAMPLED_TEXTS = 2000
_UNKNOWN_COST = 4  # what a word with no pieces counts as, in pieces, when vocabularies are compared
_SHATTERED, _CLEARLY_FEWER, _FOREIGN_SHARE = 1.4, 0.85, 0.15


def choose_encoder(texts: Sequence[str]) -> str:
    """Returns the hub id of the English encoder, or of the multilingual one if enough texts are in other languages.

    A text is foreign if the English vocabulary shatters its words, and the multilingual one needs clearly fewer pieces.
    """
    sample = hashed_sample(texts, _SAMPLED_TEXTS)
    tokens = Tokenizer(OPENING, clean_mail=True)(to_strings(sample))
    # Codes and numbers fall into many pieces in every language.
    is_word = tf.strings.regex_full_match(tokens.words, r"\pL[\pL\pM]*").numpy()
    words = np.bincount(rows := tokens.layout.rows.numpy(), is_word, len(sample))

    def count_pieces(encoder: str) -> np.ndarray:
        counts = np.bincount(read_pieces(encoder).for_words().splitter()(tokens.words)[1], minlength=len(rows))
        return np.bincount(rows, is_word * np.where(counts, counts, _UNKNOWN_COST), len(sample))

    enough = max(_FOREIGN_SHARE * np.count_nonzero(words), 1)
    foreign = (english := count_pieces(DEFAULT_VECTORS)) > _SHATTERED * words
    if foreign.sum() >= enough:  # Only then is the other vocabulary fetched.
        foreign &= count_pieces(MULTILINGUAL_VECTORS) < _CLEARLY_FEWER * english
    if foreign.sum() < enough:
        return DEFAULT_VECTORS
    _log.info("Many of these texts are not in English, so %s is used.", MULTILINGUAL_VECTORS)
    return MULTILINGUAL_VECTORS


def embed_texts(texts: Sequence[str], tokenizer: Tokenizer, encoder: str = "auto") -> np.ndarray:
    """Returns the `[texts, width]` unit embeddings of the texts' openings, which the user's cache keeps across runs."""
    model = SentenceEncoder(choose_encoder(texts) if encoder == "auto" else encoder)
    return EncodedTexts(model, tokenizer, user_cache(), opening=OPENING).embed(texts)


class _Group(NamedTuple):
    """Some texts of like length that went through the encoder together.

    Attributes:
        texts: `[group]`, their places in the batch.
        states: `[group, length, width]`, with those of the prefix, the end mark and the padding.
        real: `[group, length]`, false for the padding.
        tokens: `[group, length]`, the token in which each piece begins, or -1 for the prefix and all that follows it.
    """

    texts: tf.Tensor
    states: tf.Tensor
    real: tf.Tensor
    tokens: tf.Tensor


class SentenceEncoder:
    """The encoder in the graph. A token's state is the mean of the states of the pieces that begin in it.

    Args:
        encoder: A BERT with a WordPiece or a SentencePiece unigram vocabulary, by hub id or folder.
        vocabulary: For an export, the corpus's words. Only the pieces of their scripts are then kept.

    Attributes:
        key: What its results depend on.
    """

    def __init__(self, encoder: str, vocabulary: Vocabulary | None = None):
        self.name, self._config = encoder, hub.read_config(encoder)
        self._kept = None if vocabulary is None else read_pieces(encoder).for_corpus(vocabulary, _EXPORTED_PIECES)
        self._prompts = (["query", ":"], ["passage", ":"]) if hub.is_e5(encoder) else ([], [])
        self.key = [hub.fingerprint(encoder), self._prompts, self._kept and zlib.crc32(self._kept.rows.tobytes())]
        self.width: int = self._config["hidden_size"]

    @functools.cached_property
    def module(self) -> tf.Module:
        """Holds the variables and tables, for an export. They are loaded on first use, which a cache may spare."""
        pieces, module = self._kept or read_pieces(self.name), tf.Module()
        with tf.init_scope():
            try:
                module.bert = Bert(self._config, hub.read_weights(self.name), pieces.rows)
                first, self._separator, _ = map(pieces.names.index, pieces.marks)
            except (KeyError, IndexError, ValueError) as error:
                raise TfmodelsError(f"{self.name} is not a whole BERT encoder: {error!r}.") from None
            module.splitter = pieces.splitter(keep_unknown=True)
            prompts = (module.splitter(tf.constant(words, tf.string))[0].numpy().tolist() for words in self._prompts)
            self._prefixes = [[first, *ids] for ids in prompts]
            module.centre = tf.Variable(np.zeros(self.width, np.float32), trainable=False)
        return module

    @property
    def centre(self) -> tf.Variable:
        """The `[width]` variable that `vectors` subtracts. States share a large common part, which hides the rest."""
        return self.module.centre

    @functools.cached_property
    def pooling(self) -> str:
        """How the encoder's own configuration makes one embedding of a text's states."""
        return hub.read_pooling(self.name)

    def sentences(self, tokens: tf.RaggedTensor, *, passages: bool = False) -> tf.Tensor:
        """Returns `[batch, width]` unit embeddings, or zeros for a text without tokens.

        Args:
            tokens: The texts.
            passages: Whether they are to be found by queries, which matters to the E5 family.
        """

        def pool(pooled: tf.Tensor, group: _Group) -> tf.Tensor:
            if self.pooling == "cls":
                rows = group.states[:, 0]
            elif self.pooling == "max":
                rows = tf.reduce_max(tf.where(group.real[:, :, None], group.states, -np.inf), axis=1)
            else:
                rows = tf.reduce_sum(tf.where(group.real[:, :, None], group.states, 0.0), axis=1)
            return tf.tensor_scatter_nd_update(pooled, group.texts[:, None], rows)

        start = tf.zeros([tokens.nrows(), self.width])
        return tf.math.l2_normalize(self._encode(tokens, passages, pool, start)[0], axis=1)

    def states(self, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each token's mean state, or zeros if no piece was read for it, and whether each text was cut."""

        def add(sums: tf.Tensor, group: _Group) -> tf.Tensor:
            pieces = tf.where(group.tokens >= 0)
            counted = tf.pad(tf.gather_nd(group.states, pieces), [[0, 0], [0, 1]], constant_values=1.0)
            return tf.tensor_scatter_nd_add(sums, tf.gather_nd(group.tokens, pieces)[:, None], counted)

        sums, cut = self._encode(tokens, False, add, tf.zeros([tf.size(tokens.values), self.width + 1]))
        return tf.math.divide_no_nan(sums[:, :-1], sums[:, -1:]), cut

    def vectors(self, states: tf.Tensor) -> tf.Tensor:
        """Centres and scales `[tokens, width]` states. Zeros stay zeros."""
        read = tf.reduce_any(tf.not_equal(states, 0), axis=1, keepdims=True)
        return WORD_NORM * tf.math.l2_normalize(tf.where(read, states - self.centre, 0.0), axis=1)

    def _encode(
        self,
        tokens: tf.RaggedTensor,
        passages: bool,
        collect: Callable[[tf.Tensor, _Group], tf.Tensor],
        start: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what `collect` makes of `start` and each group in turn, and whether each text was cut."""
        layout = Layout.of(tf.cast(tokens.row_lengths(), tf.int32))
        ids, owners = self.module.splitter(tokens.values, layout)
        prefix = self._prefixes[passages]
        most = self.module.bert.positions.shape[0] - len(prefix) - 1
        ids = tf.cast(ids, tf.int32)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(ids), tf.gather(layout.rows, owners), layout.batch)
        starts = tf.cumsum(counts, exclusive=True)
        lengths, order = tf.math.top_k(tf.minimum(counts, most), layout.batch)
        ids, owners, before = tf.pad(ids, [[0, most + 1]]), tf.pad(owners, [[0, most + 1]]), [[0, 0], [len(prefix), 0]]

        # Texts go through in groups of like length, so that a long one never makes its neighbours as costly as itself.
        def encode_group(first: tf.Tensor, collected: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            last = tf.minimum(first + tf.maximum(_PIECES_AT_ONCE // (lengths[first] + len(prefix) + 1), 1), filled)
            places, ends = tf.range(lengths[first] + 1), lengths[first:last, None]
            sources = tf.gather(starts, order[first:last])[:, None] + places
            body = tf.where(places < ends, tf.gather(ids, sources), self._separator)
            real = tf.pad(places <= ends, before, constant_values=True)
            states = self.module.bert(tf.concat([tf.tile([prefix], [last - first, 1]), body], axis=1), real)
            begun = tf.pad(tf.where(places < ends, tf.gather(owners, sources), -1), before, constant_values=-1)
            return last, collect(collected, _Group(order[first:last], states, real, begun))

        filled = tf.reduce_sum(tf.cast(lengths > 0, tf.int32))
        return tf.while_loop(lambda first, _: first < filled, encode_group, (0, start))[1], counts > most


class EncodedTexts:
    """Runs an encoder over any number of texts, in batches. With a cache, it runs once for the same tokens.

    Args:
        encoder: The encoder.
        tokenizer: How texts are read.
        cache: Where the results are kept, if anywhere.
        opening: How many tokens of a text it reads; by default, all.
        by_token: Whether to keep every token's state, for `states`. That takes far more room than `embed` needs.
        passages: As in `SentenceEncoder.sentences`.
    """

    def __init__(
        self,
        encoder: SentenceEncoder,
        tokenizer: Tokenizer,
        cache: Cache | None = None,
        *,
        opening: int | None = None,
        by_token: bool = False,
        passages: bool = False,
    ):
        self.encoder, self._tokenizer, self._cache, self._opening = encoder, tokenizer, cache or Cache(None), opening
        self._key = json.dumps([encoder.key, by_token or [encoder.pooling, passages]]).encode()

        def encode(tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
            if by_token:
                return encoder.states(tokens)[0], tokens.row_splits
            return encoder.sentences(tokens, passages=passages), tf.range(tokens.nrows() + 1)

        signature = [tf.RaggedTensorSpec([None, None], tf.string)]
        self._encode = tf.function(encode, input_signature=signature, autograph=False)

    def states(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Returns the `[tokens, width]` states of a few texts; without `by_token`, their embeddings as the only row."""
        tokens = self._tokenizer(to_strings(texts)).ragged[:, : self._opening]
        read = tf.strings.reduce_join(tokens, axis=1, separator=" ").numpy()
        keys = [hashlib.sha256(self._key + words).digest()[:16] for words in read]
        found = self._cache.get(keys)
        if new := {key: place for place, key in enumerate(keys) if key not in found}:
            states, bounds = self._encode(tf.gather(tokens, list(new.values())))
            each = np.split(states.numpy().astype("<f2"), bounds[1:-1].numpy())
            self._cache.put(added := {key: rows.tobytes() for key, rows in zip(new, each, strict=True)})
            found |= added
        return [np.frombuffer(found[key], "<f2").reshape(-1, self.encoder.width).astype(np.float32) for key in keys]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, width]` unit embeddings; with `by_token`, the direction of each text's mean state."""
        embeddings = np.zeros((len(texts), self.encoder.width), np.float32)
        for places in _shortest_first(texts):
            sums = np.array([states.sum(axis=0) for states in self.states([texts[place] for place in places])])
            embeddings[places] = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)
        return embeddings


def _shortest_first(texts: Sequence[str]) -> Iterator[list[int]]:
    """Yields the places of some texts of like length at a time, so that batches need little padding."""
    order = sorted(range(len(texts)), key=lambda place: (len(texts[place]), texts[place]))
    with progress_bar("Encoding", len(texts), unit="text") as bar:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            yield (places := order[start : start + _TEXTS_AT_ONCE])
            bar.update(len(places))
