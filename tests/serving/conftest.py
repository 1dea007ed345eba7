import contextlib
import functools
import os
import shutil
import subprocess
import sys
import time
import types

import numpy as np
import pytest

LABELS = ["billing", "a label too long for TensorFlow to store in place: 卡"]


@pytest.fixture(scope="session")
def make_servable():
    """Returns a maker of toy classifiers, with a tokenizer, a table, weights, a loop and a gradient inside."""
    import tensorflow as tf
    import tensorflow_text

    from tfmodels.serving.export import Servable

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
    from tfmodels.serving.export import write_model

    @functools.cache
    def write(mark=1):
        folder = tmp_path_factory.mktemp("written")
        write_model(make_servable(mark), folder)
        return folder

    return write


@pytest.fixture(scope="session")
def local_model(written):
    from tfmodels.serving.loading import ServedModel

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


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def server_choice():
    """The real server if it is on PATH. Docker downloads an image, so it must be asked for."""
    return os.environ.get("TFMODELS_TEST_SERVER") or (
        "path" if shutil.which("tensorflow_model_server") else "development"
    )


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Returns a context manager that runs the serve command on a free port."""

    @contextlib.contextmanager
    def start(model, *flags, **environment):
        log = tmp_path_factory.mktemp("server") / "stderr.txt"
        command = [sys.executable, "-m", "tfmodels.serve", str(model), "--port", "0", *flags]
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, text=True, env={**os.environ, **environment}
            ) as process,
        ):
            try:
                url = process.stdout.readline().strip()
                assert url.startswith("http://127.0.0.1:"), log.read_text()
                yield types.SimpleNamespace(url=url, process=process, log=log)
            finally:
                process.terminate()

    return start
