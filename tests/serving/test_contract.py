"""What TF Serving and the development server must both do. TFMODELS_TEST_SERVER=docker picks the official image."""

import base64
import gzip
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from tfmodels.errors import TfmodelsError
from tfmodels.exports.check import trial_inputs
from tfmodels.exports.versions import promote
from tfmodels.serving import Client

TEXTS = ["refund", "", "Card\r\nlost", "déjà vu 💳", b"caf\xc3", "a\0b", "\ud83d", "card " * 20_000]

http = requests.Session()
http.trust_env = False


@pytest.fixture
def server(toy_server, server_choice):
    return toy_server(server_choice)


def predict(server, **body):
    response = http.post(f"{server.url}:predict", json=body, timeout=60)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json"), response.text
    return response.json()


def assert_error(response, status, words=""):
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert words in response.json()["error"]


@pytest.mark.parametrize("suffix", ["", "/versions/1"])
def test_status(server, suffix):
    answer = http.get(server.url + suffix).json()
    json_format.ParseDict(answer, get_model_status_pb2.GetModelStatusResponse())
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert answer == {"model_version_status": [status]}


def test_metadata(server):
    answer = http.get(f"{server.url}/metadata").json()
    assert answer["model_spec"] == {"name": "toy", "signature_name": "", "version": "1"}
    json_format.ParseDict(answer["metadata"]["signature_def"], get_model_metadata_pb2.SignatureDefMap())
    assert answer["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"] == {
        "text": {
            "dtype": "DT_STRING",
            "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
            "name": "serving_default_text:0",
        }
    }


@pytest.mark.parametrize("instances", [["refund", ""], [{"text": "refund"}, {"text": ""}], [{"b64": "cmVmdW5k"}, ""]])
def test_rows_are_answered_by_rows(server, instances):
    first, second = predict(server, instances=instances)["predictions"]
    assert (first["label"], first["length"], second["probabilities"]) == ("billing", 6, [0.5, 0.5])
    assert first["truncated"] is False


@pytest.mark.parametrize("inputs", [["refund", ""], {"text": ["refund", ""]}])
def test_columns_are_answered_by_columns(server, inputs):
    assert predict(server, inputs=inputs, signature_name="")["outputs"]["length"] == [6, 0]


def test_an_only_output_goes_without_its_name(server):
    assert predict(server, signature_name="explain", instances=["card"]) == {"predictions": [[0.0, 4.0]]}
    assert predict(server, signature_name="explain", inputs=["card"]) == {"outputs": [[0.0, 4.0]]}


def test_examples_travel_as_base64(server):
    (example,) = trial_inputs({"inputs": ["examples"]}, [b"refund"])["examples"]
    answer = predict(server, signature_name="examples", instances=[{"b64": base64.b64encode(example).decode()}])
    assert answer == predict(server, instances=["refund"])


@pytest.mark.parametrize("count", [257, 10_000])
def test_a_request_may_hold_more_texts_than_a_batch(server, count):
    rows = predict(server, instances=["x" * (row % 7) for row in range(count)])["predictions"]
    assert [row["length"] for row in rows] == [row % 7 for row in range(count)]


def test_a_gzipped_request_is_read(server):
    body = gzip.compress(b'{"inputs": ["card"]}')
    response = http.post(f"{server.url}/versions/1:predict", body, headers={"Content-Encoding": "gzip"})
    assert response.json()["outputs"]["length"] == [4]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "The document is empty"),
        ('{"instances": ["cut', "JSON Parse error"),
        (r'{"instances": ["\ud83d"]}', "surrogate"),
        ('["text"]', "Is not object"),
        ('{"texts": ["a"]}', "Missing 'inputs' or 'instances' key"),
        ('{"instances": ["a"], "inputs": ["a"]}', "only one of"),
        ('{"instances": "a"}', "list/array"),
        ('{"instances": []}', "No values in 'instances' array"),
        ('{"instances": ["a", 1]}', "is not of expected type: string"),
        ('{"instances": [null]}', "is not of expected type: string"),
        ('{"instances": [{"text": "a"}, "b"]}', ""),
        ('{"instances": [{"body": "a"}]}', "Failed to process element: 0"),
        ('{"instances": [{"b64": "?"}]}', "Unable to base64 decode"),
        ('{"inputs": {"body": ["a"]}}', "Missing named input: text"),
        ('{"inputs": ["a"], "signature_name": 1}', "must be a string value"),
        ('{"inputs": ["a"], "signature_name": "search"}', '"search" not found in signature def'),
        ('{"inputs": ["not an example"], "signature_name": "examples"}', "Could not parse example"),
    ],
)
def test_a_malformed_request_gets_400_and_the_server_lives_on(server, body, words):
    assert_error(http.post(f"{server.url}:predict", body), 400, words)
    assert predict(server, inputs=["a"])["outputs"]["length"] == [1]


@pytest.mark.parametrize(
    ("method", "suffix", "status", "words"),
    [
        ("GET", "s", 404, "Could not find any versions of model toys"),
        ("GET", "/versions/9", 404, "Could not find version 9 of model toy"),
        ("GET", "s/metadata", 404, "Servable not found for request: Latest(toys)"),
        ("POST", "s:predict", 404, "Servable not found for request: Latest(toys)"),
        ("POST", "/versions/9:predict", 404, "Servable not found for request: Specific(toy, 9)"),
        ("POST", "/labels/canary:predict", 400, "Unrecognized servable version label: canary"),
        ("POST", "", 400, "Malformed request"),
        ("GET", ":predict", 400, "Malformed request"),
    ],
)
def test_a_wrong_route_is_explained(server, method, suffix, status, words):
    body = {"inputs": ["a"]} if method == "POST" else None
    assert_error(http.request(method, server.url + suffix, json=body), status, words)


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_the_client_gets_what_the_local_model_gives(server, server_choice, protocol, local_model, assert_same):
    if protocol == "grpc" and server_choice == "development":
        pytest.skip("gRPC needs the real TF Serving: set TFMODELS_TEST_SERVER to docker or path")
    url = server.url if protocol == "rest" else server.process.stdout.readline().strip()
    with Client(url, batch_size=3) as client:
        assert client.kind == "classifier"
        for texts, signature in [(TEXTS, "serving_default"), ([], "serving_default"), (TEXTS[:1], "explain")]:
            assert_same(client.run(texts, signature), local_model.run(texts, signature))
    with Client(f"{url}/versions/9") as client, pytest.raises(TfmodelsError, match="Servable not found"):
        client.run(["a"])


def test_sixteen_clients_see_no_failure_across_a_new_version_and_a_rollback(
    written, start_server, server_choice, wait_for, tmp_path
):
    export_dir, newer = promote(written(1), tmp_path / "toy").parent, written(2)
    latest, stop = [None] * 16, threading.Event()

    def keep_asking(url, number):
        with Client(url, retries=0) as client:
            while not stop.wait(0.1):
                outputs = client.run(["x" * number])
                assert outputs["length"].tolist() == [number]
                latest[number] = outputs["mark"][0]

    def wait_for_mark(mark):
        wait_for(lambda: latest == [mark] * 16 or any(task.done() for task in tasks))

    with start_server(export_dir, "--server", server_choice) as server, ThreadPoolExecutor(16) as pool:
        tasks = [pool.submit(keep_asking, server.url, number) for number in range(16)]
        try:
            wait_for_mark(1)
            version = promote(newer, export_dir)
            wait_for_mark(2)
            shutil.move(version, tmp_path / "withdrawn")
            wait_for_mark(1)
        finally:
            stop.set()
        for task in tasks:
            task.result()
