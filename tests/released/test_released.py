"""What each release stored still opens and answers as it did."""

import csv
import json
import pickle
import runpy
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tfmodels import load
from tfmodels.exports.loading import ServedModel, read_metadata

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/core.tar.xz"))
# The first release could neither calibrate nor index, and had no TextTopics.
LATER = [folder for folder in RELEASES if folder.name != "22668db"]
specimens = SimpleNamespace(**runpy.run_path(str(HERE / "specimens.py")))


def unpack(release, folder):
    with tarfile.open(release / "core.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("released"))


@pytest.fixture(params=LATER, ids=lambda folder: folder.name)
def later(request, tmp_path):
    """What a later release recorded as expected. Its files are in the folder in which `tfmodels` runs."""
    return json.loads((unpack(request.param, tmp_path) / "expected.json").read_text())


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def assert_answers(estimator, expected):
    found = specimens.answers(estimator)
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)
        else:
            assert found[name] == values, name


@pytest.mark.parametrize("model", ["topcnn", "toplstm", "btm", "bhsg"])
def test_an_export_answers_as_it_did(model, stored, expected):
    assert_answers(load(stored / "exports" / model), expected["exports"][model])


@pytest.mark.parametrize("kind", ["classifier", "btm", "bhsg"])
def test_a_pickled_estimator_answers_as_it_did_and_exports(kind, stored, expected, tmp_path):
    from sklearn.base import clone

    estimator = pickle.loads((stored / f"{kind}.pickle").read_bytes())
    assert_answers(estimator, expected["pickles"][kind])
    assert clone(estimator).get_params() == estimator.get_params()
    assert_answers(pickle.loads(pickle.dumps(estimator)), expected["pickles"][kind])
    assert_answers(load(estimator.export(tmp_path)), expected["pickles"][kind])


def test_a_stored_topic_model_becomes_a_layer(stored):
    for model in (load(stored / "exports/btm"), pickle.loads((stored / "btm.pickle").read_bytes())):
        np.testing.assert_allclose(model.as_layer()(specimens.TEXTS)[2], model.transform(specimens.TEXTS), atol=1e-5)


@pytest.mark.parametrize("layer", ["TopCNN", "TopLSTM"])
def test_a_keras_file_answers_as_it_did(layer, stored, expected):
    import keras

    import tfmodels.layers  # noqa: F401

    network = keras.saving.load_model(stored / f"{layer}.keras")
    np.testing.assert_allclose(network(specimens.layer_inputs()), expected["layers"][layer], atol=1e-6)


def test_a_keras_file_that_reads_raw_text_answers_as_it_did(later, tmp_path):
    import keras

    import tfmodels.layers  # noqa: F401

    found = keras.saving.load_model(tmp_path / "TextTopics.keras")(keras.ops.convert_to_tensor(specimens.TEXTS))
    np.testing.assert_allclose(found, later["text_topics"], atol=1e-6)


@pytest.mark.parametrize("model", ["topcnn", "toplstm", "bhsg"])
def test_a_stopped_run_is_rebuilt_and_finished_for_the_same_callers(model, tfmodels, stored, expected, tmp_path):
    shutil.copytree(stored / expected["runs"][model]["folder"], tmp_path / "run")
    shutil.copy(stored / "tickets.csv", tmp_path)
    tfmodels("train", "--resume", "--run-dir", "run", "--export-dir", "model")
    assert "run is in an older format, so its records and checkpoints are made again" in tfmodels.notes
    assert "Reusing" not in tfmodels.notes

    before, after = read_metadata(stored / "exports" / model), read_metadata("model")
    assert json.loads(json.dumps(before["settings"])).items() <= after["settings"].items()
    for name, signature in before["signatures"].items():
        for side in ("inputs", "outputs"):
            for key, tensor in signature[side].items():
                assert {**after["signatures"][name][side][key], "name": ""} == {**tensor, "name": ""}, (name, key)

    # The rows are split anew, so it is another model, which must be as good. So small a one ranges from 0.76 to
    # 0.87 by its seed.
    old, new = (
        json.loads(tfmodels("evaluate", folder, "--data", "tickets.csv", "--format", "json"))["accuracy"]
        for folder in (stored / "exports" / model, "model")
    )
    assert new > old - 0.1


