import zlib

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.retrieval.duplicates import choose_cuts
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.ranker import Ranker
from tfmodels.retrieval.searching import search
from tfmodels.retrieval.table import Columns
from tfmodels.text.tokenizer import Tokenizer, to_strings

WIDTH = 150


class Toy:
    """An index with no training or export: a word's vector is random, and a text's is the sum of its words'."""

    def __init__(self, rows, *, numbered=False, exact_rows=10_000):
        self.tokenizer, self.columns = Tokenizer(200), Columns.of(rows, "created", show_texts=False)
        index = Index.of(rows.take([]), np.zeros((0, WIDTH), np.float32), self.columns, self.tokenizer)
        index = index.updated(np.arange(0), rows, [self.embed(rows.texts)], self.columns, self.tokenizer, exact_rows)
        description = {**self.columns._asdict(), "numbered": numbered, "encoder_share": 0.0}
        self.metadata = {"index": description, "keyword_weight": 0.6, "settings": {"dimensions": WIDTH}}
        self.index = index._replace(cuts=choose_cuts(index, Ranker.from_metadata(self.metadata)))

    def embed(self, texts):
        words = {word for text in texts for word in text.split()}
        table = {word: np.random.default_rng(zlib.crc32(word.encode())).standard_normal(WIDTH) for word in words}
        sums = np.array([sum(map(table.get, text.split()), np.zeros(WIDTH)) for text in texts], np.float32)
        return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-30)

    def search(self, requests):
        def read(texts, _):
            tokens, truncated = self.tokenizer.split(texts)
            return tokens, tf.constant(self.embed([text.decode() for text in texts.numpy()])), truncated

        outputs = search(to_strings(requests), tf.nest.map_structure(tf.constant, self.index), self.metadata, read)
        return {
            name: array.numpy().astype(str if array.dtype == tf.string else None) for name, array in outputs.items()
        }


@pytest.fixture(scope="session")
def toy():
    return Toy


@pytest.fixture(scope="session")
def random_texts():
    random = np.random.default_rng(0)
    return [" ".join(f"w{word}" for word in random.zipf(1.2, 20) % 3000) for _ in range(1500)]
