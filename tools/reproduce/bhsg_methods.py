"""BHSG and the unsupervised baselines of its paper, each from raw texts to named feature matrices.

A method learns from `learning` and returns a row of features for each of `texts`.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from gensim.models import Word2Vec
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from tfmodels import BitermTopicModel
from tfmodels.bhsg.dataset import Records, read_records, write_records
from tfmodels.bhsg.embedder import Embedder
from tfmodels.bhsg.trainer import Trainer
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import BHSGSettings
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.training.strategy import make_strategy

DEFAULTS = BHSGSettings()
TOPICS = 100

Texts = Sequence[str]
Features = dict[str, Any]


def tokenize(texts: Texts) -> list[list[str]]:
    """Splits texts as BHSG does, so that every method sees the same tokens."""
    chunks = Tokenizer(DEFAULTS.max_tokens, DEFAULTS.clean_mail).split_in_chunks(texts)
    return [[word.decode() for word in words] for tokens, _ in chunks for words in tokens.to_list()]


def fit_bhsg(learning: Texts, settings: BHSGSettings) -> tuple[Records, np.ndarray]:
    """Returns the records of the texts, and the word vectors trained on them."""
    with tempfile.TemporaryDirectory() as scratch:
        write_records(learning, settings, f"{scratch}/records")
        records = read_records(f"{scratch}/records")
        trainer = Trainer(records, settings, make_strategy())
        trainer.train(f"{scratch}/checkpoints", Board(scratch, enabled=False))
    return records, trainer.words.vectors.numpy()


def bhsg(learning: Texts, texts: Texts, representations: str = "twd", settings: BHSGSettings = DEFAULTS) -> Features:
    """BHSG-t, BHSG-w and BHSG-d, from one training."""
    records, vectors = fit_bhsg(learning, settings)
    return {
        f"BHSG-{name}": Embedder(vectors, records, learning, replace(settings, representation=name)).embed_all(texts)
        for name in representations
    }


def bag_of_words(learning: Texts, texts: Texts) -> Features:
    """TF-IDF, and LSI: its projection onto as many dimensions as BHSG has."""
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32)
    projection = TruncatedSVD(DEFAULTS.dimensions, random_state=0).fit(vectorizer.fit_transform(tokenize(learning)))
    weights = scipy.sparse.csr_matrix(vectorizer.transform(tokenize(texts)))
    return {"TF-IDF": weights, "LSI": projection.transform(weights)}


def lda(learning: Texts, texts: Texts) -> Features:
    """Online LDA, without the rarest and the most common words."""
    vectorizer = CountVectorizer(analyzer=list, min_df=5, max_df=0.2, dtype=np.float32)
    model = LatentDirichletAllocation(TOPICS, learning_method="online", max_iter=5, random_state=0)
    model.fit(vectorizer.fit_transform(tokenize(learning)))
    return {"LDA": model.transform(vectorizer.transform(tokenize(texts)))}


def btm(learning: Texts, texts: Texts) -> Features:
    """The Biterm Topic Model."""
    return {"BTM": BitermTopicModel(n_topics=TOPICS, max_iter=100).fit(learning).transform(texts)}


def word2vec(learning: Texts, dimensions: int) -> Any:
    """Returns skip-gram vectors. Each of its epochs does the work of several of a paragraph vector's."""
    words = tokenize(learning)
    return Word2Vec(words, sg=1, **{**_options(words), "vector_size": dimensions, "epochs": _epochs(words) // 2}).wv


def vector_average(learning: Texts, texts: Texts) -> Features:
    """The mean of a text's word2vec vectors."""
    vectors = word2vec(learning, DEFAULTS.dimensions)
    return {"VecAvg": np.array([vectors.get_mean_vector(words or [""]) for words in tokenize(texts)])}


def paragraph_vectors(name: str, learning: Texts, texts: Texts, **variant: int) -> Features:
    """Gensim's Doc2Vec. If it has learned from every text their vectors are read; otherwise all are inferred."""
    words = tokenize(learning)
    model = Doc2Vec([TaggedDocument(tokens, [row]) for row, tokens in enumerate(words)], **_options(words), **variant)
    rows = {text: row for row, text in enumerate(learning)}
    if all(text in rows for text in texts):
        return {name: model.dv.vectors[[rows[text] for text in texts]]}
    return {name: np.array([model.infer_vector(tokens) for tokens in tokenize(texts)])}


def _options(words: Sequence[Sequence[str]]) -> dict[str, Any]:
    shared = {"vector_size": DEFAULTS.dimensions, "negative": DEFAULTS.negatives, "sample": DEFAULTS.subsampling}
    return {**shared, "epochs": _epochs(words), "min_count": 2, "workers": 1, "seed": 0}


def _epochs(words: Sequence[Sequence[str]]) -> int:
    """At least as many as BHSG takes, and up to twice as many on a small corpus."""
    return int(np.clip(round(12_000_000 / sum(map(len, words))), 10, 50))
