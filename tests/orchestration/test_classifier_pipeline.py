"""One history of nightly runs, on real TFX. Each fixture is a run, and asks for the one that comes before it."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import split
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import make_settings

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")


@pytest.fixture(scope="module")
def shop(shared_workshop):
    return shared_workshop


@pytest.fixture(scope="module")
def data(shop):
    return shop.write("monday.csv", [*shop.rows(300), ("a text with no label", "")])


@pytest.fixture(scope="module")
def first(shop, data):
    command = [sys.executable, "-m", "tfmodels.pipeline", *shop.arguments("--data", data, **shop.small)]
    process = subprocess.run(command, capture_output=True, text=True, cwd=shop.folder)
    assert process.returncode == 0, process.stderr
    return shop.finished(process.returncode, process.stdout, process.stderr)


@pytest.fixture(scope="module")
def served_after_first(shop, first):
    return shop.served_files()


@pytest.fixture(scope="module")
def worse(shop, data, served_after_first):
    return shop.run("--data", data, "--min-accuracy", "0.9", max_tokens=1, **shop.small), shop.served_files()


@pytest.fixture(scope="module")
def repeated(shop, data, worse):
    return shop.run("--data", data, **shop.small), shop.served_files()


@pytest.fixture(scope="module")
def restored(shop, data, repeated):
    shutil.rmtree(shop.export_dir / "1")
    return shop.run("--data", data, **shop.small), shop.served_files()


@pytest.fixture(scope="module")
def unloadable(shop, data, restored):
    def refuse(folder):
        raise TfmodelsError("The model is not fit for TF Serving: its op PyFunc calls back into Python.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfmodels.orchestration.pushing.check_model", refuse)
        return shop.run("--data", data, **{**shop.small, "epochs": 2}), shop.served_files()


@pytest.fixture(scope="module")
def grown(shop, data, unloadable):
    """The same file with a new class, a respelled one, and a larger test split that takes in old training rows."""
    with open(data, newline="") as file:
        old = [(text, label.replace("login", "Login")) for text, label in list(csv.reader(file))[1:]]
    before = _split(data, 0.1)
    shop.write("monday.csv", old + shop.rows(90, ["weather"], seed=1, filler=(9, 14)))
    return shop.run("--data", data, "--tolerance", "0.1", test_fraction=0.25, **shop.small), before, _split(data, 0.25)


def _split(path, test_fraction):
    return split(load_corpus(Source(data=path)), validation_fraction=0.1, test_fraction=test_fraction)


def test_a_good_model_is_pushed_as_version_1(shop, first):
    assert first.summary["outcome"] == "pushed"
    assert first.stdout.splitlines()[-1].split() == ["Pushed", "served/1"]
    assert shop.versions() == ["1"]
    answers = ServedModel(shop.export_dir).run(["invoice fee receipt", "password reset locked"])
    assert list(answers["label"]) == ["billing", "login"]


def test_only_our_own_notes_reach_stderr(first):
    starts = ("Read ", "warning: ", "Loading TFX", "Topics", "Training", "The gate leaves out")
    lines = [line for line in first.stderr.splitlines() if line and not line.endswith(" test rows.")]
    assert [line for line in lines if not line.startswith(starts)] == []
    assert first.stderr.count("Read ") == first.stderr.count("without a label") == 1


def test_the_gate_agrees_with_the_run_and_reports_by_class_and_length(first):
    gate, metrics = first.summary["gate"], json.loads(Path(first.summary["run_dir"], "metrics.json").read_text())
    assert gate["overall"] == {"rows": metrics["test"]["rows"], "candidate": pytest.approx(metrics["test"]["accuracy"])}
    assert list(gate["class"]) == ["billing", "delivery", "login"]
    assert list(gate["length"]) == ["0-5", "6-10"]
    for part in ("class", "length"):
        assert sum(row["rows"] for row in gate[part].values()) == gate["overall"]["rows"]
        assert all(name in first.stdout for name in gate[part])


def test_beam_writes_the_very_records_that_train_does(shop, data, first, tmp_path):
    from tfmodels.topics.records import SPLITS, prepare
    from tfmodels.training.run_folder import RunFolder

    prepare(_split(data, 0.1), make_settings(shop.small), RunFolder(str(tmp_path)))
    written = min(shop.root.glob("TopicGen/records/*"), key=lambda path: int(path.name)) / "records"

    def contents(folder):
        return {path.name: path.read_bytes() for name in SPLITS for path in folder.glob(f"{name}-*")}

    assert len(contents(written)) == 24
    assert contents(written) == contents(tmp_path / "records")


def test_a_worse_model_is_refused_with_both_reasons(worse, first, served_after_first):
    run, served = worse
    assert run.status == 1
    floor, regression = sorted(run.summary["reasons"], key=lambda reason: "regression" in reason)
    assert "below the floor of 90.0%" in floor
    assert "the tolerance is 2.0 points" in regression
    assert floor in run.stdout
    assert regression in run.stdout
    assert run.summary["gate"]["overall"]["blessed"] == first.summary["gate"]["overall"]["candidate"]
    assert served == served_after_first


def test_a_changed_setting_reruns_only_the_steps_that_it_affects(worse, unloadable):
    of_the_data = {"ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator"}
    assert set(worse[0].summary["cached"]) == of_the_data
    assert set(unloadable[0].summary["cached"]) == {*of_the_data, "TopicGen"}


def test_an_unchanged_run_trains_nothing_and_pushes_no_duplicate(repeated, served_after_first):
    run, served = repeated
    assert (run.status, run.summary["outcome"]) == (0, "unchanged")
    assert {"Trainer", "ServerCheck"} <= set(run.summary["cached"])
    assert run.summary["drift"]["findings"] == []
    assert served == served_after_first


def test_a_deleted_version_is_pushed_again_though_all_else_is_cached(restored, served_after_first):
    run, served = restored
    assert run.summary["outcome"] == "pushed"
    assert {"Trainer", "Scorer", "Evaluator"} <= set(run.summary["cached"])
    assert served == served_after_first


def test_a_model_that_a_server_cannot_load_is_refused(unloadable, served_after_first):
    run, served = unloadable
    assert run.status == 1
    assert "PyFunc" in run.stdout
    assert served == served_after_first


def test_changed_data_with_a_new_class_is_trained_on_and_pushed(shop, grown):
    run, classes = grown[0], grown[0].summary["gate"]["class"]
    assert (run.status, run.summary["cached"], shop.versions()) == (0, [], ["1", "2"])
    assert classes["weather"]["blessed"] == 0
    assert classes["weather"]["candidate"] > 0.8
    assert classes["Login"]["blessed"] > 0.8


def test_the_gate_leaves_out_rows_that_the_blessed_model_learned_from(grown):
    run, before, after = grown
    fresh = [text for text in after.test.texts if text not in {*before.train.texts, *before.validation.texts}]
    assert run.summary["gate"]["overall"]["rows"] == len(fresh) < len(after.test)
    assert f"leaves out {len(after.test) - len(fresh)} test rows" in run.stderr


def test_drift_is_reported(grown):
    run = grown[0]
    assert all(measure["drifted"] for name, measure in run.summary["drift"]["measures"].items() if name != "topics")
    assert "New labels: 'weather'" in run.stdout


def test_after_a_rollback_the_comparison_is_with_the_model_that_is_served(shop, data, grown):
    shutil.rmtree(shop.export_dir / "2")
    shutil.rmtree(shop.root / "DriftCheck")  # as a user who frees some disk might
    run = shop.run("--data", data, "--min-accuracy", "1.01", test_fraction=0.25, **shop.small)
    assert run.summary["gate"]["class"]["weather"]["blessed"] == 0
    assert run.summary["drift"] is None
    assert (run.status, shop.versions()) == (1, ["1"])
