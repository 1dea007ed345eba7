import numpy as np
import pytest

from tfmodels import storage as files
from tfmodels.errors import TfmodelsError
from tfmodels.records import manifest, schema, shards


def rows_read(folder, **place):
    return schema.parse(next(iter(shards.read_shards(folder, "train", **place).batch(99))))


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_workers_read_every_record_once(workers, tmp_path):
    records = (schema.serialize(row, np.arange(row % 3), [row], np.array([0.5, row]), 2.0) for row in range(21))
    shards.write_shards(str(tmp_path), "train", records)
    parts = [rows_read(str(tmp_path), worker=worker, workers=workers) for worker in range(workers)]
    assert sorted(row for part in parts for row in part["row"].numpy()) == list(range(21))
    whole = rows_read(str(tmp_path))
    assert whole["ids"].to_list() == [list(range(row % 3)) for row in range(21)]
    assert whole["topics"].to_list() == [[0.5, row] for row in range(21)]
    assert whole["weight"].numpy().tolist() == [2] * 21


def test_records_are_reused_only_when_whole_and_of_the_same_key():
    folder = "ram://records-test"  # not a local path, so only tf.io.gfile can reach it
    files.write_bytes(f"{folder}/train-0", b"half")
    assert not manifest.reuse_or_clear(folder, "a")
    with pytest.raises(TfmodelsError, match="missing"):
        files.read_bytes(f"{folder}/train-0")
    manifest.write_manifest(folder, "a", {})
    assert manifest.reuse_or_clear(folder, "a")
    assert not manifest.reuse_or_clear(folder, "b")


def test_a_newer_format_is_refused_and_kept(tmp_path):
    manifest.write_manifest(str(tmp_path), "a", {"format_version": manifest.RECORDS_FORMAT + 1})
    with pytest.raises(TfmodelsError, match="newer"):
        manifest.reuse_or_clear(str(tmp_path), "b")
    assert (tmp_path / "manifest.json").exists()
