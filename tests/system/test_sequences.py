import gc
import os
import pickle
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.errors import TfmodelsError
from tfmodels.system.sequences import batches, joined, mapped, on_disk, taken

CELLS = st.lists(st.one_of(st.none(), st.integers(), st.text(st.characters()), st.lists(st.text())))


@given(first=CELLS, second=CELLS, data=st.data())
def test_views_act_as_the_lists_that_they_stand_for(first, second, data):
    view, plain = mapped(repr, joined(on_disk(first), [], on_disk(second))), list(map(repr, first + second))
    numbers = data.draw(st.lists(st.integers(-len(plain), len(plain) - 1))) if plain else []
    assert view == plain == pickle.loads(pickle.dumps(view))
    assert taken(view, numbers) == [plain[number] for number in numbers]
    assert view[(part := data.draw(st.slices(len(plain))))] == plain[part]


def test_what_is_on_disk_takes_no_memory_and_its_file_closes_with_its_last_view():
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    tracemalloc.start()
    view = taken(on_disk(str(number) * 10_000 for number in range(1000)), [7])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (view, peak < 1_000_000) == (["7" * 10_000], True)
    del view
    assert len(os.listdir("/dev/fd")) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: SIM115
    with pytest.raises(TfmodelsError, match="Set TMPDIR"):
        on_disk(["text"])


def test_a_batch_ends_when_it_is_heavy_enough():
    assert list(batches(["abc", "", "", "abcdefgh", "a"], 5)) == [["abc", ""], ["", "abcdefgh"], ["a"]]
