"""A forked child works, or is told to use spawn. It never hangs."""

import gc
import json
import multiprocessing
import subprocess
import sys

import pytest
import tensorflow as tf

import tfmodels
from tfmodels.exports.loading import ServedModel
from tfmodels.system import forking
from tfmodels.training.tfrecords import read_ahead

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def in_child(function):
    """Returns what the function returns in a forked child, or the message of its error."""

    def report():
        try:
            sending.send(function())
        except Exception as error:
            sending.send(f"{type(error).__name__}: {error}")

    receiving, sending = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=report)
    child.start()
    try:
        assert receiving.poll(120), "the child hangs"
        return receiving.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("estimator", ["TopicClassifier", "BHSG", "BitermTopicModel"])
def test_fit_says_to_use_spawn_once_tensorflow_has_run(estimator, sample):
    tf.add(1, 1)
    message = in_child(lambda: getattr(tfmodels, estimator)().fit(*sample))
    assert message.startswith("TfmodelsError")
    assert "spawn" in message


def test_an_inherited_session_is_refused_and_can_be_dropped(written):
    models = [ServedModel(written())]
    assert "spawn" in in_child(lambda: models[0].run(["refund"]))
    assert in_child(lambda: [models.clear(), gc.collect(), "dropped"][-1]) == "dropped"
    assert models[0].run(["refund"])["label"].tolist() == ["billing"]


def test_a_child_leaves_the_parents_garbage_alone():
    gc.disable()
    try:
        cycle = [iter(read_ahead(tf.data.Dataset.range(100), 2))]  # closing it waits for its thread
        next(cycle[0])
        cycle.append(cycle)
        del cycle
        assert in_child(lambda: [gc.collect(), "collected"][-1]) == "collected"
    finally:
        gc.enable()


def test_a_model_is_refused_where_it_would_share_the_parents_threads(written, monkeypatch):
    tf.add(1, 1)
    monkeypatch.setattr(forking, "pools_are_shared", lambda: True)
    assert "spawn" in in_child(lambda: ServedModel(written()))


def test_estimators_answer_in_a_child_of_the_process_that_fitted(sample_run, sample):
    program = """
import json, multiprocessing, sys
import tfmodels

texts = json.load(sys.stdin)
topics = tfmodels.BitermTopicModel(settings={"topics": 4, "topic_sweeps": 5}).fit(texts)
classifier = tfmodels.load(sys.argv[1])

def answer():
    return topics.transform(texts).argmax(axis=1).tolist(), classifier.predict(texts).tolist()

expected = answer()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(answer).get(120) == expected)
"""
    command = [sys.executable, "-c", program, sample_run / "model"]
    assert subprocess.check_output(command, input=json.dumps(sample[0]), text=True) == "True\n"
