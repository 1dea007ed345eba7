import dataclasses
import json
import resource

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfmodels.errors import TfmodelsError
from tfmodels.exports import versions
from tfmodels.exports.check import all_nodes, trial_inputs
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import WARMUP_FILE, Servable, write_model
from tfmodels.upkeep import gate

TEN_MEGABYTES_OF_ROWS = 1_250_000


def test_a_published_model_is_the_next_version_and_answers(written, tmp_path):
    (tmp_path / "7").mkdir()
    with versions.staging(tmp_path, "classifier") as staged:
        versions.copy_model(written(), staged)
        assert gate.submit(staged, "a test").require_live() == tmp_path / "8"
    assert sorted(path.name for path in tmp_path.iterdir()) == [".versions.json", "7", "8"]
    assert ServedModel(tmp_path).run(["REFUND please"])["label"].tolist() == ["billing"]


def test_metadata_and_files_are_stored(written):
    metadata = json.loads((written() / "assets.extra/tfmodels.json").read_text())
    assert (metadata["kind"], metadata["format_version"], metadata["labels"][0]) == ("classifier", 2, "billing")
    inputs = {name: list(signature["inputs"]) for name, signature in metadata["signatures"].items()}
    assert inputs == {"serving_default": ["text"], "explain": ["text"], "examples": ["examples"]}
    assert (written() / "assets.extra/notes.txt").read_bytes() == b"kept"


def test_examples_are_answered_as_their_texts(local_model, assert_same):
    texts = [b"refund", b"card card", b""]
    assert_same(local_model.run(trial_inputs({"inputs": ["examples"]}, texts), "examples"), local_model.run(texts))


def test_tensorflows_python_loader_agrees(written, local_model):
    model = tf.saved_model.load(str(written()))
    found = model.signatures["serving_default"](text=tf.constant(["card"]))["probabilities"]
    np.testing.assert_allclose(found, local_model.run(["card"])["probabilities"])


def test_every_signature_has_a_warmup_request_that_runs(written, local_model):
    signatures = []
    for record in tf.data.TFRecordDataset(str(written() / WARMUP_FILE)).as_numpy_iterator():
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        signatures.append(name := request.model_spec.signature_name)
        (input_name,) = local_model.metadata["signatures"][name]["inputs"]
        outputs = local_model.run(tf.make_ndarray(request.inputs[input_name]), name)
        assert {len(output) for output in outputs.values()} == {2}
    assert signatures == ["examples", "explain", "serving_default"]


def test_nothing_of_this_machine_is_inside(written):
    saved = saved_model_pb2.SavedModel.FromString((written() / "saved_model.pb").read_bytes())
    assert {node.device for node in all_nodes(saved.meta_graphs[0].graph_def)} == {""}
    contents = b"".join(path.read_bytes() for path in written().rglob("*") if path.is_file())
    for private in (str(written().parent), tf.__path__[0], "conftest.py"):
        assert private.encode() not in contents


def test_weights_are_stored_once(make_servable, tmp_path):
    write_model(make_servable(rows=TEN_MEGABYTES_OF_ROWS), tmp_path)
    assert 10e6 < sum(path.stat().st_size for path in tmp_path.rglob("*")) < 12e6


def test_running_out_of_space_is_a_short_error(make_servable, tmp_path):
    servable, limits = make_servable(rows=TEN_MEGABYTES_OF_ROWS), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, limits[1]))
    try:
        with pytest.raises(TfmodelsError, match="Cannot write the model"):
            write_model(servable, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_ragged_output_is_refused(make_servable, tmp_path):
    signatures = {"serving_default": lambda text: {"words": tf.strings.split(text)}}
    with pytest.raises(TfmodelsError, match="words of serving_default is not a dense tensor"):
        write_model(dataclasses.replace(make_servable(), signatures=signatures), tmp_path)


@pytest.mark.parametrize("optimize", [False, True])
def test_an_assertion_inside_a_branch_still_runs(optimize, tmp_path):
    def answer(texts):
        def checked():
            tf.debugging.assert_less(tf.size(texts), 3, "too many")
            return tf.strings.length(texts)

        return {"length": tf.cond(tf.size(texts) > 1, checked, lambda: tf.strings.length(texts))}

    write_model(Servable("btm", tf.Module(), {"serving_default": answer}, {}), tmp_path)
    model = ServedModel(tmp_path, optimize=optimize)
    assert model.run(["a", "bc"])["length"].tolist() == [1, 2]
    with pytest.raises(TfmodelsError, match="too many"):
        model.run(["a", "b", "c"])
