"""What each release stored still opens and answers as it did, and the names that it made public remain."""

import json
import pickle
import runpy
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tfmodels import load, train
from tfmodels.exports.loading import read_metadata

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/core.tar.xz"))
specimens = SimpleNamespace(**runpy.run_path(str(HERE / "specimens.py")))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param / "core.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def assert_answers(estimator, expected, tolerance=1e-5):
    found = specimens.answers(estimator)
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, atol=tolerance, err_msg=name)
        else:
            assert found[name] == values, name


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_commands_flags_settings_and_python_names_remain(release):
    assert set((release / "core.txt").read_text().splitlines()) - specimens.interface("core") == set()


@pytest.mark.parametrize("model", ["topcnn", "toplstm", "btm", "bhsg"])
def test_an_export_answers_as_it_did(model, stored, expected):
    assert_answers(load(stored / "exports" / model), expected["exports"][model])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("kind", ["classifier", "btm", "bhsg"])
def test_a_pickled_estimator_answers_as_it_did_and_exports(kind, stored, expected, tmp_path):
    from sklearn.base import clone

    estimator = pickle.loads((stored / f"{kind}.pickle").read_bytes())
    assert_answers(estimator, expected["pickles"][kind])
    assert clone(estimator).get_params() == estimator.get_params()
    if kind == "classifier":
        assert_answers(load(estimator.export(tmp_path)), expected["pickles"][kind])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_topic_model_becomes_a_layer(stored):
    for model in (load(stored / "exports/btm"), pickle.loads((stored / "btm.pickle").read_bytes())):
        np.testing.assert_allclose(model.as_layer()(specimens.TEXTS)[2], model.transform(specimens.TEXTS), atol=1e-5)


@pytest.mark.parametrize("layer", ["TopCNN", "TopLSTM"])
def test_a_keras_file_answers_as_it_did(layer, stored, expected):
    import keras

    import tfmodels.layers  # noqa: F401

    network = keras.saving.load_model(stored / f"{layer}.keras")
    np.testing.assert_allclose(network(specimens.layer_inputs()), expected["layers"][layer], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "way"), [("topcnn", "same command"), ("toplstm", "folder"), ("bhsg", "same command"), ("bhsg", "folder")]
)
def test_a_stopped_run_goes_on_to_the_same_model(model, way, stored, expected, tmp_path, monkeypatch):
    from tfmodels.training.checkpoints import Checkpoint

    run, answers = expected["runs"][model], expected["exports"][model]
    shutil.copytree(stored / run["folder"], tmp_path / run["folder"])
    shutil.copy(stored / "tickets.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    records = {path: path.read_bytes() for path in Path(run["folder"], "records").iterdir()}
    save, saves = Checkpoint.save, []
    monkeypatch.setattr(Checkpoint, "save", lambda *arguments: saves.append(save(*arguments)))

    flags = run["command"] if way == "same command" else ["--run-dir", run["folder"]]
    assert train.main([*flags, "--resume", "--export-dir", "model"]) == 0

    assert len(saves) == run["checkpoints_left"]  # starting again would end with the same model
    assert list(Path("runs").iterdir()) == [Path(run["folder"])]
    assert {path: path.read_bytes() for path in records} == records
    before, after = read_metadata(stored / "exports" / model), read_metadata("model")
    assert before["settings"].items() <= after["settings"].items()
    for name, signature in before["signatures"].items():
        for side in ("inputs", "outputs"):
            for key, tensor in signature[side].items():
                assert {**after["signatures"][name][side][key], "name": ""} == {**tensor, "name": ""}, (name, key)
    if model == "toplstm":  # its linear part is fitted after the last checkpoint, by today's method
        assert load("model").predict(specimens.TEXTS[:2]).tolist() == answers["predict"][:2]
    else:
        compared = ("transform", "predict", "predict_details.probabilities", "predict_details.confidence")
        assert_answers(load("model"), {name: answers[name] for name in compared if name in answers}, 0.01)
