"""Each kind of model, trained and served. TFMODELS_TEST_SERVER=docker picks the official image."""

import json

import numpy as np
import pytest
import safetensors.numpy

from tfmodels import BHSG, BitermTopicModel, TopicClassifier
from tfmodels.exports.check import trial_inputs
from tfmodels.exports.loading import ServedModel
from tfmodels.serving import Client
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text import hub

# Between them, these need all of the normaliser's data, and reach each branch of the word splitter.
TEXTS = [
    "I lost my CARD",
    "",
    "Déjà vu: ＳＴＲＡẞＥ ﬁne 💳",
    "我的卡丢了",
    "a\0b\r\nc",
    "a long " + "x" * 50_000,
    "\nwhy was my card declined?",  # to `search_rows`, the first line is options
]
TOLERANCE = 1e-4  # another build of TensorFlow may add in another order


def first_block(folder):
    kept = {name: value for name, value in hub.read_weights(DEFAULT_VECTORS).items() if "emb" in name or ".0." in name}
    config = hub.read_config(DEFAULT_VECTORS) | {"num_hidden_layers": 1}
    safetensors.numpy.save_file(kept, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_bytes("\n".join(hub.read_vocabulary(DEFAULT_VECTORS)[0]).encode())
    return str(folder)


@pytest.fixture(scope="module", params=["topcnn", "toplstm", "accurate", "btm", "bhsg"])
def export(request, sample, tiny, tmp_path_factory):
    if request.param == "topcnn":
        return request.getfixturevalue("sample_run") / "model"
    folder, texts, labels = tmp_path_factory.mktemp(request.param), sample[0][::3], sample[1][::3]
    short = {"epochs": 1, "topic_sweeps": 5, "min_validation_rows": 0}
    make = {
        "toplstm": lambda: TopicClassifier(model="toplstm", settings=tiny | short),
        "accurate": lambda: TopicClassifier(
            preset="accurate", vectors=first_block(folder), settings=short | {"filters": 8}
        ),
        "btm": lambda: BitermTopicModel(settings={"topics": 4, "topic_sweeps": 5}),
        "bhsg": lambda: BHSG(settings={"dimensions": 16, "epochs": 2}),
    }
    return make[request.param]().fit(texts, labels).export(folder / "model").parent


@pytest.fixture(scope="module")
def urls(export, start_server, server_choice):
    with start_server(export, "--server", server_choice) as server:
        grpc = None if server_choice == "development" else server.process.stdout.readline().strip()
        yield {"rest": server.url, "grpc": grpc}


def assert_close(found, expected, signature):
    assert list(found) == list(expected)
    for name, array in expected.items():
        where = f"{name} of {signature}"
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), where
        if array.dtype.kind == "f":
            np.testing.assert_allclose(found[name], array, TOLERANCE, TOLERANCE, err_msg=where)
            continue
        compared = np.ones(array.shape, bool)
        if "scores" in expected and array.shape[:2] == expected["scores"].shape:  # near ties may change places
            gaps = np.abs(np.diff(expected["scores"], prepend=np.inf, append=expected["scores"][:, -1:]))
            compared = np.minimum(gaps[:, :-1], gaps[:, 1:]) > 2 * TOLERANCE
            assert compared.any(), where
        assert found[name][compared].tolist() == array[compared].tolist(), where


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_every_signature_answers_as_it_does_locally(export, urls, protocol):
    if not urls[protocol]:
        pytest.skip("gRPC needs the real TF Serving: set TFMODELS_TEST_SERVER to docker or path")
    local = ServedModel(export)
    with Client(urls[protocol], batch_size=4) as client:
        assert client.kind == local.kind
        assert client.metadata["signatures"].keys() == local.metadata["signatures"].keys()
        for signature, definition in local.metadata["signatures"].items():
            texts = trial_inputs(definition, [*map(str.encode, TEXTS), b"caf\xc3"])
            assert_close(client.run(texts, signature), local.run(texts, signature), signature)
            # Requests are sized by the widths that the signature states.
            shapes = [output["tensor_shape"]["dim"][1:] for output in definition["outputs"].values()]
            assert all(int(size["size"]) > 0 for shape in shapes for size in shape), signature
        if local.kind == "classifier":
            brief = ["label", "confidence", "abstain"]
            assert_close(client.run(TEXTS, outputs=brief), local.run(TEXTS, outputs=brief), "the label alone")
