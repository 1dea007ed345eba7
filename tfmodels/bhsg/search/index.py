"""Exact search inside the graph: by vectors and keywords, among the rows that a request allows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.embedder import Embedder, map_blocks
from tfmodels.bhsg.search.contents import Contents, Table
from tfmodels.bhsg.search.keywords import TITLE_TOKENS, fingerprints
from tfmodels.bhsg.search.requests import LIKE, NO_KEYWORDS, RESULTS, WHERE, one_line
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.progress import progress_bar
from tfmodels.settings import BHSGSettings
from tfmodels.text.tokenizer import split_words, to_strings

_NO_MATCH = -2.0  # below any cosine
_MOST_OPTIONS = 256
_ENCODED_TOKENS = 128
_ENCODED_AT_ONCE = 256


class Mix(NamedTuple):
    """The keywords' share of a hybrid score, and the encoder's share of the rest."""

    keyword_weight: float
    encoder_share: float

    def scales(self, dimensions: int, width: int) -> np.ndarray:
        """Returns the `[width]` factors that make the product of two rows' vectors a weighted mean of cosines."""
        return np.where(np.arange(width) < dimensions, 1 - self.encoder_share, self.encoder_share).astype(np.float32)


class Index(tf.Module):
    """An index in variables, with the embedder and any encoder that its rows and its queries go through.

    Args:
        embedder: The trained embedder.
        encoder: A pretrained encoder, whose vector follows the embedding.
        settings: The embedder's settings.
        columns: The names of the columns that rows have.
    """

    def __init__(
        self, embedder: Embedder, encoder: ContextualVectors | None, settings: BHSGSettings, columns: Sequence[str]
    ):
        super().__init__()
        self.embedder = embedder
        self.arrays: dict[str, tf.Variable] = {}
        self._settings, self.columns = settings, tuple(columns)
        self.width = settings.dimensions + (encoder.width if encoder else 0)
        self._sentences = None
        if encoder:
            self.encoder = encoder.module
            sentences = tf.function(lambda tokens: encoder.sentences(tokens[:, :_ENCODED_TOKENS]), autograph=False)
            self._sentences = sentences.get_concrete_function(tf.RaggedTensorSpec([None, None], tf.string))

    def fill(self, contents: Contents) -> None:
        """Puts rows into the variables, in place of any earlier ones."""
        with tf.device("CPU"):
            for name, array in contents.arrays().items():
                value = tf.constant(array, tf.string if array.dtype == object else None)
                if name in self.arrays:
                    self.arrays[name].assign(value)
                else:
                    self.arrays[name] = tf.Variable(value, trainable=False, shape=[None, *array.shape[1:]])

    def encode(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `encode` signature: each text's vector, as the index holds it."""
        tokens, truncated = split_words(texts, self._settings.max_tokens)
        embeddings = self.embedder.embed_tokens(tokens)[0]
        vectors = tf.concat([embeddings, self._sentences(tokens)], 1) if self._sentences else embeddings
        return {"vector": tf.ensure_shape(vectors, [None, self.width]), "truncated": truncated}

    def encode_all(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, width]` vectors of any number of texts."""
        if not self._sentences:
            return self.embedder.embed_all(texts)
        vectors = np.empty((len(texts), self.width), np.float32)
        with progress_bar("Encoding", len(texts), unit="text") as bar:
            for first in range(0, len(texts), _ENCODED_AT_ONCE):
                chunk = texts[first : first + _ENCODED_AT_ONCE]
                vectors[first : first + len(chunk)] = self.encode(to_strings(chunk))["vector"]
                bar.update(len(chunk))
        return vectors

    def keyword_scores(self, text: tf.Tensor) -> tf.Tensor:
        """Returns every row's keyword cosine with one text."""
        _, keywords, forms = self._read()
        return keywords.score_query(split_words(text[None], self._settings.max_tokens)[0].values, forms)

    def search(self, requests: tf.Tensor, mix: Mix) -> dict[str, tf.Tensor]:
        """The `search_rows` signature: each request's best `RESULTS` rows, padded with "" and 0."""
        contents = self._read()
        table = contents.table
        options, texts = _split_requests(requests)
        tokens, truncated = split_words(texts, self._settings.max_tokens)
        vectors = self._query_vectors(tokens, contents)
        scales = mix.scales(self._settings.dimensions, self.width)

        def search_block(block: slice) -> tuple[tf.Tensor, ...]:
            liked, errors = self._check(options[block], table)
            own = tf.where(liked[:, None] >= 0, tf.gather(table.vectors, tf.maximum(liked, 0)), vectors[block])
            cosines = tf.matmul(own * scales, table.vectors, transpose_b=True)
            has_vector = tf.reduce_any(tf.not_equal(own, 0), 1)

            def rank(place: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                row = block.start + place
                words = tokens.values[tokens.row_splits[row] : tokens.row_splits[row + 1]]
                weight = tf.where(tf.reduce_any(tf.equal(options[row], NO_KEYWORDS)), 0.0, mix.keyword_weight)
                weight = tf.where(has_vector[place], weight, 1.0)
                allowed = self._allowed(options[row], liked[place], table) & tf.equal(errors[place], "")
                near, comparable = cosines[place], has_vector[place] & table.embedded & allowed
                scores = tf.cond(
                    weight > 0,
                    lambda: _with_keywords(near, comparable, allowed, weight, words, liked[place], contents),
                    lambda: tf.where(comparable, near, _NO_MATCH),
                )
                return tuple(tf.math.top_k(tf.concat([scores, tf.fill([RESULTS], _NO_MATCH)], 0), RESULTS))

            each = tf.TensorSpec([RESULTS]), tf.TensorSpec([RESULTS], tf.int32)
            return (*tf.map_fn(rank, tf.range(tf.size(liked)), fn_output_signature=each), errors)

        types = (
            tf.TensorSpec([None, RESULTS]),
            tf.TensorSpec([None, RESULTS], tf.int32),
            tf.TensorSpec([None], tf.string),
        )
        scores, rows, errors = map_blocks(search_block, tf.size(requests), types)
        found = scores > _NO_MATCH
        rows = tf.where(found, rows, 0)
        outputs = {"ids": tf.where(found, tf.gather(table.ids, rows), ""), "scores": tf.where(found, scores, 0.0)}
        if self.columns:
            names = [name.encode(errors="replace") for name in self.columns]
            outputs["columns"] = tf.ensure_shape(tf.tile([names], [tf.size(requests), 1]), [None, len(names)])
            outputs["cells"] = tf.where(found[:, :, None], tf.gather(table.cells, rows), "")
        return {**outputs, "error": errors, "truncated": truncated}

    def _read(self) -> Contents:
        # Once a variable has been gathered from, every whole read of it makes a copy. So tensors are gathered from.
        return Contents.from_arrays({name: variable.value() for name, variable in self.arrays.items()})

    def _query_vectors(self, tokens: tf.RaggedTensor, contents: Contents) -> tf.Tensor:
        """Returns `[batch, width]`, with zeros where punctuation and stop words are all that a vector would rest on."""

        def if_any(flags: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
            counts = tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), tokens.value_rowids(), tokens.nrows())
            return tf.where(counts[:, None] > 0, vectors, 0.0)

        is_keyword = contents.keywords.look_up(tokens.values)[1]
        embeddings = if_any(is_keyword & self.embedder.knows(tokens.values), self.embedder.embed_tokens(tokens)[0])
        return (
            tf.concat([embeddings, if_any(is_keyword, self._sentences(tokens))], 1) if self._sentences else embeddings
        )

    def _check(self, options: tf.Tensor, table: Table) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the row that each of `[batch, options]` is to be like, or -1; and what is wrong with it, or ""."""
        is_like = tf.equal(tf.strings.substr(options, 0, len(LIKE)), LIKE)
        names = tf.strings.reduce_join(tf.where(is_like, tf.strings.regex_replace(options, f"^{LIKE}", ""), ""), 1)
        asked, none = tf.reduce_any(is_like, 1), tf.fill(tf.shape(names), -1)

        def find() -> tf.Tensor:
            matches = tf.equal(fingerprints(names)[:, None], table.id_keys) & asked[:, None]
            return tf.reduce_max(tf.where(matches, tf.range(tf.size(table.id_keys)), -1), 1)

        liked = tf.cond(tf.reduce_any(asked), find, lambda: none)
        known = [b"", NO_KEYWORDS.encode(), *self._conditions()]
        heads = tf.strings.regex_replace(options, "=.*", "=")
        wrong = ~is_like & ~tf.reduce_any(tf.equal(heads[:, :, None], known), 2)
        first = tf.gather(heads, tf.argmax(tf.cast(wrong, tf.int32), 1), batch_dims=1)
        columns = ", ".join(self.columns).encode(errors="replace") or b"none"
        advice = b"'. The columns of this index are: " + columns + b". Others can be stored with --keep-column."
        errors = tf.where(asked & (liked < 0), "No indexed row has the id '" + names + "'.", "")
        errors = tf.where(tf.reduce_any(wrong, 1), "Cannot search with '" + first + advice, errors)
        too_many = tf.strings.regex_full_match(options[:, -1], r".*\t.*")
        return liked, tf.where(too_many, f"A request can have at most {_MOST_OPTIONS} options.", errors)

    def _conditions(self) -> list[bytes]:
        return [one_line(f"{WHERE}{name}=").encode(errors="replace") for name in self.columns]

    def _allowed(self, options: tf.Tensor, liked: tf.Tensor, table: Table) -> tf.Tensor:
        """Returns a flag for each row, but the liked one, that has one of the wanted values in every named column."""
        others = tf.not_equal(tf.range(tf.size(table.id_keys)), liked)
        if not self.columns:
            return others
        named = tf.equal(tf.strings.regex_replace(options, "=.*", "=")[:, None], self._conditions())
        columns = tf.where(tf.reduce_any(named, 0))[:, 0]

        def filtered() -> tf.Tensor:
            wanted, cells = tf.sort(fingerprints(options)), tf.gather(table.cell_keys, columns, axis=1)
            places = tf.minimum(tf.searchsorted(wanted, tf.reshape(cells, [-1])), tf.size(wanted) - 1)
            return others & tf.reduce_all(tf.equal(tf.reshape(tf.gather(wanted, places), tf.shape(cells)), cells), 1)

        return tf.cond(tf.size(columns) > 0, filtered, lambda: others)


def _with_keywords(
    cosines: tf.Tensor,
    comparable: tf.Tensor,
    allowed: tf.Tensor,
    weight: tf.Tensor,
    tokens: tf.Tensor,
    liked: tf.Tensor,
    contents: Contents,
) -> tf.Tensor:
    """Returns one request's hybrid scores. For a short query, a row of a higher tier always comes first."""
    _, keywords, forms = contents
    matches = tf.cond(liked >= 0, lambda: keywords.score_row(liked), lambda: keywords.score_query(tokens, forms))
    scores = cosines + weight * (matches - cosines)

    def in_tiers() -> tf.Tensor:
        tiers = tf.cast(tf.where(allowed, keywords.tiers(tokens, forms), 0), tf.float32)
        return tf.where(tiers > 0, tiers + tf.maximum(scores, 0.0), scores) / (1 + tf.reduce_max(tiers))

    ranked = tf.cond((liked < 0) & (tf.size(tokens) <= TITLE_TOKENS), in_tiers, lambda: scores)
    return tf.where(comparable | (allowed & (matches > 0)), ranked, _NO_MATCH)


def _split_requests(requests: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `[batch, options]`, padded with "", and the queries. A request of one line is a query."""

    def split(strings: tf.Tensor, separator: str, most: int, least_width: int) -> tf.Tensor:
        parts = tf.raw_ops.StringSplitV2(input=strings, sep=separator, maxsplit=most)
        shape = tf.stack([tf.size(strings, tf.int64), tf.maximum(parts.shape[1], least_width)])
        return tf.raw_ops.SparseToDense(
            sparse_indices=parts.indices, output_shape=shape, sparse_values=parts.values, default_value=""
        )

    lines = split(requests, "\n", 1, 2)
    has_options = tf.strings.length(lines[:, 0]) < tf.strings.length(requests)
    head = tf.strings.unicode_transcode(tf.where(has_options, lines[:, 0], ""), "UTF-8", "UTF-8")
    options = split(head, "\t", _MOST_OPTIONS - 1, 1)  # any further ones stay joined to the last, and are refused
    return tf.ensure_shape(options, [None, None]), tf.where(has_options, lines[:, 1], requests)
