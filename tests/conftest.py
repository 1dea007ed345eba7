import csv
import datetime
import functools
import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from tfmodels.__main__ import main

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
gc.set_threshold(200_000)  # as the commands do, since tracing a graph makes objects by the million

# Started in the background, pytest would ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that train, start Python or are marked slow")


def pytest_runtest_setup(item):
    if item.config.getoption("--quick") and item.get_closest_marker("slow"):
        pytest.skip("--quick")


@pytest.fixture(scope="session", autouse=True)
def _skip_what_takes_seconds(pytestconfig):
    """With --quick, skips a test at the moment that it or one of its fixtures would train a model or start Python."""
    start = subprocess.Popen.__init__

    def skip(*_):
        pytest.skip("--quick")

    def start_unless_python(process, command, *arguments, **options):
        return skip() if sys.executable in command else start(process, command, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--quick"):
            patch.setattr("tfmodels.runs.jobs.fit", skip)
            patch.setattr("tfmodels.runs.jobs.cross_validate", skip)
            patch.setattr(subprocess.Popen, "__init__", start_unless_python)
        yield


@pytest.fixture(scope="session", autouse=True)
def _keep_out_of_the_users_cache(tmp_path_factory):
    """Moves tfmodels' own cache, also for child processes. Downloaded encoders stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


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
def dated_tickets(sample):
    """A ticket a day. The priority follows the features alone, and the team "accounts" has no queues."""
    import pandas as pd

    teams = {"lost_card": "cards", "card_declined": "cards", "login": "accounts"}
    random, rows = np.random.default_rng(0), []
    for day, row in enumerate(random.permutation(len(sample[0]))):
        text, label, amount = sample[0][row], sample[1][row], round(random.uniform(0, 2000), 2)
        plan = random.choice(["Gold", "Basic", "Trial"]) if day else "Zanzibar"
        is_new_class = day > 490 and label == "refund"
        rows.append(
            {
                "text": text,
                "Created": f"{datetime.date(2023, 1, 1) + datetime.timedelta(day):%d/%b/%y} 09:00",
                "Plan größe": plan,
                "Amount": f"€{amount:,.2f}",
                "Team": teams.get(label, "money"),
                "Sub-queue": "" if label == "login" or day % 10 == 0 else "chargeback" if is_new_class else label,
                "Priorität": "high" if amount > 1400 or plan == "Gold" else "low",
                "Outcome": label,
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def tiny():
    """Settings for a classifier that needs no download and trains in moments."""
    sizes = {"vector_width": 16, "filters": 8, "lstm_units": 8, "topics": 4, "topic_sweeps": 10}
    return {**sizes, "vectors": "none", "epochs": 4, "learning_rate": 0.02, "batch_size": 32, "vector_noise": 0.1}


@pytest.fixture(scope="session")
def quick(tiny):
    """The same settings as flags."""
    return [f"--set={name}={value}" for name, value in tiny.items()]


@pytest.fixture(scope="session")
def write_csv():
    def write(path, rows, header=("text", "label")):
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    return write


@pytest.fixture(scope="session")
def train_once(tmp_path_factory):
    """Returns the folder of a name, with the `run` and the `model` of `train`. Parallel workers share it too.

    `flags` takes the folder, writes any files there, and returns the command's flags. Tests must not change the folder.
    """
    from tfmodels.system.storage import lock

    base = tmp_path_factory.getbasetemp()

    def train(name, flags):
        folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
        folder.mkdir(exist_ok=True)
        with lock(folder):
            if not (folder / "run/metrics.json").exists():
                arguments = [*flags(folder), "--run-dir", folder / "run", "--export-dir", folder / "model"]
                assert main(["train", *map(str, arguments)]) == 0
        return folder

    return train


@pytest.fixture(scope="session")
def sample_run(train_once):
    """A folder in which the README's first command has run, with `run/` and `model/`."""
    return train_once("sample", lambda folder: [])


@pytest.fixture
def stop_before_the_network(monkeypatch):
    """Presses Ctrl-C as a classifier's first network starts. By then the records are written, a teacher's too."""

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tfmodels.classifier.trainer.Trainer.fit", stop)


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
        return Servable("classifier", module, signatures, {"labels": LABELS}, {"assets.extra/notes.txt": b"kept"})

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
def no_export_check(monkeypatch):
    """Leaves out the check's second process, and optimises no graph. The shared models go through both."""
    from tfmodels.exports import loading

    session = loading.Session
    monkeypatch.setattr(loading, "Session", lambda folder, optimize: session(folder, optimize=False))
    monkeypatch.setattr("tfmodels.exports.check._check_outputs", lambda folder, signatures: None)


@pytest.fixture
def quick_exports(monkeypatch, no_export_check):
    """For tests of other things: `explain` gives blanks, which are quick to trace."""
    import tensorflow as tf

    def explain(_, texts, *columns):
        blank = tf.fill([tf.size(texts), 1], "")
        outputs = {"label": texts, "truncated": texts == "", "tokens": blank, "topics": blank}
        return {**outputs, "weights": tf.zeros_like(blank, tf.float32)}

    monkeypatch.setattr("tfmodels.classifier.signatures.ServedClassifier.explain", explain)


@pytest.fixture
def tfmodels(capsys, tmp_path, monkeypatch, no_export_check):
    """Runs a command in an empty folder. Returns its stdout, or its stderr if it was meant to fail."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        run.printed, run.notes = printed
        return printed.err if status else printed.out

    return run


ODD_TICKETS = {
    "plural": "my vouchers were not accepted",
    "singular": "where is the insurance policy",
    "accents": "un prélèvement inconnu sur mon compte",
    "dotted": "siparişimi iptal etmek istiyorum",
    "dotless": "kartım kayıp",
    "capital": "İstanbul şubesi kapalı",
    "particle": "카드를 잃어버렸어요",
    "arabic": "فقدت بطاقة الائتمان",
    "compound": "Meine Kreditkartenabrechnung ist falsch",
    "middle": "Bitte um Jahresgebührenerstattung",
    "emoji": "so cross 😡",
    "order": "the parcel for order 88213 never reached the depot, and nobody answers the phone there",
    "other order": "what happened to order 55102",
    "any order": "what happened to my order",
    "exact": "the shop near the station would not take the gift coupon that my aunt sent last winter",
    "inexact": "coupons",
    "original": "the kiosk printer jams whenever a long receipt is printed",
    "copy": "kiosk printer jams whenever a long receipt is printed!",
    "hostile": "<script>alert(1)</script> \x1b[2J marmalade",
}


@pytest.fixture(scope="session")
def tickets(sample):
    """Each one's id, text, status, team and label. A labelled one ends in a word of its own. One in fifty is open."""
    texts = {f"T-{row}": f"{text} code{row}" for row, text in enumerate(sample[0])} | {"T-1": "", **ODD_TICKETS}
    return [
        (name, text, "closed" if row % 50 else "open", ("a=b", "front desk", "")[row % 3], label)
        for row, ((name, text), label) in enumerate(
            zip(texts.items(), sample[1] + [""] * len(ODD_TICKETS), strict=True)
        )
    ]


@pytest.fixture(scope="session")
def desk(tickets, write_csv, train_once):
    """A folder with `tickets.csv`, and the `run` and the `model` of BHSG on it. Tests must not change it."""

    def flags(folder):
        data = write_csv(folder / "tickets.csv", tickets, ("ticket", "body", "status", "team", "label"))
        columns = ["--text-column=body", "--id-column=ticket", "--keep-column=status", "--keep-column=team"]
        return ["--model", "bhsg", "--data", data, *columns, "--set=dimensions=100", "--epochs=15"]

    return train_once("desk", flags)


@pytest.fixture(scope="session")
def searcher(desk):
    from tfmodels.exports.loading import ServedModel

    return ServedModel(desk / "model")
