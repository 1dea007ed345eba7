import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tfmodels.errors import TfmodelsError
from tfmodels.exports import versions
from tfmodels.exports.loading import read_metadata, resolve_version, verify_files
from tfmodels.exports.revising import amend
from tfmodels.system.storage import lock


@pytest.fixture
def add(written, tmp_path):
    """Publishes a toy model with no gate. `meanwhile` is called once it is written."""

    def add(meanwhile=lambda staged: None):
        with versions.staging(tmp_path, "classifier") as staged:
            versions.copy_model(written(), staged)
            meanwhile(staged)
            with lock(tmp_path):
                return versions.add_version(staged, {})

    return add


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".versions.json")


@pytest.mark.parametrize("locks_work", [True, False])
def test_simultaneous_publishers_get_a_whole_version_each(add, tmp_path, monkeypatch, locks_work):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if not locks_work:
        monkeypatch.setattr("fcntl.flock", no_locks)
    together = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda _: add(lambda _: together.wait(60)), range(8)))
    assert sorted(folder.name for folder in folders) == names(tmp_path) == list("12345678")
    for folder in folders:
        verify_files(folder, read_metadata(folder))


def test_a_killed_run_leaves_no_version_and_is_cleaned_up(add, written, tmp_path):
    add()
    program = (
        "import os, sys; from tfmodels.exports import versions; from tfmodels.promote import main;"
        "versions.add_version = lambda *_: os.kill(os.getpid(), 9); main([sys.argv[1], '--export-dir', sys.argv[2]])"
    )
    assert subprocess.run([sys.executable, "-c", program, written(), tmp_path]).returncode == -signal.SIGKILL
    assert len(names(tmp_path)) == 2
    assert resolve_version(tmp_path).name == "1"
    add()
    assert names(tmp_path) == ["1", "2"]


def test_a_full_disk_leaves_earlier_versions_alone(add, tfmodels, tmp_path, monkeypatch):
    def write_half(source, target):
        target.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    first = add()
    monkeypatch.setattr(shutil, "copyfile", write_half)
    assert "No space left on device. Make room on the disk." in tfmodels("promote", first, status=2)
    assert names(tmp_path) == ["1"]
    verify_files(first, read_metadata(first))


def test_another_kind_is_refused_even_if_it_arrives_meanwhile(add, tmp_path):
    with pytest.raises(TfmodelsError, match=r"holds a btm model .* this is a classifier"):
        add(lambda _: add(lambda staged: amend(staged, {"kind": "btm"}, {})))
    assert names(tmp_path) == ["1"]


def test_a_damaged_version_can_be_replaced(add):
    (add() / "assets.extra/tfmodels.json").write_text("{")
    assert add().name == "2"


def test_a_version_is_as_readable_as_any_new_folder(add, tmp_path):
    (tmp_path / "plain").mkdir()
    assert add().stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_unfit_export_folders_are_refused_before_any_work(add, tmp_path):
    version = add()
    (tmp_path / "foreign/3").mkdir(parents=True)
    (tmp_path / "foreign/3/saved_model.pb").touch()
    for folder, message in [
        (version, "is one version"),
        (version / "saved_model.pb" / "deeper", "is not a folder"),
        (tmp_path / "foreign", "non-tfmodels"),
        ("ram://models", "must be local"),
    ]:
        with pytest.raises(TfmodelsError, match=message):
            versions.require_kind(folder, "classifier")
    versions.require_kind(tmp_path / "new/deeper", "btm")
    assert not (tmp_path / "new").exists()
