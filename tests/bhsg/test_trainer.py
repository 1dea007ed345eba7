import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.bhsg.dataset import plan, read_batches
from tfmodels.bhsg.trainer import Trainer
from tfmodels.errors import TfmodelsError
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import BHSGSettings
from tfmodels.training.strategy import make_strategy

SETTINGS = BHSGSettings(dimensions=16, epochs=4, batch_size=49)

TWO_REPLICAS = """
import sys
import numpy as np
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])  # with the default reduction, as on GPUs
from tfmodels import settings
from tfmodels.bhsg import dataset as records
from tfmodels.bhsg import trainer as epochs
from tfmodels.reports.tensorboard import Board
chosen = settings.BHSGSettings(dimensions=16, epochs=4, batch_size=49)
trainer = epochs.Trainer(records.read_records(sys.argv[1]), chosen, strategy)
trainer.train(sys.argv[2], Board("", enabled=False))
tables = (trainer.documents, trainer.words, trainer.contexts)
np.save(sys.argv[2] + "/copies.npy", [np.vstack([table.vectors.values[i] for table in tables]) for i in (0, 1)])
"""


def train(records, folder, settings=SETTINGS, board=None):
    trainer = Trainer(records, settings, make_strategy())
    trainer.train(str(folder), board or Board("", enabled=False))
    return np.vstack([table.vectors.numpy() for table in (trainer.documents, trainer.words, trainer.contexts)])


@pytest.fixture(scope="module")
def unbroken(records, tmp_path_factory):
    return train(records, tmp_path_factory.mktemp("unbroken"))


def test_a_resumed_run_equals_an_unbroken_one(records, unbroken, tmp_path):
    class Interrupting(Board):
        def scalars(self, values, step):
            if step == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(records, tmp_path, board=Interrupting("", enabled=False))
    assert np.load(tmp_path / "bhsg.npz")["epochs"] in (1, 2)
    np.testing.assert_array_equal(train(records, tmp_path), unbroken)
    np.testing.assert_array_equal(train(records, tmp_path), unbroken)  # with no epoch left to run


def test_replicas_stay_identical_and_match_one_device(records, unbroken, tmp_path):
    subprocess.run([sys.executable, "-c", TWO_REPLICAS, records.folder, str(tmp_path)], check=True, timeout=300)
    first, second = np.load(tmp_path / "copies.npy")
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, unbroken, atol=1e-3)


def test_a_step_never_reads_or_writes_a_whole_table(records):
    strategy = make_strategy()
    trainer = Trainer(records, SETTINGS, strategy)
    batches = iter(read_batches(records, SETTINGS, trainer.schedule, 0, tf.distribute.InputContext()))
    steps = tf.function(trainer._run_steps, autograph=False)
    graph = steps.get_concrete_function(batches, tf.constant(0), tf.constant(1)).graph.as_graph_def()
    ops = {node.op for function in graph.library.function for node in function.node_def}
    on_variables = {op for op in ops if "Variable" in op or "Resource" in op}
    assert on_variables == {"ResourceGather", "ResourceScatterUpdate"}


def test_workers_read_different_documents_and_together_all(records):
    schedule = plan(records, replace(SETTINGS, epochs=1), workers=2)
    datasets = (read_batches(records, SETTINGS, schedule, 0, tf.distribute.InputContext(2, i, 2)) for i in (0, 1))
    first, second = ({row for batch in dataset for row in batch.rows.numpy()} for dataset in datasets)
    assert not first & second
    assert first | second == set(range(records.documents))


def test_a_huge_learning_rate_is_named(records, tmp_path):
    with pytest.raises(TfmodelsError, match="Lower learning_rate"):
        train(records, tmp_path, replace(SETTINGS, learning_rate=1e6))
    assert not list(tmp_path.iterdir())


def test_two_workers_survive_the_loss_of_one(tmp_path):
    flags = ["--model", "bhsg", "--epochs", "10", "--set=dimensions=32", "--set=batch_size=16"]
    command = [sys.executable, "-m", "tfmodels.train", *flags, "--run-dir", "run", "--export-dir", "model"]
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    def start_workers(stack, *extra):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]}
        for index in (0, 1):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            process = subprocess.Popen([*command, *extra], env=os.environ | {"TF_CONFIG": config}, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            yield process

    def finish(process, status):
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
        return output

    with contextlib.ExitStack() as stack:
        chief, worker = start_workers(stack)
        deadline = time.monotonic() + 300
        while not (tmp_path / "run/checkpoints/bhsg.npz").exists():
            assert chief.poll() is None, chief.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        worker.kill()
        assert "--resume" in finish(chief, 2)

        chief, worker = start_workers(stack, "--resume")
        assert "Resuming after epoch" in finish(chief, 0)
        assert "Indexing" not in finish(worker, 0)
    assert [path.name for path in (tmp_path / "model").glob("[0-9]*")] == ["1"]
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["accuracy"] > 0.4
