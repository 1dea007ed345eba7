import concurrent.futures

import pytest

from tfmodels.errors import TfmodelsWarning
from tfmodels.text.cache import Cache


def test_only_the_newest_entries_stay(tmp_path):
    keys = [bytes([number]) for number in range(9)]
    for start in (0, 3, 2, 6):
        Cache(str(tmp_path), most=4).put({key: 2 * key for key in keys[start : start + 3]})
    assert Cache(str(tmp_path)).get(keys) == {key: 2 * key for key in keys[5:]}


def test_writers_at_once_lose_nothing(tmp_path):
    def write(start):
        Cache(str(tmp_path / "new")).put({bytes([number]): bytes(900) for number in range(start, start + 20)})

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(0, 160, 10)))
    assert len(Cache(str(tmp_path / "new")).get([bytes([number]) for number in range(256)])) == 170
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_a_damaged_cache_is_reported_once_and_then_done_without(tmp_path, recwarn):
    (tmp_path / "cache.sqlite").write_bytes(b"no database" * 99)
    cache = Cache(str(tmp_path))
    with pytest.warns(TfmodelsWarning, match="cannot be used"):
        cache.put({b"key": b"value"})
    assert cache.get([b"key"]) == {}
    assert not recwarn
