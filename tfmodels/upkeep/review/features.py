"""Texts as vectors, for the quick linear models that review a file before any network is trained on it."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from tfmodels.errors import TfmodelsError, warn
from tfmodels.progress import progress_bar
from tfmodels.quiet import load_tensorflow

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"
_VIEWS: tuple[tuple[int, dict[str, Any]], ...] = (  # how many characters of a text each reads, and how
    (10_000, {"token_pattern": _WORD}),
    (10_000, {"token_pattern": _WORD, "ngram_range": (1, 2)}),
    (500, {"analyzer": "char_wb", "ngram_range": (2, 4)}),
)
_ENCODED_TOKENS = 128
_TEXTS_AT_ONCE = 512


def spelling_vectors(texts: Sequence[str]) -> sparse.csr_matrix:
    """Returns unit TF-IDF vectors of words, pairs and character n-grams, over the terms that texts share."""
    views = [sparse.csr_matrix((len(texts), 1), dtype=np.float32)]
    for reach, options in _VIEWS:
        vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2, max_features=100_000, dtype=np.float32, **options)
        with contextlib.suppress(ValueError):  # no two texts share a term
            views.append(vectorizer.fit_transform(text[:reach] for text in texts))
    return normalize(sparse.hstack(views, format="csr"))


def meaning_vectors(texts: Sequence[str], encoder: str | None) -> np.ndarray | None:
    """Returns an encoder's centred unit vectors of the texts' openings, or None if there is no encoder to be had."""
    if encoder is None:
        return None
    load_tensorflow()
    import tensorflow as tf

    from tfmodels.layers.contextual import ContextualVectors
    from tfmodels.text.tokenizer import split_words, to_strings

    try:
        model = ContextualVectors(encoder)
    except TfmodelsError:  # there is no flag with which to ask for less
        warn(f"The encoder {encoder} could not be loaded, so texts are compared by their spelling alone.")
        return None
    encode = tf.function(
        lambda strings: model.sentences(split_words(strings, _ENCODED_TOKENS, True)[0]), autograph=False
    )
    encode = encode.get_concrete_function(tf.TensorSpec([None], tf.string))
    parts = []
    with progress_bar("Encoding", len(texts), unit="text") as bar:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            parts.append(encode(to_strings(texts[start : start + _TEXTS_AT_ONCE])).numpy())
            bar.update(len(parts[-1]))
    vectors = np.concatenate(parts)
    return normalize(vectors - vectors.mean(axis=0))


def joined(spelling: sparse.csr_matrix, meaning: np.ndarray | None, weight: float) -> sparse.csr_matrix:
    """Returns both side by side as unit vectors, with this much of the meaning."""
    if meaning is None:
        return spelling
    return normalize(sparse.hstack([spelling, sparse.csr_matrix(weight * meaning)], format="csr"))
