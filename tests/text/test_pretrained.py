import gzip
import io
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text.pretrained import WORD_NORM, load_pretrained
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vector_files import read_vectors, write_word2vec
from tfmodels.text.vocabulary import index_texts

WORDS = ["Card", "card", "Zürich", "rare", "rarer"]
VECTORS = np.random.default_rng(0).normal(size=(5, 6)).astype(np.float32).round(3)


def vocabulary_of(*texts):
    return index_texts(texts, Tokenizer(99), max_vocabulary=999)[0]


def as_text():
    file = io.StringIO()
    write_word2vec(file, WORDS, VECTORS)
    return file.getvalue().encode()


FORMATS = {
    "word2vec text": as_text(),
    "fastText": as_text().replace(b"\n", b" \r\n"),
    "GloVe": as_text().split(b"\n", 1)[1],
    "gzip": gzip.compress(as_text()),
    "binary": b"5 6\n" + b"".join(w.encode() + b" " + v.tobytes() + b"\n" for w, v in zip(WORDS, VECTORS, strict=True)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_files_give_their_first_and_wanted_words(name, tmp_path):
    (tmp_path / "vectors").write_bytes(FORMATS[name])
    words, vectors = read_vectors(tmp_path / "vectors", {"rarer"}, limit=2)
    assert words == ["card", "zürich", "rarer"]
    np.testing.assert_allclose(vectors, VECTORS[[1, 2, 4]], atol=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "first line"),
        (b"a 1 2\nb 1\n", "line 2"),
        (FORMATS["binary"][:-9], "after 4 of 5"),
        (b"a 1 nan\n", "finite"),
        (FORMATS["gzip"][:-20], "unfinished gzip"),
    ],
)
def test_bad_files_are_refused(content, cause, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(TfmodelsError, match=cause):
        read_vectors(tmp_path / "vectors", (), limit=9)


def test_a_word_gets_the_direction_of_its_pieces(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\ncafe\n##s\ncard\nCard\n")
    safetensors.numpy.save_file({"embeddings.word_embeddings.weight": VECTORS}, tmp_path / "model.safetensors")
    lookup = load_pretrained(str(tmp_path), vocabulary_of("card"), 99)
    cafe, plural, card = VECTORS[1:4] - VECTORS[1:4].mean(axis=0)
    expected = [WORD_NORM * vector / np.linalg.norm(vector) for vector in (card, cafe + plural)]
    found = lookup(tf.constant(["card", "cafés", "💳", "\u0301"]))
    np.testing.assert_allclose(found, [*expected, np.zeros(6), np.zeros(6)], atol=0.04)


def test_poor_coverage_is_reported_and_wide_tables_are_narrowed(tmp_path):
    (tmp_path / "small.vec").write_bytes(as_text())
    with pytest.warns(TfmodelsWarning, match="only 25% of the tokens"):
        vectors = load_pretrained(str(tmp_path / "small.vec"), vocabulary_of("card a b c"), 3)
    assert (len(vectors.entries), vectors(tf.constant(["card"])).shape) == (4, (1, 3))


def test_a_missing_file_is_not_taken_for_a_hub_id():
    with pytest.raises(TfmodelsError, match="no file or folder"):
        load_pretrained("missing.vec", vocabulary_of("card"), 9)


def test_an_unreachable_hub_is_an_error(tmp_path):
    with socket.socket() as closed:  # bound and not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        no_waiting = "import time; time.sleep = lambda seconds: None"  # the client retries for half a minute
        code = f"{no_waiting}; from tfmodels.text import hub; hub.read_vocabulary({DEFAULT_VECTORS!r})"
        result = subprocess.run([sys.executable, "-c", code], env=os.environ | hub, capture_output=True, text=True)
    assert "TfmodelsError: No word vectors" in result.stderr
    assert "pass --vectors" in result.stderr
