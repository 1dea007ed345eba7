"""Embedding any text inside the graph, with no random draw and no dependence on its batch."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.dataset import Bags, Records, keep_probabilities
from tfmodels.bhsg.objective import document_pairs, squared_lengths, topic_correlations
from tfmodels.exports.revising import blank_words
from tfmodels.exports.variables import list_variables, read_variables
from tfmodels.settings import BHSGSettings
from tfmodels.text.vocabulary import UNKNOWN

_FREQUENT_WORDS = 16_384
_RARE_UNIT = 0.1675  # in standard deviations: half the best spacing of 16 even levels for a normal distribution
_WHITENING_TEXTS = 10_000
_BLOCK_TEXTS = 16
# t depends on d through the words' weights alone, so a rough d serves it as well as an exact one.
_DEFAULT_STEPS = {"t": 1, "w": 0, "d": 5}
_NEGATIVE_DRAWS = {"t": 256, "w": 1, "d": 2048}


class Words(NamedTuple):
    """Some words' vectors, as `[words, dimensions]` whole numbers times `[words]` scales, and their squared lengths.

    The scales are cheaper to apply to the other side of a product.
    """

    levels: tf.Tensor
    scales: tf.Tensor
    squared_lengths: tf.Tensor

    def products(self, vectors: tf.Tensor) -> tf.Tensor:
        """Returns the `[vectors, words]` dot products."""
        return tf.matmul(vectors, self.levels, transpose_b=True) * self.scales

    def sums(self, weights: tf.Tensor) -> tf.Tensor:
        """Returns a weighted sum of the words for each row of `[rows, words]` weights."""
        return tf.matmul(weights * self.scales, self.levels)


class WordVectors(tf.Module):
    """A `[vocabulary, dimensions]` table, most frequent words first: eight bits a number for those, else four."""

    def __init__(self, vectors: np.ndarray):
        super().__init__()
        frequent, rare = vectors[:_FREQUENT_WORDS], vectors[_FREQUENT_WORDS:]
        scales = np.concatenate([np.abs(frequent).max(1) / 127, _RARE_UNIT * np.sqrt(np.square(rare).mean(1))])
        levels = vectors / np.maximum(scales, 1e-30)[:, None]
        # A rare word's levels are the odd numbers from -15 to 15, two to a byte.
        halves = np.rint((levels[_FREQUENT_WORDS:] + 15) / 2).clip(0, 15).astype(np.uint8)
        low, high = np.hsplit(np.pad(halves, [[0, 0], [0, vectors.shape[1] % 2]]), 2)
        self._frequent = tf.Variable(np.rint(levels[:_FREQUENT_WORDS]).astype(np.int8), trainable=False)
        self._rare = tf.Variable(low + 16 * high, trainable=False) if len(rare) else None
        self._scales = tf.Variable(scales.astype(np.float32), trainable=False)
        self._squared_lengths = tf.Variable(np.square(vectors).sum(1, np.float32), trainable=False)

    def __call__(self, ids: tf.Tensor) -> Words:
        """Returns the rows at `ids`."""
        levels = tf.gather(self._frequent, tf.minimum(ids, _FREQUENT_WORDS - 1))
        if self._rare is not None:
            places = tf.where(ids >= _FREQUENT_WORDS)
            packed = tf.gather(self._rare, tf.gather(ids, places[:, 0]) - _FREQUENT_WORDS)
            halves = tf.concat([tf.bitwise.bitwise_and(packed, 15), tf.bitwise.right_shift(packed, 4)], 1)
            rare = 2 * tf.cast(halves[:, : levels.shape[1]], tf.int8) - 15
            levels = tf.tensor_scatter_nd_update(levels, places, rare)
        return Words(tf.cast(levels, tf.float32), tf.gather(self._scales, ids), tf.gather(self._squared_lengths, ids))


class Embedder(tf.Module):
    """BHSG-t, BHSG-w or BHSG-d of raw texts.

    Args:
        word_vectors: The trained `[vocabulary, dimensions]` table of w.
        records: What it was trained on.
        texts: The texts behind those records, from which the whitening is measured.
        settings: Which representation, and how to compute it.

    Attributes:
        tokenizer: That of the records.
        embed_tokens: From tokens to `[batch, dimensions]` unit vectors, zero where no word is known, and the known
            words' count. It is traced once, and shared by every signature.
    """

    def __init__(self, word_vectors: np.ndarray, records: Records, texts: Sequence[str], settings: BHSGSettings):
        super().__init__()
        self._settings, self.tokenizer = settings, records.tokenizer
        keep = keep_probabilities(records.vocabulary.counts, settings.subsampling)
        rarity = np.log((records.documents + 1) / (records.document_counts + 0.5))
        importance = rarity**settings.idf_power * records.burstiness**settings.burstiness_power
        frequencies = keep * records.document_counts
        negatives, noise = _spread_negatives(frequencies, _NEGATIVE_DRAWS[settings.representation])

        self._table = records.vocabulary.table()
        self._vectors = WordVectors(word_vectors)
        self._keep = _frozen(keep)
        self._importance = _frozen(importance if settings.term_weighting == "tfidf" else keep)
        self._negatives, self._noise = tf.Variable(negatives, dtype=tf.int32, trainable=False), _frozen(noise)
        self._preconditioner = _frozen(_inverse_curvature(word_vectors, frequencies, settings))
        self._centre, self._whitener = _frozen(np.zeros(settings.dimensions)), _frozen(np.eye(settings.dimensions))
        token_lists = tf.RaggedTensorSpec([None, None], tf.string)
        self.embed_tokens = tf.function(self._embed_tokens, autograph=False).get_concrete_function(token_lists)
        if settings.whitening:
            chosen = np.random.default_rng(0).permutation(len(texts))[:_WHITENING_TEXTS]
            self._fit_whitening(self.embed_all([texts[row] for row in chosen]))

    def serve(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `serving_default` signature."""
        tokens, truncated = self.tokenizer.split(texts)
        embedding, known_words = self.embed_tokens(tokens)
        return {"embedding": embedding, "known_words": known_words, "truncated": truncated}

    def embed_all(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, dimensions]` embeddings of any number of texts."""
        embeddings, done = np.empty((len(texts), self._settings.dimensions), np.float32), 0
        for tokens, cut in self.tokenizer.split_in_chunks(texts):
            embeddings[done : done + len(cut)] = self.embed_tokens(tokens)[0]
            done += len(cut)
        return embeddings

    def knows(self, words: tf.Tensor) -> tf.Tensor:
        """Returns whether each word has a vector."""
        return tf.not_equal(self._table.lookup(words), UNKNOWN)

    def _embed_tokens(self, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = tf.cast(self._table.lookup(tokens.values), tf.int32)
        known = tf.where(tf.not_equal(ids, UNKNOWN))[:, 0]
        splits = tf.searchsorted(known, tokens.row_splits)
        ids = tf.gather(ids, known)

        def embed_block(rows: slice) -> tf.Tensor:
            bounds = splits[rows.start : rows.stop + 1]
            block = tf.RaggedTensor.from_row_splits(ids[bounds[0] : bounds[-1]], bounds - bounds[0], validate=False)
            return self._represent(block)

        raw = _map_blocks(embed_block, tf.size(splits) - 1, self._settings.dimensions)
        known_words = splits[1:] - splits[:-1]
        embedding = _unit(tf.matmul(_unit(raw) - self._centre, self._whitener))
        return tf.where(known_words[:, None] > 0, embedding, 0.0), known_words

    def _represent(self, ids: tf.RaggedTensor) -> tf.Tensor:
        settings = self._settings
        bags = Bags.of(ids, None if settings.representation == "w" else self._negatives.value())
        words = self._vectors(bags.words)
        weights = bags.weighted(self._importance, settings)
        if settings.representation != "w":
            documents, scores = self._infer_documents(bags, words)
            if settings.representation == "d":
                return documents
            rows, columns = tf.unstack(bags.cells, axis=1)
            squares = tf.gather(squared_lengths(documents), rows) + tf.gather(words.squared_lengths, columns)
            # Eqs. 5 and 6 divide t by two sums, which change its length alone.
            weights *= topic_correlations(squares, tf.gather_nd(scores, bags.cells), settings.topic_weighting)
        return words.sums(bags.matrix(weights))

    def _infer_documents(self, bags: Bags, words: Words) -> tuple[tf.Tensor, tf.Tensor]:
        """Descends Eq. 3 from d = 0 against fixed negatives. Returns d, and its products with `words`."""
        settings = self._settings
        positives = bags.matrix(bags.weighted(self._keep, settings))
        positives *= tf.math.reciprocal_no_nan(tf.reduce_sum(positives, 1, keepdims=True))
        noise = tf.pad(self._noise, [[0, tf.size(bags.words) - tf.size(self._noise)]])
        pairs = document_pairs(positives, noise, settings.negatives)

        documents, scores = tf.zeros([bags.documents, settings.dimensions]), tf.zeros_like(positives)
        for _ in range(settings.inference_steps or _DEFAULT_STEPS[settings.representation]):
            gradient = words.sums(pairs * tf.sigmoid(scores) - positives) + settings.weight_decay * documents
            direction = tf.matmul(gradient, self._preconditioner)
            change = words.products(direction)
            # The logistic loss curves by at most 1/4, so a step of this length never makes it worse.
            bend = tf.reduce_sum(pairs * tf.square(change), 1) / 4 + settings.weight_decay * squared_lengths(direction)
            length = (tf.reduce_sum(gradient * direction, 1) / (bend + 1e-20))[:, None]
            documents, scores = documents - length * direction, scores - length * change
        return documents, scores

    def _fit_whitening(self, embeddings: np.ndarray) -> None:
        """Removes what all texts share, and evens out the variance of the directions that remain."""
        # Counting the origin as one more text keeps a corpus of identical texts from being centred on itself.
        points = np.vstack([embeddings[embeddings.any(1)], np.zeros(embeddings.shape[1])])
        centre = points.mean(0)
        variances, directions = np.linalg.eigh(np.cov(points.T, bias=True).reshape(len(centre), -1))
        scales = (variances / max(variances.mean(), 1e-12) + 0.1) ** (-self._settings.whitening / 2)
        self._centre.assign(centre.astype(np.float32))
        self._whitener.assign(((directions * scales) @ directions.T).astype(np.float32))


def forget_words(folder: Path, words: Collection[bytes]) -> dict[str, np.ndarray]:
    """Takes words out of the vocabulary of a model that is not yet published. Returns the variables to go with that.

    Their vectors become zeros, except for those among the fixed negatives, on which every embedding depends.
    """
    keys = {key.split("/")[-3]: key for key in list_variables(folder) if "embedder/" in key}
    names = [name for name in ("_negatives", "_scales", "_squared_lengths", "_frequent", "_rare") if name in keys]
    tables = read_variables(folder, [keys[name] for name in names])
    blanked = blank_words(folder, words, len(tables[keys["_scales"]]))
    ids = np.setdiff1d(np.array(blanked, int), tables.pop(keys["_negatives"]))
    for key, table in tables.items():
        places = ids - _FREQUENT_WORDS * (key == keys.get("_rare"))
        table[places[(places >= 0) & (places < len(table))]] = 0
    return tables


def _map_blocks(function: Callable[[slice], tf.Tensor], rows: tf.Tensor, width: int) -> tf.Tensor:
    """Joins the `[rows, width]` results of `function` on slices of a few rows, so that its memory is bounded."""
    blocks = tf.maximum((rows + _BLOCK_TEXTS - 1) // _BLOCK_TEXTS, 1)

    def run(block: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        part = slice(block * _BLOCK_TEXTS, tf.minimum((block + 1) * _BLOCK_TEXTS, rows))
        return block + 1, results.write(block, function(part))

    empty = tf.TensorArray(tf.float32, blocks, infer_shape=False, element_shape=[None, width])
    return tf.while_loop(lambda block, _: block < blocks, run, (0, empty), parallel_iterations=4)[1].concat()


def _inverse_curvature(word_vectors: np.ndarray, frequencies: np.ndarray, settings: BHSGSettings) -> np.ndarray:
    """Returns the damped inverse Hessian of Eq. 3 at d = 0, for a text that uses words as the whole corpus does."""
    covariance = (word_vectors.T * (frequencies / frequencies.sum()).astype(np.float32)) @ word_vectors
    curvature = (1 + settings.negatives) / 4 * covariance.astype(np.float64)
    return np.linalg.inv(
        curvature + (settings.weight_decay + np.trace(curvature) / len(curvature)) * np.eye(len(curvature))
    )


def _spread_negatives(frequencies: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct words at evenly spaced quantiles of the frequencies, and the share each stands for."""
    quantiles = (np.arange(count) + 0.5) / count
    totals = np.cumsum(frequencies)
    words, draws = np.unique(np.searchsorted(totals, quantiles * totals[-1]), return_counts=True)
    return words.astype(np.int32), draws / count


def _frozen(values: np.ndarray) -> tf.Variable:
    return tf.Variable(values.astype(np.float32, copy=False), trainable=False)


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, 1, epsilon=1e-30)
