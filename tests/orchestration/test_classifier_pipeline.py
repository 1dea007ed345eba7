"""One history of nightly runs, on real TFX. Each fixture is a run, and asks for the one that comes before it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tfmodels import calibrate, promote
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import split
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel, read_metadata
from tfmodels.exports.versions import read_history

tfx = pytest.importorskip("tfx.v1", reason="TFX is not installed; tools/test installs it where it has wheels")

STRICT = ("--min-accuracy", "0.9", "--tolerance", "0.02", "--set", "max_tokens=1")


@pytest.fixture(scope="module")
def shop(shared_workshop):
    return shared_workshop


@pytest.fixture(scope="module")
def data(shop):
    rows = shop.rows(400)
    return shop.write("monday.csv", [*rows[:9], ("a text with no label", ""), ("", "login"), *rows[9:]])


@pytest.fixture(scope="module")
def first(shop, data):
    command = [sys.executable, "-m", "tfmodels.pipeline", *shop.arguments("--data", data, **shop.small)]
    as_a_user = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    process = subprocess.run(command, capture_output=True, text=True, cwd=shop.folder, env=as_a_user)
    assert process.returncode == 0, process.stderr
    return shop.finished(process.returncode, process.stdout, process.stderr)


@pytest.fixture(scope="module")
def worse(shop, data, first):
    return shop.run("--data", data, *STRICT, **shop.small)


@pytest.fixture(scope="module")
def worse_again(shop, data, worse):
    """The same model with no floor and no tolerance, so that only the gate's own rule is left."""
    return shop.run("--data", data, "--min-accuracy", "0", max_tokens=1, **shop.small)


@pytest.fixture(scope="module")
def released(shop, data, worse_again):
    """The held model has been promoted to version 2, and rolled back by version 3."""
    assert promote.main([str(shop.export_dir / "held-1")]) == promote.main([str(shop.export_dir / "1")]) == 0
    return shop.run("--data", data, *STRICT, **shop.small)


@pytest.fixture(scope="module")
def calibrated(shop, data, released):
    assert calibrate.main([str(shop.export_dir), "--coverage", "0.8"]) == 0
    return shop.run("--data", data, **shop.small)


@pytest.fixture(scope="module")
def unloadable(shop, data, calibrated):
    def refuse(folder):
        raise TfmodelsError("The model is not fit for TF Serving: its op PyFunc calls back into Python.")

    shutil.rmtree(shop.root / "DriftCheck")  # as a user who frees some disk might
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfmodels.orchestration.pushing.check_model", refuse)
        return shop.run("--data", data, **{**shop.small, "epochs": 1})


@pytest.fixture(scope="module")
def grown(shop, data, unloadable):
    """The same file with a new class, and a larger test split that takes in old training rows."""
    with open(data, newline="") as file:
        old = list(csv.reader(file))[1:]
    before = _split(data, 0.1)
    shop.write("monday.csv", old + shop.rows(120, ["weather"], seed=1, filler=(9, 14)))
    return shop.run("--data", data, test_fraction=0.25, **shop.small), before, _split(data, 0.25)


def _split(path, test_fraction):
    return split(load_corpus(Source(data=path)), validation_fraction=0.1, test_fraction=test_fraction)


def test_a_good_model_is_pushed_as_version_1(shop, first):
    assert (first.summary["outcome"], first.versions) == ("pushed", ["1"])
    assert first.stdout.splitlines()[-1].split() == ["Pushed", "served/1"]
    answers = ServedModel(shop.export_dir / "1").run(["invoice fee receipt", "password reset locked"])
    assert list(answers["label"]) == ["billing", "login"]
    entry = read_history(shop.export_dir)["1"]
    assert (entry["origin"], entry["scores"]["accuracy"]) == ("pipeline on monday", 1)


def test_only_our_own_notes_reach_stderr(first):
    starts = ("Read ", "warning: ", "Loading TFX", "Topics", "Training", "1 training row without a label")
    lines = [line for line in first.stderr.splitlines() if line and not line.endswith(" test rows.")]
    assert [line for line in lines if not line.startswith(starts)] == []
    assert first.stderr.count("Read ") == first.stderr.count("without a label") == 1


def test_the_scores_agree_with_the_run_and_are_given_by_class_and_length(first):
    gate, metrics = first.summary["gate"], json.loads(Path(first.summary["run_dir"], "metrics.json").read_text())
    assert gate["overall"] == {"rows": metrics["test"]["rows"], "candidate": pytest.approx(metrics["test"]["accuracy"])}
    assert list(gate["class"]) == ["billing", "delivery", "login"]
    assert list(gate["length"]) == ["0-5", "6-10"]
    for part in ("class", "length"):
        assert sum(row["rows"] for row in gate[part].values()) == gate["overall"]["rows"]
        assert all(name in first.stdout for name in gate[part])


def test_a_worse_model_is_held_with_every_reason_and_the_way_to_release_it(shop, worse, first):
    assert (worse.status, worse.summary["outcome"], worse.versions) == (1, "refused", ["1", "held-1"])
    floor, tolerance, clearly_worse, *_ = worse.summary["reasons"]
    scores = worse.summary["gate"]["overall"]
    assert f"{scores['candidate']:.1%}, is below the floor of 90.0%" in floor
    assert f"{100 * (scores['blessed'] - scores['candidate']):.1f} points from the live version" in tolerance
    assert "the tolerance is 2.0 points" in tolerance
    assert all(reason in worse.stderr for reason in (floor, tolerance, clearly_worse))
    assert worse.stderr.endswith(f" promote {shop.export_dir / 'held-1'}\n")
    assert scores["blessed"] == first.summary["gate"]["overall"]["candidate"]
    assert worse.served == first.served


