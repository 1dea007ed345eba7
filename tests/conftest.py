import functools
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from tfmodels.__main__ import main

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

# Started in the background, pytest would ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("TFMODELS_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the public data sets are not here: set TFMODELS_DATA_DIR")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    """The texts and labels of the bundled sample."""
    from tfmodels.data.loading import load_corpus
    from tfmodels.data.source import Source

    rows = load_corpus(Source()).train
    return list(rows.texts), [names[0] for names in rows.labels]


@pytest.fixture(scope="session")
def tiny():
    """Settings for a classifier that needs no download and trains in moments."""
    sizes = {"vector_width": 16, "filters": 8, "lstm_units": 8, "topics": 4, "topic_sweeps": 10}
    sizes["min_validation_rows"] = 0  # one fit, and no folds
    return {**sizes, "vectors": "none", "epochs": 4, "learning_rate": 0.02, "batch_size": 32, "vector_noise": 0.1}


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    """A folder in which the README's first command has run, with `run/` and `model/`."""
    from tfmodels import train

    folder = tmp_path_factory.mktemp("sample")
    assert train.main(["--run-dir", str(folder / "run"), "--export-dir", str(folder / "model")]) == 0
    return folder


LABELS = ["billing", "a label too long for TensorFlow to store in place: 卡"]


@pytest.fixture(scope="session")
def make_servable():
    """Returns a maker of toy classifiers, with a tokenizer, a table, weights, a loop and a gradient inside."""
    import tensorflow as tf
    import tensorflow_text

    from tfmodels.exports.writing import Servable

    def make(mark=1, rows=3):
        module = tf.Module()
        words = tf.lookup.KeyValueTensorInitializer(["refund", "card"], tf.constant([1, 2], tf.int64))
        module.table = tf.lookup.StaticHashTable(words, 0)
        weights = np.zeros((rows, 2), np.float32)
        weights[1:3] = 2 * np.eye(2)
        module.weights = tf.Variable(weights)

        def vectors(text):
            clean = tensorflow_text.case_fold_utf8(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"))
            ids = tf.ragged.map_flat_values(module.table.lookup, tensorflow_text.regex_split(clean, r"\s+"))
            with tf.device("/CPU:0"):
                return tf.reduce_sum(tf.gather(module.weights, ids), axis=1)

        def classify(text):
            probabilities = tf.nn.softmax(vectors(text))
            return {
                "label": tf.gather(LABELS, tf.argmax(probabilities, axis=1)),
                "probabilities": probabilities,
                "labels": tf.tile([LABELS], [tf.size(text), 1]),
                "length": tf.strings.length(text),
                "mark": tf.fill(tf.shape(text), tf.constant(mark, tf.int64)),
                "truncated": tf.strings.length(text) > 1000,
            }

        def explain(text):
            summed = vectors(text)
            with tf.GradientTape() as tape:
                tape.watch(summed)
                _, doubled = tf.while_loop(lambda step, _: step < 2, lambda step, x: (step + 1, 2 * x), (0, summed))
                best = tf.math.top_k(doubled).values
            return {"weights": tape.gradient(best, summed)}

        signatures = {"serving_default": classify, "explain": explain}
        return Servable("classifier", module, signatures, {"labels": LABELS}, {"notes.txt": b"kept"})

    return make


@pytest.fixture(scope="session")
def written(make_servable, tmp_path_factory):
    """Returns the folder of a toy model whose `mark` output is the given number. Tests must not change it."""
    from tfmodels.exports.writing import write_model

    @functools.cache
    def write(mark=1):
        folder = tmp_path_factory.mktemp("written")
        write_model(make_servable(mark), folder)
        return folder

    return write


@pytest.fixture(scope="session")
def local_model(written):
    from tfmodels.exports.loading import ServedModel

    return ServedModel(written())


@pytest.fixture(scope="session")
def assert_same():
    def check(found, expected):
        assert list(found) == list(expected)
        for name, array in expected.items():
            assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), name
            if array.dtype.kind == "f":
                np.testing.assert_allclose(found[name], array, atol=1e-6)
            else:
                assert found[name].tolist() == array.tolist(), name

    return check


@pytest.fixture
def tfmodels(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Returns its stdout, or its stderr if it was meant to fail."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        run.notes = printed.err
        return printed.err if status else printed.out

    return run
