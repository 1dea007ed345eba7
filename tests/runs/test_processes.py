"""Training in real processes: on replicas, on workers, and stopped and resumed. The rows have every kind of column."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf

from tfmodels import train
from tfmodels.exports.loading import ServedModel

EPOCHS = 4


@pytest.fixture(scope="module")
def flags(tiny, dated_tickets, tmp_path_factory):
    dated_tickets.to_csv(data := tmp_path_factory.mktemp("data") / "desk.csv", index=False)
    settings = tiny | {"epochs": EPOCHS, "max_norm": 3}
    return lambda folder: [
        *("--data", str(data), "--feature-column=Amount", "--target=Outcome", "--target=Priorität"),
        *(f"--set={name}={value}" for name, value in settings.items()),
        *("--run-dir", str(folder / "run"), "--export-dir", str(folder / "model")),
    ]


@pytest.fixture(scope="module")
def answers(dated_tickets):
    return lambda folder: ServedModel(folder / "model").run(dated_tickets[::4])["probabilities"]


@pytest.fixture(scope="module")
def unbroken(flags, answers, tmp_path_factory):
    """The answers of a run in this process, whose run folder is on another file system."""
    folder = tmp_path_factory.mktemp("unbroken")
    assert train.main([*flags(folder), "--run-dir", "ram://run"]) == 0
    return answers(folder)


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def launch(arguments, **environment):
            command = [sys.executable, "-m", "tfmodels.train", *arguments]
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | environment, **options))
            stack.callback(process.kill)
            return process

        yield launch


def finish(process, status=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_for_checkpoint(folder, name, process):
    deadline = time.monotonic() + 300
    while not (folder / f"run/checkpoints/{name}.npz").exists():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_two_replicas_match_one(flags, start, answers, unbroken, tmp_path):
    output = finish(start([*flags(tmp_path), "--devices", "2"]))
    assert "tensorflow" not in output.lower()
    np.testing.assert_allclose(answers(tmp_path), unbroken, atol=0.01)


def test_a_run_that_is_interrupted_and_killed_ends_the_same(flags, start, answers, unbroken, tmp_path):
    process = start(flags(tmp_path))
    wait_for_checkpoint(tmp_path, "training", process)
    process.send_signal(signal.SIGINT)
    assert "--resume" in finish(process, 130)

    process = start([*flags(tmp_path), "--resume"])
    wait_for_checkpoint(tmp_path, "refit", process)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert not list(tmp_path.glob("model/[!.]*"))

    assert train.main(["--resume", "--run-dir", str(tmp_path / "run")]) == 0  # the other flags come from there
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == [".versions.json", "1"]
    np.testing.assert_array_equal(answers(tmp_path), unbroken)


def test_two_workers_survive_the_loss_of_one(flags, start, tmp_path):
    def start_workers(*extra):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]}
        configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
        return [start([*flags(tmp_path), *extra], TF_CONFIG=config) for config in configs]

    chief, worker = start_workers()
    wait_for_checkpoint(tmp_path, "training", chief)
    worker.kill()
    assert "--resume" in finish(chief, 2)
    epochs_done = len(json.loads(str(np.load(tmp_path / "run/checkpoints/training.npz")["history"])))

    chief, worker = start_workers("--resume")
    done, total = map(int, re.search(r"^Training:.*? (\d+)/(\d+)", finish(chief), re.MULTILINE).groups())
    assert done == epochs_done * total / EPOCHS > 0
    assert "Model" not in finish(worker)
    assert [path.name for path in (tmp_path / "model").glob("[0-9]*")] == ["1"]
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["accuracy"] > 0.4


@pytest.mark.usefixtures("unbroken")
def test_the_run_folder_may_be_on_another_file_system():
    assert {"config.json", "metrics.json", "report.html"} <= set(tf.io.gfile.listdir("ram://run"))
