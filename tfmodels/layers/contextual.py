"""Word vectors that depend on their text: a frozen encoder's states, computed in the graph."""

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.layers.bert import Bert
from tfmodels.text import hub
from tfmodels.text.pretrained import WORD_NORM, PieceSplitter

_PIECES_AT_ONCE = 1024


class ContextualVectors:
    """Gives each token the mean of its pieces' states, centred and scaled like any pretrained word vector.

    Args:
        encoder: A BERT with a WordPiece vocabulary, by hub id or folder.

    Attributes:
        module: Holds the variables and tables, for an export.
        centre: The `[width]` variable that is subtracted. States share a large common part, which hides the rest.
    """

    def __init__(self, encoder: str):
        config, pieces = hub.read_config(encoder), hub.read_pieces(encoder)
        ids = {piece: position for position, piece in enumerate(pieces)}
        try:
            self._bert = Bert(config, hub.read_weights(encoder))
            prefix = hub.text_prefix(encoder)
            self._prefix, self._separator = [ids[piece] for piece in ("[CLS]", *prefix)], ids["[SEP]"]
            self._max_pieces = config["max_position_embeddings"] - len(self._prefix) - 1
        except KeyError as error:
            raise TfmodelsError(f"{encoder} is not a whole BERT encoder: it lacks {error}.") from None
        self.name = encoder
        self.width: int = config["hidden_size"]
        self.module = tf.Module()
        self.module.splitter = PieceSplitter(pieces, pieces=True, unknown=ids["[UNK]"])
        self.module.bert = self._bert
        self.module.centre = self.centre = tf.Variable(np.zeros(self.width, np.float32), trainable=False)

    def sentences(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """Returns `[batch, width]`: the direction of each text's mean state, or zeros if it has no tokens."""
        sums = tf.math.unsorted_segment_sum(self.states(tokens)[0], tokens.value_rowids(), tokens.nrows())
        return tf.math.l2_normalize(sums, axis=1)

    def vectors(self, states: tf.Tensor) -> tf.Tensor:
        """Centres and scales `[tokens, width]` states. Zeros stay zeros."""
        read = tf.reduce_any(tf.not_equal(states, 0), axis=1, keepdims=True)
        return WORD_NORM * tf.math.l2_normalize(tf.where(read, states - self.centre, 0.0), axis=1)

    def states(self, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each token's mean state, or zeros if the encoder did not read it, and whether each text was cut."""
        ids, owners = self.module.splitter(tokens.values)
        ids, batch, count = tf.cast(ids, tf.int32), tokens.nrows(tf.int32), tf.size(tokens.values)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(ids), tf.gather(tokens.value_rowids(), owners), batch)
        starts = tf.cumsum(counts, exclusive=True)
        lengths, order = tf.math.top_k(tf.minimum(counts, self._max_pieces), batch)
        padded_ids = tf.pad(ids, [[0, self._max_pieces + 1]])

        # Texts go through in groups of like length, so that a long one never makes its neighbours as costly as itself.
        def encode_group(first: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            last = first + tf.maximum(_PIECES_AT_ONCE // (lengths[first] + len(self._prefix) + 1), 1)
            places, ends = tf.range(lengths[first] + 1), lengths[first:last, None]
            sources = tf.gather(starts, order[first:last])[:, None] + places
            body = tf.where(places < ends, tf.gather(padded_ids, sources), self._separator)
            group = tf.concat([tf.tile([self._prefix], [tf.shape(body)[0], 1]), body], axis=1)
            real = tf.pad(places <= ends, [[0, 0], [len(self._prefix), 0]], constant_values=True)
            states, pieces = self._bert(group, real)[:, len(self._prefix) :], tf.where(places < ends)
            counted = tf.pad(tf.gather_nd(states, pieces), [[0, 0], [0, 1]], constant_values=1.0)
            return last, tf.tensor_scatter_nd_add(
                sums, tf.gather(owners, tf.gather_nd(sources, pieces))[:, None], counted
            )

        filled = tf.reduce_sum(tf.cast(lengths > 0, tf.int32))
        _, sums = tf.while_loop(lambda first, _: first < filled, encode_group, (0, tf.zeros([count, self.width + 1])))
        return tf.math.divide_no_nan(sums[:, :-1], sums[:, -1:]), counts > self._max_pieces
