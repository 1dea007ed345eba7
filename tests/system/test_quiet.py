"""Library calls, each in a new process, leave the environment and stderr as they found them."""

import json
import os
import subprocess
import sys
import threading

import pytest

from tfmodels.exports import loading
from tfmodels.system.quiet import load_tensorflow, quietly

WHOLE_USE = """
import tfmodels

texts, labels, tiny = json.load(sys.stdin)
estimators = [
    tfmodels.TopicClassifier(settings=tiny | {"epochs": 1}),
    tfmodels.BHSG(settings={"dimensions": 8, "epochs": 1}),
    tfmodels.BitermTopicModel(settings={"topics": 4, "topic_sweeps": 5}),
]
for number, estimator in enumerate(estimators):
    loaded = tfmodels.load(estimator.fit(texts, labels).export(str(number)))
    assert len(getattr(loaded, "predict_proba" if number == 0 else "transform")(texts)) == len(texts)
"""


@pytest.mark.parametrize("program", [WHOLE_USE, "import tfmodels.layers"], ids=["estimators", "layers"])
def test_a_library_call_prints_nothing_and_sets_no_variable(program, sample, tiny, tmp_path):
    # scikit-learn sets variables of its own as it is imported.
    start = "import json, os, sys, sklearn; before = dict(os.environ)"
    end = "print(sorted(before.items() ^ os.environ.items()))"
    process = subprocess.run(
        [sys.executable, "-c", "\n".join([start, program, end])],
        input=json.dumps([sample[0][::3], sample[1][::3], tiny]),
        env={name: value for name, value in os.environ.items() if not name.startswith(("TF", "KERAS", "GRPC", "TPU"))},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (process.stderr, process.stdout) == ("", "[]\n")


@pytest.mark.parametrize(("level", "shown"), [("2", "mine\n"), ("0", "E0000 00:00:1.0 1 cuda.cc:1] no CUDA\nmine\n")])
def test_only_tensorflows_messages_are_hidden_and_only_unless_asked_for(level, shown, capfd, monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", level)
    with quietly(ONLY_INSIDE="1"):
        assert os.environ["ONLY_INSIDE"] == "1"
        os.write(2, b"E0000 00:00:1.0 1 cuda.cc:1] no CUDA\nmine\n")
    assert (capfd.readouterr().err, os.environ.get("ONLY_INSIDE")) == (shown, None)


def test_loading_a_model_keeps_what_another_thread_does_to_the_environment(written, monkeypatch):
    def change():
        os.environ.update(ADDED="1", CHANGED="after")
        del os.environ["REMOVED"]

    def load_meanwhile(folder, load=loading.Session, **options):
        thread = threading.Thread(target=change)
        thread.start()
        thread.join()
        return load(folder, **options)

    for name in ("ADDED", "CHANGED", "REMOVED"):
        monkeypatch.setenv(name, "before")
    del os.environ["ADDED"]
    folder = written()
    monkeypatch.setattr(loading, "Session", load_meanwhile)
    loading.ServedModel(folder)
    assert [os.environ.get(name) for name in ("ADDED", "CHANGED", "REMOVED")] == ["1", "after", None]


@pytest.mark.parametrize(("module", "shown"), [("tfmodels.training", False), ("the_users_own", True)])
def test_only_our_own_functions_are_spared_the_retracing_warning(module, shown, caplog):
    load_tensorflow()
    program = f"import tensorflow as tf\nfor _ in range(5): tf.function(lambda: {module!r}, autograph=False)()"
    with caplog.at_level("WARNING", "tensorflow"):
        exec(program, {"__name__": module})
    assert ("retracing" in caplog.text) == shown
