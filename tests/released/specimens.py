"""Makes the specimens of a release: what it stored, and what it answered.

Run it from a checkout of the release, once in each environment, and commit the new folder:

    .venv/bin/python tests/released/specimens.py core tests/released/COMMIT
    .venv-tfx/bin/python tests/released/specimens.py pipeline tests/released/COMMIT

The tests call `answers` again, with today's code.
"""

import argparse
import contextlib
import csv
import hashlib
import json
import pickle
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from importlib.resources import files
from pathlib import Path
from unittest import mock

import numpy as np

TEXTS = [
    "someone stole my wallet with my card in it",
    "I forgot my password",
    "<p>Why was I charged a fee?</p>\n\nOn Monday, Support wrote:\n> We have reset your password.",
    "qzxv 卡",
    "",
]
SMALL = {"vectors": "none", "vector_width": 16, "filters": 8, "lstm_units": 8, "topics": 4, "topic_sweeps": 10}
SMALL |= {"epochs": 4, "learning_rate": 0.03}
RUNS = {
    "topcnn": SMALL | {"naive_bayes": False, "spelling": False},
    "toplstm": SMALL | {"spelling": True},
    "bhsg": {"dimensions": 8, "epochs": 4},
}
_METHODS = ("predict", "predict_details", "explain", "transform", "get_feature_names_out")


def answers(estimator):
    """Returns all that a fitted estimator says of `TEXTS` and of itself, as lists by name."""
    results = {name: value for name, value in vars(estimator).items() if name.endswith("_") and name != "metrics_"}
    results |= {name: getattr(estimator, name)(TEXTS) for name in _METHODS if hasattr(estimator, name)}
    if hasattr(estimator, "search"):
        results["search"] = estimator.search(TEXTS, hybrid=False)
        results["hybrid"] = estimator.search(TEXTS, hybrid=True)
    flat = {}
    for name, result in results.items():
        parts = {f"{name}.{key}": part for key, part in result.items()} if isinstance(result, dict) else {name: result}
        flat |= {key: part.tolist() if isinstance(part, np.ndarray) else part for key, part in parts.items()}
    return flat


def layer_inputs():
    """Returns padded ids, word topics and sentence topics."""
    topics = np.arange(1, 25, dtype=np.float32).reshape(2, 4, 3) / 24
    return [np.array([[5, 9, 0, 0], [7, 3, 4, 1]], np.int32), topics, topics.mean(axis=1)]


def pipeline_name(export_dir):
    """Returns the name under which a root's metadata knows the history of an export folder."""
    return f"{export_dir.name}-{hashlib.sha256(bytes(export_dir)).hexdigest()[:8]}"


def _arguments(model, settings):
    assignments = [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]
    return ["--data", "tickets.csv", "--model", model, *assignments]


def _write_tickets():
    with (files("tfmodels") / "data/sample.csv").open(newline="") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    with open("tickets.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return [text for text, _ in rows], [label for _, label in rows]


def _stop_and_finish(model, settings):
    """Leaves a run stopped at its second checkpoint, and the export that a resumed copy of it gave."""
    from tfmodels import train
    from tfmodels.training.checkpoints import Checkpoint

    save, saves, command = Checkpoint.save, [], _arguments(model, settings)

    def save_and_stop(checkpoint, state):
        saves.append(save(checkpoint, state))
        if len(saves) == 2:
            raise KeyboardInterrupt

    with mock.patch.object(Checkpoint, "save", save_and_stop):
        assert train.main(command) == 130
        (folder,) = Path("runs").glob(f"tickets-{model}-*")
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)  # its files are named after the machine
        shutil.copytree(folder, "copy")
        assert train.main(["--resume", "--run-dir", "copy", "--export-dir", f"exports/{model}"]) == 0
    shutil.rmtree("copy")
    return {"folder": folder.as_posix(), "command": command, "checkpoints_left": len(saves) - 2}


