import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tfmodels.errors import TfmodelsError
from tfmodels.exports.batching import make_batches
from tfmodels.exports.loading import METADATA_FILE, ServedModel, resolve_version

WEIGHTS = "variables/variables.data-00000-of-00001"


@pytest.fixture
def version(written, tmp_path):
    return shutil.copytree(written(), tmp_path / "model" / "1")


def test_outputs_match_numpy(local_model):
    outputs = local_model.run(["refund", "Card card refund", ""])
    scores = np.exp([[2, 0], [2, 4], [0, 0]])
    np.testing.assert_allclose(outputs["probabilities"], scores / scores.sum(1, keepdims=True), rtol=1e-6)
    labels = local_model.metadata["labels"]
    assert outputs["label"].tolist()[:2] == labels
    assert outputs["labels"].tolist() == [labels] * 3
    types = [outputs[name].dtype for name in ("label", "probabilities", "length", "mark", "truncated")]
    assert types == [object, np.float32, np.int32, np.int64, bool]
    assert local_model.run(["card"], "explain")["weights"].tolist() == [[0, 4]]


def test_any_string_or_bytes_arrives_whole(local_model):
    texts = ["a\0b", "\ud83d", b"caf\xc3", np.str_("💳"), "x" * 200_000]
    assert local_model.run(texts)["length"].tolist() == [3, 3, 4, 4, 200_000]


def test_no_texts_give_no_rows(local_model, assert_same):
    assert_same(local_model.run([]), {name: output[:0] for name, output in local_model.run(["a"]).items()})


def test_many_texts_keep_their_order_in_many_threads(local_model):
    def lengths(start):
        return local_model.run(("x" * size for size in range(start, 700)), outputs=["length"])["length"].tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lengths, range(16))) == [list(range(start, 700)) for start in range(16)]


def test_batches_are_bounded_by_rows_and_by_bytes():
    batches = make_batches({"text": [b"a", b"b", b"c", b"d", b"x" * 6, b"x" * 9, b"e"]}, max_rows=3, max_bytes=6)
    assert [len(batch["text"]) for batch in batches] == [3, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one text"], "single string"),
        ([["a", None]], "item 1 is NoneType"),
        ([["a"], "search"], "no signature 'search'; it has examples, explain, serving_default"),
        ([["a"], "explain", ["label"]], "no output 'label'; it has weights"),
        ([["not an example"], "examples"], "failed in examples"),
    ],
)
def test_bad_calls_are_explained(local_model, arguments, message):
    with pytest.raises(TfmodelsError, match=message):
        local_model.run(*arguments)


def test_a_model_outlives_its_folder(version):
    model = ServedModel(version.parent)
    shutil.rmtree(version)
    assert model.run(["refund"])["label"].tolist() == ["billing"]
    assert model.run(["refund"], "explain")["weights"].tolist() == [[4, 0]]


def test_running_a_model_is_silent_and_imports_no_tensorflow(version):
    program = (
        "import os, sys; os.environ.pop('TF_CPP_MIN_LOG_LEVEL', None);"
        "from tfmodels.exports.loading import ServedModel;"
        "print(ServedModel(sys.argv[1]).run(['refund'])['label'][0], 'tensorflow' in sys.modules)"
    )
    child = subprocess.run([sys.executable, "-c", program, version], capture_output=True, text=True)
    assert (child.stdout, child.stderr) == ("billing False\n", "")


def test_the_newest_version_is_the_highest_number(version):
    for name in ("9", "10", "11.tmp", ".unfinished-x", "²"):
        (version.parent / name).symlink_to(version)
    (version.parent / "12").mkdir()  # An empty folder is no version.
    assert resolve_version(version.parent).name == "10"
    assert resolve_version(version) == version


def test_a_wrong_path_is_explained(version, tmp_path):
    for path, message in [
        (tmp_path / "absent", "no such folder"),
        (version / "saved_model.pb", "is a file"),
        (tmp_path, f"Did you mean {version.parent}"),
    ]:
        with pytest.raises(TfmodelsError, match=message):
            ServedModel(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (WEIGHTS, None, f"damaged: {WEIGHTS} is missing"),
        (WEIGHTS, lambda data: data[:10], f"damaged: {WEIGHTS} has 10 bytes instead of"),
        ("saved_model.pb", lambda data: data[::-1], "saved_model.pb does not match its checksum"),
        (METADATA_FILE, None, "not written by tfmodels"),
        (METADATA_FILE, lambda data: data[:50], "cannot be understood"),
        (METADATA_FILE, lambda data: b"[]", "cannot be understood"),
        (METADATA_FILE, lambda data: json.dumps({"format_version": 99}).encode(), "version 99.*Upgrade"),
    ],
)
def test_damage_is_named(version, name, change, message):
    if change:
        (version / name).write_bytes(change((version / name).read_bytes()))
    else:
        (version / name).unlink()
    with pytest.raises(TfmodelsError, match=message):
        ServedModel(version)
