"""What the development server does beyond the contract."""

import gzip
import json
import shutil
import socket
import urllib.parse

import numpy as np
import pytest
import requests
from starlette.exceptions import HTTPException

from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.serving.server import development, rest_json, version_watcher
from tfmodels.serving.server.development import MAX_REQUEST_BYTES

GZIP = {"Content-Encoding": "gzip"}

http = requests.Session()
http.trust_env = False


@pytest.fixture(scope="module")
def server(written, start_server):
    with start_server(written(), "--server", "development", "--name", "toy") as server:
        yield server


def assert_alive(server):
    assert http.post(f"{server.url}:predict", json={"inputs": ["a"]}).status_code == 200
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize(
    ("make_body", "headers", "status"),
    [
        pytest.param(lambda: b" " * (MAX_REQUEST_BYTES + 1), {}, 413, id="too long"),
        pytest.param(lambda: iter([b" " * MAX_REQUEST_BYTES, b" "]), {}, 413, id="too long, in chunks"),
        pytest.param(lambda: gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1), GZIP, 413, id="too long, unpacked"),
        pytest.param(lambda: b"{}", GZIP, 400, id="not gzip"),
        pytest.param(lambda: json.dumps({"inputs": [""] * 10_001}), {}, 400, id="too many texts"),
        pytest.param(lambda: b"[" * 200_000, {}, 400, id="too deep"),
        pytest.param(lambda: b'{"inputs": [["a"]]}', {}, 400, id="a matrix"),
        pytest.param(lambda: b'{"inputs": "a"}', {}, 400, id="a scalar"),
        pytest.param(lambda: b"\xff\xfe\x00", {}, 400, id="not text"),
    ],
)
def test_an_unreasonable_request_is_refused(server, make_body, headers, status):
    response = http.post(f"{server.url}:predict", make_body(), headers=headers)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert_alive(server)


@pytest.mark.parametrize(("width", "allowed"), [(1, 10_000), (1024, 1951), (5_000_000, 1)])
def test_a_request_is_limited_by_the_size_of_its_answer(width, allowed):
    shapes = {"label": [-1], "weights": [-1, width]}
    outputs = {name: {"tensor_shape": {"dim": [{"size": str(size)} for size in shapes[name]]}} for name in shapes}
    signatures = {"serving_default": {"inputs": {"text": {}}, "outputs": outputs}}
    assert len(rest_json.read_request(json.dumps({"inputs": ["a"] * allowed}).encode(), signatures).texts) == allowed
    with pytest.raises(TfmodelsError, match=f"may hold {allowed:,} texts"):
        rest_json.read_request(json.dumps({"inputs": ["a"] * (allowed + 1)}).encode(), signatures)


def test_an_answer_of_long_strings_is_refused_unless_it_is_for_one_text(local_model, monkeypatch):
    monkeypatch.setattr(development, "MAX_ANSWER_CHARACTERS", 10)
    assert development._predict(local_model, b'{"inputs": ["a"]}').status_code == 200
    with pytest.raises(HTTPException, match="413: An answer may hold 10 characters"):
        development._predict(local_model, b'{"inputs": ["a", "b"]}')


def test_a_client_may_leave_halfway(server):
    with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(server.url).port)) as connection:
        connection.sendall(b"POST /v1/models/toy:predict HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
    assert_alive(server)


def test_floats_are_written_short_and_exact():
    values = np.array([0.2, 1 / 3, 1e-20, -1.2345679e15, np.inf], np.float32)
    written = rest_json.write_response({"only": values}, by_row=False)["outputs"]
    assert json.dumps(written) == "[0.2, 0.33333334, 1e-20, -1234568000000000.0, Infinity]"
    assert np.array_equal(np.float32(written), values)


def test_a_half_copied_version_waits_until_it_is_whole(written, tmp_path, monkeypatch):
    monkeypatch.setattr(version_watcher, "_RETRY_SECONDS", 0)
    shutil.copytree(written(1), tmp_path / "1")
    watcher = version_watcher.VersionWatcher(tmp_path)
    shutil.copytree(written(2), tmp_path / "2", ignore=shutil.ignore_patterns("variables"))
    with pytest.warns(TfmodelsWarning, match="Still serving version 1.*is missing"):
        watcher.poll()
    assert (watcher.current[0], watcher.others) == (1, {2: ("LOADING", "")})
    shutil.copytree(written(2), tmp_path / "2", dirs_exist_ok=True)
    watcher.poll()
    shutil.rmtree(tmp_path)
    watcher.poll()
    assert watcher.current[1].run(["a"])["mark"].tolist() == [2]


def test_a_bad_version_is_given_up_on_after_five_more_tries(written, tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(version_watcher, "_RETRY_SECONDS", 0)
    shutil.copytree(written(1), tmp_path / "1")
    watcher = version_watcher.VersionWatcher(tmp_path)
    (tmp_path / "2").mkdir()
    for _ in range(5):
        watcher.poll()
    assert watcher.others[2][0] == "LOADING"
    watcher.poll()
    assert watcher.others[2][0] == "END"
    assert "Giving up on version 2 after 6 tries" in str(recwarn[-1].message)
    shutil.copytree(written(2), tmp_path / "2", dirs_exist_ok=True)
    watcher.poll()
    assert watcher.current[0] == 1
    (tmp_path / "2").rename(tmp_path / "3")
    watcher.poll()
    assert watcher.current[0] == 3