def test_a_held_model_is_judged_again_but_not_stored_again(shop, worse, worse_again):
    assert (worse_again.status, worse_again.versions) == (1, ["1", "held-1"])
    assert worse_again.summary["reasons"] == worse.summary["reasons"][2:]
    assert worse_again.stderr.endswith(f" promote {shop.export_dir / 'held-1'}\n")


def test_a_held_model_that_was_promoted_is_unchanged_and_does_not_undo_a_rollback(shop, released):
    assert (released.status, released.summary["outcome"]) == (0, "unchanged")
    assert (released.summary["version"], released.versions) == (str(shop.export_dir / "2"), ["1", "2", "3", "held-1"])


def test_an_unchanged_run_trains_nothing_and_does_not_bury_a_calibrated_version(shop, calibrated):
    assert (calibrated.status, calibrated.summary["outcome"]) == (0, "unchanged")
    assert {"Trainer", "ServerCheck"} <= set(calibrated.summary["cached"])
    assert calibrated.summary["drift"]["findings"] == []
    assert calibrated.versions == ["1", "2", "3", "4", "held-1"]
    assert calibrated.stdout.endswith(f"{shop.export_dir / '4'} stays live\n")


def test_a_changed_setting_reruns_only_the_steps_that_it_affects(worse, unloadable):
    of_the_data = {"ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator"}
    assert set(worse.summary["cached"]) == of_the_data
    assert set(unloadable.summary["cached"]) == {*of_the_data, "TopicGen"}


def test_a_model_that_a_server_cannot_load_is_refused_and_not_held(unloadable, calibrated):
    assert (unloadable.status, unloadable.versions) == (1, calibrated.versions)
    assert "PyFunc" in unloadable.stdout


def test_a_run_goes_on_without_the_last_profile(unloadable):
    assert unloadable.summary["drift"] is None


def test_changed_data_with_a_new_class_is_pushed_with_the_live_versions_goal(shop, grown):
    run, classes = grown[0], grown[0].summary["gate"]["class"]
    assert (run.status, run.summary["cached"], run.summary["version"]) == (0, [], str(shop.export_dir / "5"))
    assert classes["weather"]["blessed"] == 0
    assert classes["weather"]["candidate"] > 0.8
    assert read_metadata(shop.export_dir / "5")["calibration"]["goal"] == {"coverage": 0.8}


def test_the_gate_leaves_out_rows_that_the_live_version_learned_from(shop, grown):
    run, before, after = grown
    against, learned = run.summary["against"], set(before.train.texts)
    assert against["model"] == str(shop.export_dir / "4")  # which `calibrate` published
    assert against["rows_left_out"] >= sum(text in learned for text in after.test.texts) > 0
    assert run.summary["gate"]["overall"]["rows"] == against["rows"] == len(after.test) - against["rows_left_out"]


def test_drift_is_reported(grown):
    run = grown[0]
    assert all(measure["drifted"] for name, measure in run.summary["drift"]["measures"].items() if name != "topics")
    assert "New labels: 'weather'" in run.stdout


@pytest.fixture
def push(grown, tmp_path):
    """Runs a graph of one's own, which pushes the model of a run."""
    from tfmodels.orchestration import Pusher

    def run(source, export_dir):
        trained = source.summary["run_dir"].replace("model_run", "model")
        importer = tfx.dsl.Importer(trained, tfx.types.standard_artifacts.Model).with_id("Importer")
        destination = tfx.proto.PushDestination(filesystem={"base_directory": str(export_dir)})
        steps = [importer, Pusher(model=importer.outputs["result"], push_destination=destination)]
        store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(tmp_path / "metadata.sqlite"))
        pipeline = tfx.dsl.Pipeline("own", str(tmp_path / "root"), metadata_connection_config=store, components=steps)
        tfx.orchestration.LocalDagRunner().run(pipeline)
        return sorted(path.name for path in (tmp_path / "served").glob("[!.]*"))

    return run


def test_the_gate_guards_a_bucket(shop, push, first, worse, grown, tmp_path, caplog):
    shutil.copytree(shop.export_dir / "1", tmp_path / "served" / "1")
    bucket = f"file://{tmp_path / 'served'}"
    pushed = push(grown[0], bucket)
    assert len(pushed) == 2
    assert push(first, bucket) == pushed
    assert "not pushed" not in caplog.text  # It is version 1, so it is not even judged.
    assert push(worse, bucket) == pushed
    assert "lost the classes 'weather'" in caplog.text


def test_a_deleted_version_is_pushed_again_only_if_nothing_is_left_to_serve(shop, push, grown, tmp_path):
    served = tmp_path / "served"
    shutil.copytree(shop.export_dir, served, ignore=shutil.ignore_patterns("[234]", "held-1"))
    shutil.rmtree(served / "5")
    assert push(grown[0], served) == ["1"]
    shutil.rmtree(served / "1")
    assert push(grown[0], served) == ["6"]


def test_a_model_that_waited_for_calibration_is_unchanged_once_it_has_had_it(shop, push, grown, tmp_path, caplog):
    served, recent = tmp_path / "served", ["--data", shop.write("recent.csv", shop.rows(200, seed=7))]
    assert calibrate.main([str(shop.export_dir / "4"), *recent, "--coverage", "0.8", "--export-dir", str(served)]) == 0
    assert push(grown[0], served) == ["1", "held-1"]
    assert calibrate.main([str(served / "held-1"), *recent, "--coverage", "0.8"]) == 0
    assert push(grown[0], served) == ["1", "2", "held-1"]
    assert caplog.text.count("not pushed") == 1
