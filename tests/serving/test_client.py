"""The client against scripted servers of both protocols."""

import contextlib
import http.server
import json
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, predict_pb2, prediction_service_pb2_grpc

from tfmodels import predict
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.exports import batching
from tfmodels.serving import Client, rest_json
from tfmodels.serving import client as client_module
from tfmodels.serving.transport import Address

FAILURES = {
    "busy": (503, grpc.StatusCode.UNAVAILABLE, "as scripted"),
    "bad": (400, grpc.StatusCode.INVALID_ARGUMENT, "as scripted"),
    "large": (413, grpc.StatusCode.INVALID_ARGUMENT, "as scripted"),
    "another's shape": (400, grpc.StatusCode.FAILED_PRECONDITION, "Tensors from different tasks have different shapes"),
    "another's type": (500, grpc.StatusCode.INTERNAL, "Tensor concat operation failed: INVALID_ARGUMENT"),
    "another's example": (400, grpc.StatusCode.INVALID_ARGUMENT, "Could not parse example input, value: 'x'"),
    "no ICU": (500, grpc.StatusCode.INTERNAL, "U_FILE_ACCESS_ERROR: Could not retrieve ICU NFKC_CaseFold normalizer"),
}


class Script:
    """Plays the next of `events` at each prediction, and notes the batch."""

    def __init__(self, model):
        self.model, self.events, self.batches, self.version = model, [], [], 1
        self.signatures, self.finished = dict(model.metadata["signatures"]), threading.Event()

    def offer(self, signature, *outputs):
        """Lists a signature with some of serving_default's outputs."""
        whole = self.model.metadata["signatures"]["serving_default"]
        self.signatures[signature] = {**whole, "outputs": {name: whole["outputs"][name] for name in outputs}}

    def predict(self, texts, signature, outputs=()):
        self.batches.append(len(texts))
        self.signature, self.filter = signature, list(outputs)
        if signature not in self.signatures:
            return FAILURES["bad"], {}
        if signature == "label":
            signature, outputs = "serving_default", self.signatures["label"]["outputs"]
        event = self.events.pop(0) if self.events else None
        self.version += event == "new version"
        if event == "slow":
            self.finished.wait(60)
        return FAILURES.get(event), self.model.run(texts[1:] if event == "short" else texts, signature, outputs)


@contextlib.contextmanager
def rest_server(script):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            metadata = {"signature_def": {"signature_def": script.signatures}}
            self.reply(200, {"model_spec": {"version": str(script.version)}, "metadata": metadata})

        def do_POST(self):
            script.asked = self.path
            body = self.rfile.read(int(self.headers["content-length"]))
            request = rest_json.read_request(body, {"label": script.signatures["examples"], **script.signatures})
            script.by_row = request.by_row
            failure, outputs = script.predict(*request.inputs.values(), request.signature)
            if failure:
                self.reply(failure[0], {"error": failure[2]})
            else:
                self.reply(200, rest_json.write_response(outputs, by_row=request.by_row))

        def reply(self, status, content):
            with contextlib.suppress(OSError):
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/models/toy"
        server.shutdown()


@contextlib.contextmanager
def grpc_server(script):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def GetModelMetadata(self, request, context):  # noqa: N802
            signatures = {"signature_def": script.signatures}
            response = get_model_metadata_pb2.GetModelMetadataResponse()
            response.model_spec.version.value = script.version
            (field,) = request.metadata_field
            response.metadata[field].Pack(json_format.ParseDict(signatures, get_model_metadata_pb2.SignatureDefMap()))
            return response

        def Predict(self, request, context):  # noqa: N802
            spec = request.model_spec
            script.asked = f"/v1/models/{spec.name}/labels/{spec.version_label}:predict"
            texts = tf.make_ndarray(request.inputs["text"])
            failure, outputs = script.predict(texts, spec.signature_name, request.output_filter)
            if failure:
                context.abort(*failure[1:])
            return predict_pb2.PredictResponse(outputs={name: tf.make_tensor_proto(outputs[name]) for name in outputs})

    server = grpc.server(ThreadPoolExecutor(4))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"grpc://127.0.0.1:{port}/toy"
    server.stop(None)


@pytest.fixture(params=[rest_server, grpc_server])
def script(request, local_model):
    script = Script(local_model)
    with request.param(script) as script.url:
        yield script
        script.finished.set()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(client_module, "time", types.SimpleNamespace(sleep=pauses.append))
    return pauses


