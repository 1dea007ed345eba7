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
from tfmodels.serving import Client, development, rest_json
from tfmodels.serving.development import MAX_REQUEST_BYTES, VersionWatcher

GZIP = {"Content-Encoding": "gzip"}

http = requests.Session()
http.trust_env = False


@pytest.fixture
def server(toy_server):
    return toy_server("development")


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
    assert (
        len(rest_json.read_request(json.dumps({"inputs": ["a"] * allowed}).encode(), signatures).inputs["text"])
        == allowed
    )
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


def served(watcher):
    """Returns the number and the mark of the model that answers after a poll."""
    watcher.poll()
    number, model = watcher.current
    return number, model.run(["a"])["mark"].item()


def test_a_half_copied_version_waits_until_it_is_whole(written, tmp_path):
    shutil.copytree(written(1), tmp_path / "1")
    watcher = VersionWatcher(tmp_path)
    shutil.copytree(written(2), tmp_path / "2", ignore=shutil.ignore_patterns("variables"))
    with pytest.warns(TfmodelsWarning, match="Still serving version 1.*is missing") as caught:
        assert (served(watcher), served(watcher)) == ((1, 1), (1, 1))
    assert len(caught) == 1
    assert "is missing" in watcher.ended[2]
    shutil.copytree(written(2), tmp_path / "2", dirs_exist_ok=True)
    assert served(watcher) == (2, 2)
    shutil.rmtree(tmp_path)
    assert served(watcher) == (2, 2)


def test_a_damaged_version_does_not_hold_up_the_next(written, tmp_path):
    shutil.copytree(written(1), tmp_path / "1")
    watcher = VersionWatcher(tmp_path)
    (shutil.copytree(written(2), tmp_path / "2") / "saved_model.pb").write_bytes(b"cut")
    with pytest.warns(TfmodelsWarning, match="damaged"):
        assert served(watcher) == (1, 1)
    shutil.copytree(written(2), tmp_path / "3")
    assert served(watcher) == (3, 2)


def test_a_single_version_is_reloaded_when_it_is_overwritten(written, tmp_path):
    watcher = VersionWatcher(shutil.copytree(written(1), tmp_path / "7"))
    shutil.copytree(written(2), tmp_path / "7", dirs_exist_ok=True)
    assert served(watcher) == (7, 2)


def test_serve_follows_replaced_folders_and_passes_over_empty_and_held_ones(written, start_server, wait_for, tmp_path):
    link, export_dir = tmp_path / "current", tmp_path / "toy"
    shutil.copytree(written(1), export_dir / "1")
    shutil.copytree(written(2), export_dir / "held-2")
    (export_dir / "3").mkdir()
    link.symlink_to(export_dir)

    def wait_for_mark(mark):
        wait_for(lambda: client.run(["a"])["mark"].item() == mark)

    with start_server(link, "--server", "development") as server, Client(server.url, retries=0) as client:
        assert (client.run(["a"])["mark"].item(), client.metadata["version"]) == (1, 1)
        shutil.rmtree(export_dir / "1")
        shutil.copytree(written(2), export_dir / "1")
        wait_for_mark(2)
        export_dir.rename(tmp_path / "before")
        shutil.copytree(written(1), export_dir / "1")
        wait_for_mark(1)
        link.unlink()
        link.symlink_to(tmp_path / "before")
        wait_for_mark(2)
