"""A forked child works, or is told to use spawn. It never hangs."""

import gc
import multiprocessing

import pytest
import tensorflow as tf

import tfmodels
from tfmodels.exports.loading import ServedModel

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

    def drop_and_load():
        models.clear()
        gc.collect()
        return ServedModel(written()).run(["refund"])["label"].tolist()

    assert "spawn" in in_child(lambda: models[0].run(["refund"]))
    assert in_child(drop_and_load) == models[0].run(["refund"])["label"].tolist() == ["billing"]


def test_an_estimator_that_was_loaded_before_the_fork_answers(sample_run, sample):
    model = tfmodels.load(sample_run / "model")
    expected = model.predict(sample[0]).tolist()
    assert in_child(lambda: model.predict(sample[0]).tolist()) == expected
