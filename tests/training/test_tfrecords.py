import numpy as np
import pytest

from tfmodels.errors import TfmodelsError
from tfmodels.system import storage as files
from tfmodels.training import tfrecords


def rows_read(folder, **place):
    return tfrecords.parse(next(iter(tfrecords.read_shards(folder, "train", **place).batch(99))))


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_workers_read_every_record_once(workers, tmp_path):
    records = (tfrecords.serialize(row, np.arange(row % 3), [row], np.array([0.5, row])) for row in range(21))
    tfrecords.write_shards(str(tmp_path), "train", records)
    parts = [rows_read(str(tmp_path), worker=worker, workers=workers) for worker in range(workers)]
    assert sorted(row for part in parts for row in part["row"].numpy()) == list(range(21))
    whole = rows_read(str(tmp_path))
    assert whole["ids"].to_list() == [list(range(row % 3)) for row in range(21)]
    assert whole["topics"].to_list() == [[0.5, row] for row in range(21)]
    assert whole["labels"].to_list() == [[row] for row in range(21)]


def test_records_are_reused_only_when_whole_and_of_the_same_key():
    folder = "ram://records-test"  # not a local path, so only tf.io.gfile can reach it
    files.write_bytes(f"{folder}/train-0", b"half")
    assert not tfrecords.reuse_or_clear(folder, "a")
    with pytest.raises(TfmodelsError, match="missing"):
        files.read_bytes(f"{folder}/train-0")
    tfrecords.write_manifest(folder, "a", {})
    assert tfrecords.reuse_or_clear(folder, "a")
    assert not tfrecords.reuse_or_clear(folder, "b")


def test_a_newer_format_is_refused_and_kept(tmp_path):
    tfrecords.write_manifest(str(tmp_path), "a", {"format_version": 99})
    with pytest.raises(TfmodelsError, match="Upgrade tfmodels"):
        tfrecords.reuse_or_clear(str(tmp_path), "b")
    assert (tmp_path / "manifest.json").exists()
