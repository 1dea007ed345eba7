"""What a BHSG export holds and offers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.embedder import Embedder
from tfmodels.exports.writing import Servable
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.keywords import Keywords
from tfmodels.retrieval.requests import SIGNATURE, make_request
from tfmodels.retrieval.searching import search
from tfmodels.text.encoder import OPENING, EncodedTexts, SentenceEncoder


class Vectorizer(tf.Module):
    """Gives rows and queries their vectors: the trained embedding, followed by a pretrained encoder's if one is set."""

    def __init__(self, embedder: Embedder, encoder: SentenceEncoder | None):
        super().__init__()
        self.embedder, self.tokenizer, self.encoder = embedder, embedder.tokenizer, None
        if encoder:
            self.encoder = encoder.module
            self._encoded = EncodedTexts(encoder, self.tokenizer, opening=OPENING, passages=True)
            self._queries, self._passages = (_trace(encoder, passages=each) for each in (False, True))

    def encode(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `encode` signature: each text's vector, as the index holds it."""
        tokens, truncated = self.tokenizer.split(texts)
        parts = [self.embedder.embed_tokens(tokens)[0], *([self._passages(tokens)] if self.encoder else [])]
        return {"vector": tf.concat(parts, 1), "truncated": truncated}

    def encode_all(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the `[texts, width]` vectors of any number of texts."""
        embeddings = self.embedder.embed_all(texts)
        return np.hstack([embeddings, self._encoded.embed(texts)]) if self.encoder else embeddings

    def read_queries(self, texts: tf.Tensor, keywords: Keywords) -> tuple[tf.RaggedTensor, tf.Tensor, tf.Tensor]:
        """A `QueryReader`. A vector that would rest on punctuation and stop words alone is zeros."""
        tokens, truncated = self.tokenizer.split(texts)

        def if_any(flags: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
            counts = tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), tokens.value_rowids(), tokens.nrows())
            return tf.where(counts[:, None] > 0, vectors, 0.0)

        is_keyword = keywords.look_up(tokens.values)[1]
        parts = [if_any(is_keyword & self.embedder.knows(tokens.values), self.embedder.embed_tokens(tokens)[0])]
        parts += [if_any(is_keyword, self._queries(tokens))] if self.encoder else []
        return tokens, tf.concat(parts, 1), truncated


def _trace(encoder: SentenceEncoder, *, passages: bool) -> Callable[[tf.RaggedTensor], tf.Tensor]:
    sentences = tf.function(lambda tokens: encoder.sentences(tokens[:, :OPENING], passages=passages), autograph=False)
    return sentences.get_concrete_function(tf.RaggedTensorSpec([None, None], tf.string))


def make_servable(
    vectorizer: Vectorizer, index: Index, metadata: Mapping[str, Any], files: Mapping[str, bytes]
) -> Servable:
    """Returns the model to write."""
    module = tf.Module()
    module.vectorizer, module.arrays = vectorizer, index.variables()

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def search_rows(requests: tf.Tensor) -> dict[str, tf.Tensor]:
        return search(requests, Index.from_variables(module.arrays), metadata, vectorizer.read_queries)

    def search_ids(texts: tf.Tensor, *, hybrid: bool = True) -> dict[str, tf.Tensor]:
        outputs = search_rows(make_request(hybrid=hybrid) + texts)
        return {name: outputs[name] for name in ("ids", "scores", "truncated")}

    signatures = {
        "serving_default": vectorizer.embedder.serve,
        "search": search_ids,
        "search_hybrid": search_ids,
        "search_vectors": lambda texts: search_ids(texts, hybrid=False),
        SIGNATURE: search_rows,
        **({"encode": vectorizer.encode} if vectorizer.encoder else {}),
    }
    return Servable("bhsg", module, signatures, metadata, files)