def test_every_calibrated_and_indexed_version_answers_as_it_did(later, tmp_path):
    assert len(later["maintained"]) == 6
    for path, answers in later["maintained"].items():
        assert_answers(load(tmp_path / path), answers)


@pytest.mark.usefixtures("quick_exports")
def test_a_calibrated_version_keeps_its_goal_and_knows_whose_texts_set_it(later, tfmodels):
    found = [read_metadata(f"maintained/calibrated/{number}")["calibration"] for number in "1234"]
    assert [each["on_traffic"] for each in found] == [False, False, False, True]
    by_hand = found[1]
    bins = zip(by_hand["held_out"]["confidence"], by_hand["held_out"]["rows"], strict=True)
    share = sum(rows for confidence, rows in bins if confidence >= 0.6) / sum(by_hand["held_out"]["rows"])
    assert by_hand["abstain_below"] == 0.6
    goals = [{}, {"coverage": pytest.approx(share, abs=0.01)}, {"coverage": 0.8}, {"target_precision": 0.8}]
    assert [each["goal"] for each in found] == goals
    assert "for 80.0% precision, on traffic" in tfmodels("versions", "maintained/calibrated").splitlines()[-1]


@pytest.mark.usefixtures("quick_exports")
def test_a_calibrated_version_can_be_calibrated_again(later, tfmodels):
    texts = [row["text"] for row in csv.DictReader(Path("later.csv").read_text().splitlines())]
    old = ServedModel("maintained/calibrated/4").run(texts)
    tfmodels("calibrate", "maintained/calibrated", "--data", "later.csv")  # for the goal that it had
    again = ServedModel("maintained/calibrated/5").run(texts)
    np.testing.assert_allclose(again["probabilities"], old["probabilities"], atol=2e-3)
    assert again["abstain"].tolist() == old["abstain"].tolist()

    tfmodels("calibrate", "maintained/calibrated", "--data", "later.csv", "--coverage", 0.7)
    assert ServedModel("maintained/calibrated/6").run(texts)["abstain"].mean() == pytest.approx(0.3, abs=0.01)
    assert "would bury" in tfmodels("calibrate", "maintained/calibrated/1", "--threshold", 0.5, status=1)


@pytest.mark.usefixtures("quick_exports")
def test_a_retrained_classifier_inherits_the_goal_and_waits_for_traffic(later, tfmodels, quick):
    flags = ("--data", "earlier.csv", *quick, "--set=vectors=auto", "--export-dir", "maintained/calibrated")
    assert "calibrated on your own traffic" in tfmodels("train", *flags, status=1)
    assert "against version 4" in tfmodels.printed
    assert ServedModel("maintained/calibrated").folder.name == "4"
    assert read_metadata("maintained/calibrated/held-1")["calibration"]["goal"] == {"target_precision": 0.8}
    tfmodels("calibrate", "maintained/calibrated/held-1", "--data", "later.csv")
    assert ServedModel("maintained/calibrated").folder.name == "5"


def test_an_index_can_grow_again(later, tfmodels, write_csv):
    text = "my card and my password are both in a wallet that was stolen"
    tfmodels(
        "index", "maintained/indexed", "--data", write_csv("new.csv", [("new", text, "x")], ("key", "text", "label"))
    )
    old, new = (load(f"maintained/indexed/{number}") for number in "23")
    np.testing.assert_allclose(new.transform(specimens.TEXTS), old.transform(specimens.TEXTS), atol=1e-5)
    assert new.search([text], top=1)["ids"].tolist() == [["new"]]
    for name in ("earlier.csv", "later.csv"):
        rows = list(csv.DictReader(Path(name).read_text().splitlines()))
        found = new.search([row["text"] for row in rows])["ids"]
        assert all(row["key"] in ids for row, ids in zip(rows, found, strict=True))