def _make_maintained(texts, labels):
    """Leaves export folders with a history: pretrained vectors, calibrated in three ways, and an index that grew."""
    from tfmodels.__main__ import main

    rows = [(f"T-{number}", *row) for number, row in enumerate(zip(texts, labels, strict=True))]
    for name, part in {"earlier.csv": rows[::2] + rows[1::4], "later.csv": rows[3::4]}.items():
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows([("key", "text", "label"), *part])
    small = [part for name, value in (SMALL | {"vectors": "auto"}).items() for part in ("--set", f"{name}={value}")]
    index = [
        "--model",
        "bhsg",
        "--id-column",
        "key",
        "--keep-column",
        "label",
        "--set",
        "dimensions=8",
        "--epochs",
        "4",
    ]
    for command in (
        ["train", "--data", "earlier.csv", *small, "--run-dir", "copy", "--export-dir", "maintained/calibrated"],
        ["calibrate", "maintained/calibrated/1", "--threshold", "0.6"],
        ["calibrate", "maintained/calibrated/1", "--coverage", "0.8"],
        ["calibrate", "maintained/calibrated/1", "--data", "later.csv", "--target-precision", "0.8"],
        ["train", "--data", "earlier.csv", *index, "--run-dir", "copy", "--export-dir", "maintained/indexed"],
        ["index", "maintained/indexed", "--data", "later.csv"],
    ):
        assert main(command) == 0
    shutil.rmtree("copy")
    return sorted(Path("maintained").glob("*/[0-9]"))


def _make_core():
    import keras

    import tfmodels
    from tfmodels import layers, train

    texts, labels = _write_tickets()
    expected = {"runs": {model: _stop_and_finish(model, settings) for model, settings in RUNS.items()}}
    assert train.main([*_arguments("btm", {"topics": 4}), "--run-dir", "copy", "--export-dir", "exports/btm"]) == 0
    shutil.rmtree("copy")
    expected["exports"] = {path.name: answers(tfmodels.load(path)) for path in sorted(Path("exports").iterdir())}
    expected["maintained"] = {str(path): answers(tfmodels.load(path)) for path in _make_maintained(texts, labels)}

    fitted = {
        "classifier": tfmodels.TopicClassifier(settings=SMALL).fit(texts, np.unique(labels, return_inverse=True)[1]),
        "btm": tfmodels.BitermTopicModel(n_topics=4, max_iter=10).fit(texts),
        "bhsg": tfmodels.BHSG(n_components=8, epochs=2).fit(texts),
    }
    expected["pickles"] = {name: answers(estimator) for name, estimator in fitted.items()}
    for name, estimator in fitted.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(estimator))

    keras.utils.set_random_seed(0)
    expected["layers"] = {}
    for layer in (layers.TopCNN(filter_widths=(2, 3), filters=4), layers.TopLSTM(units=4, topic_width=2)):
        inputs = [keras.Input((None,), dtype="int32"), keras.Input((None, 3)), keras.Input((3,))]
        network = keras.Model(inputs, layer((keras.layers.Embedding(10, 6, mask_zero=True)(inputs[0]), *inputs[1:])))
        network.save(f"{type(layer).__name__}.keras")
        expected["layers"][type(layer).__name__] = network(layer_inputs()).numpy().tolist()
    reader = fitted["btm"].as_layer()
    keras.Model(text := keras.Input((), dtype="string"), reader(text)[2]).save("TextTopics.keras")
    expected["text_topics"] = reader(TEXTS)[2].numpy().tolist()
    return expected


def _make_pipeline():
    from tfmodels import pipeline

    _write_tickets()
    command = [*_arguments("topcnn", SMALL), "--pipeline-root", "root", "--export-dir", "served"]
    assert pipeline.main(command) == 0
    # A root knows where it lies, so it is stored with that place left open, and its database as text.
    with contextlib.closing(sqlite3.connect("root/metadata.sqlite")) as database:
        Path("root/metadata.sql").write_text("\n".join(database.iterdump()))
    Path("root/metadata.sqlite").unlink()
    shutil.rmtree(next(Path("root/Trainer/model_run").glob("*/tensorboard")))
    for path in (*Path("root").rglob("*.json"), Path("root/metadata.sql")):
        content = path.read_text().replace(pipeline_name(Path.cwd() / "served"), "@NAME@")
        path.write_text(content.replace(str(Path.cwd()), "@FOLDER@").replace(sys.prefix, ".venv"))  # tracebacks
    return {"command": command, "score": json.loads(Path("root/summary.json").read_text())["gate"]["overall"]}


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("line", choices=("core", "pipeline"))
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    flags = parser.parse_args()
    flags.folder.mkdir(exist_ok=True)
    places = (tempfile.gettempdir() + "/", sys.prefix, sys.base_prefix, str(Path(str(files("tfmodels"))).parent))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        expected = _make_core() if flags.line == "core" else _make_pipeline()
        Path("expected.json").write_text(json.dumps(expected))
        for path in filter(Path.is_file, Path().rglob("*")):
            assert not any(place.encode() in path.read_bytes() for place in places), f"{path} names a local path"
        with tarfile.open(flags.folder / f"{flags.line}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=_without_owner)


if __name__ == "__main__":
    main()