def test_batches_come_back_as_the_local_models_result(script, local_model, assert_same, closed_port, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("no_proxy", "")
    texts = ["refund", "card", b"\xff", "", "💳"]
    with Client(f"{script.url}/labels/canary", batch_size=2) as client:
        assert_same(client.run(texts), local_model.run(texts))
        assert (script.batches, script.asked) == ([2, 2, 1], "/v1/models/toy/labels/canary:predict")
        assert_same(client.run(texts, "explain"), local_model.run(texts, "explain"))
        assert_same(client.run([], outputs=["labels"]), local_model.run([], outputs=["labels"]))
        with pytest.raises(TfmodelsError, match="no signature 'search'"):
            client.run(texts, "search")


def test_batches_shrink_until_their_answers_fit(script, monkeypatch):
    monkeypatch.setattr(batching, "MAX_ANSWER_VALUES", 20)  # the toy model has 8 values a text
    assert Client(script.url).run(["a"] * 5)["length"].tolist() == [1] * 5
    assert script.batches == [2, 2, 1]


@pytest.mark.parametrize("script", [rest_server], indirect=True)
def test_a_batch_that_is_refused_as_too_large_is_halved(script):
    script.events = ["large", None, "large"]
    assert Client(script.url).run(["a" * length for length in range(5)])["length"].tolist() == [0, 1, 2, 3, 4]
    assert script.batches == [5, 2, 3, 1, 2]
    script.events = ["large"] * 9
    with pytest.raises(TfmodelsError, match="HTTP 413"):
        Client(script.url).run(["a", "b"])


def test_a_caller_who_wants_only_the_label_is_sent_no_more(script):
    script.offer("label", "label", "truncated")
    with Client(script.url) as client:
        assert {name: list(row) for name, row in client.run(["refund"], outputs=["label"]).items()} == {
            "label": ["billing"]
        }
        assert (script.signature, script.filter) == ("label", [])
        assert list(client.run(["refund"], outputs=["length", "label"])) == ["length", "label"]
        assert script.signature == "serving_default"
        assert script.filter == (["label", "length"] if script.url.startswith("grpc") else [])
        del script.signatures["label"]  # as after a rollback to an export without it
        script.version = 2
        assert client.run(["refund"], outputs=["label"])["label"].tolist() == ["billing"]


def test_a_model_that_tfmodels_did_not_make_has_no_kind_and_predict_says_so(script, capsys):
    script.offer("serving_default", "label")
    assert Client(script.url).kind is None
    assert predict.main([script.url, "refund"]) == 2
    assert "did not make" in capsys.readouterr().err


def test_a_batch_that_another_caller_spoiled_is_sent_again(script, local_model, assert_same):
    script.events = ["another's shape", "another's type", "another's example"]
    assert_same(Client(script.url).run(["refund", "card"]), local_model.run(["refund", "card"]))


@pytest.mark.parametrize("script", [rest_server], indirect=True)
def test_rest_asks_for_the_compact_row_format(script):
    assert Client(script.url).run(["refund"])["label"].tolist() == ["billing"]
    assert script.by_row


def test_a_busy_server_is_asked_again_after_growing_pauses(script, pauses):
    script.events = ["busy"] * 3
    assert Client(script.url).run(["refund"])["label"].tolist() == ["billing"]
    assert len(pauses) == 3
    assert pauses == sorted(pauses)


@pytest.mark.parametrize(
    ("event", "requests", "message"),
    [
        ("busy", 3, "after 3 tries: as scripted"),
        ("another's example", 3, "after 3 tries: Could not parse"),
        ("bad", 1, "failed: as scripted"),
        ("no ICU", 1, "lacks the Unicode.*Use tensorflow/serving"),
        ("short", 1, "one row"),
    ],
)
def test_retries_are_bounded_and_only_for_what_may_pass(script, event, requests, message):
    script.events = [event] * 9
    with pytest.raises(TfmodelsError, match=message):
        Client(script.url, retries=2).run(["a", "b"])
    assert len(script.batches) == requests


def test_a_silent_server_times_out(script):
    script.events = ["slow"]
    with pytest.raises(TfmodelsError, match=r"after 1 try: .*(timed out|DEADLINE_EXCEEDED)"):
        Client(script.url, timeout=0.3, retries=0).run(["a"])


def test_one_result_comes_from_one_version(script):
    script.events = [None, "new version"]
    assert Client(script.url, batch_size=1).run(["a", "bb"])["length"].tolist() == [1, 2]
    assert len(script.batches) == 4
    script.events = ["new version"] * 4
    with pytest.warns(TfmodelsWarning, match="keeps changing version"):
        Client(script.url, batch_size=1).run(["a", "bb"])


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_no_server_is_a_short_error_without_the_password(scheme, closed_port):
    with pytest.raises(TfmodelsError, match=r"after 4 tries.*Connection refused") as caught:
        Client(f"{scheme}://user:secret@127.0.0.1:{closed_port}/v1/models/toy").run(["a"])
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://localhost:8501/v1/models/toy:predict", ("/v1/models/toy", "toy", None, None)),
        ("https://[::1]/team/v1/models/a%20b/versions/3/", ("/team/v1/models/a%20b/versions/3", "a b", 3, None)),
        ("grpcs://localhost/toy/labels/canary", ("/toy/labels/canary", "toy", None, "canary")),
    ],
)
def test_urls_are_read(url, expected):
    address = Address.parse(url)
    assert (address.path, address.name, address.version, address.label) == expected


@pytest.mark.parametrize(
    "url", ["localhost:8501", "http://localhost:8501", "ftp://localhost/v1/models/toy", "grpc://localhost:x/toy"]
)
def test_a_bad_url_gets_the_form_of_a_good_one(url):
    with pytest.raises(TfmodelsError, match="looks like http://HOST:8501/v1/models/NAME"):
        Client(url)


@pytest.mark.parametrize(("name", "value"), [("batch_size", 0), ("retries", 1.5), ("timeout", None), ("timeout", 0)])
def test_bad_limits_are_refused(name, value, closed_port):
    with pytest.raises(TfmodelsError, match=f"{name} must be"):
        Client(f"http://127.0.0.1:{closed_port}/v1/models/toy", **{name: value})
