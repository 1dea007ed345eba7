"""One model with a date, two features and three targets, through every command."""

import csv
import io
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tfmodels import TopicClassifier, load
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.serving import rest_json

TARGETS = ["Team", "Sub-queue", "Priorität"]
FLAGS = ["--feature-column=Plan größe", "--feature-column=Amount", *(f"--target={name}" for name in TARGETS)]


@pytest.fixture(scope="module")
def frame(dated_tickets):
    return dated_tickets


@pytest.fixture(scope="module")
def run(frame, train_once, quick):
    def flags(folder):
        frame.to_csv(folder / "desk.csv", index=False)
        return ["--data", folder / "desk.csv", *FLAGS, *quick, "--epochs=8"]

    return train_once("whole-ticket", flags)


@pytest.fixture(scope="module")
def model(run):
    return ServedModel(run / "model")


@pytest.fixture
def later(frame, tmp_path):
    """A file of new texts from a later year, nearly all on one plan."""
    rows = frame[:150].assign(text=frame.text[:150] + " once more, again and anew", **{"Plan größe": "gold "})
    rows = rows.assign(Created=rows.Created.str.replace("/23", "/25"), Priorität="high")
    rows.to_csv(tmp_path / "later.csv", index=False)
    return tmp_path / "later.csv"


def test_the_latest_rows_are_a_backtest_and_the_export_learns_them(run, model, frame):
    metrics = json.loads((run / "run/metrics.json").read_text())
    assert metrics["test"]["backtest"]
    assert list(metrics["targets"]) == ["team", "sub_queue", "priorität"]
    tested, validated = (pd.read_csv(run / f"run/{part}_predictions.csv").id for part in ("test", "validation"))
    assert sorted(tested) == list(range(461, 512))
    assert validated.max() < 461 < validated.min() + 110
    assert SeenTexts.read(model).trained_on(frame.text).all()
    assert "chargeback" in model.metadata["other_targets"]["sub_queue"]["labels"]
    assert "chargeback" not in set(pd.read_csv(run / "run/targets/sub_queue/test_predictions.csv").predicted)


def test_features_decide_a_target_that_the_text_says_nothing_of(run, model):
    own = json.loads((run / "run/metrics.json").read_text())["targets"]["priorität"]
    assert own["test"]["accuracy"] > 0.85
    assert own["baseline"]["accuracy"] > 0.8
    assert own["features"]["Amount"][1] > 0
    cells = {"Plan größe": ["basic", " BASIC", "gold"], "Amount": [120, "1,950.00", None]}
    assert model.run({"text": ["I lost my card"] * 3, **cells})["priorität_label"].tolist() == ["low", "high", "high"]


def test_a_blank_an_unseen_and_a_single_value_are_alike(model):
    cells = {"plan_größe": ["", "Platinum", "Zanzibar", b"\xff\x00"], "amount": ["", "lots", "1e999", "--"]}
    probabilities = model.run({"text": ["I lost my card"] * 4, **cells})["priorität_probabilities"]
    assert np.ptp(probabilities, axis=0).max() < 1e-6
    assert not any(b"zanzibar" in path.read_bytes().lower() for path in model.folder.rglob("*") if path.is_file())


def test_a_fine_answer_never_contradicts_the_broad_one(model, frame):
    mixed = frame.assign(text=frame.text + " " + frame.text[::-1].to_numpy())
    outputs = model.run(mixed)
    assert model.metadata["other_targets"]["sub_queue"]["refines"] == "team"
    pairs = set(zip(frame.Team, frame["Sub-queue"], strict=True)) - {("cards", ""), ("money", "")}
    assert ("accounts", "") in set(zip(outputs["team_label"], outputs["sub_queue_label"], strict=True)) <= pairs
    assert outputs["sub_queue_abstain"][outputs["abstain"] | (outputs["label"] == "accounts")].all()
    assert (outputs["sub_queue_abstain"] & ~outputs["abstain"] & (outputs["label"] != "accounts")).any()
    assert outputs["label"].tolist() == outputs["team_label"].tolist()


def test_a_missing_input_is_named(model, run, frame, tfmodels):
    with pytest.raises(TfmodelsError, match="Missing input: 'amount'"):
        model.run(frame.drop(columns="Amount"))
    frame.drop(columns="Amount").to_csv("short.csv")
    for command in (["predict", run / "model", "--input"], ["evaluate", run / "model", "--data"]):
        assert "also reads 'Amount'" in tfmodels(*command, "short.csv", status=2)
    assert "'amount'" in tfmodels("predict", run / "model", "hello", status=2)
    with pytest.raises(TfmodelsError, match="Missing named input: amount"):
        rest_json.read_request(b'{"inputs": {"text": ["a"]}}', model.metadata["signatures"])


def test_requests_and_examples_carry_the_features(model, assert_same):
    row = {"text": "I lost my card", "plan_größe": "Gold", "amount": "12"}
    request = rest_json.read_request(json.dumps({"instances": [row]}).encode(), model.metadata["signatures"])
    example = tf.train.Example()
    for name, cell in row.items():
        example.features.feature[name].bytes_list.value.append(cell.encode())
    assert_same(model.run([example.SerializeToString()], "examples"), model.run(request.inputs))


def test_predict_answers_and_explains_each_row(run, later, tfmodels):
    rows = list(
        csv.DictReader(io.StringIO(tfmodels("predict", run / "model", "--input", later, "--format=csv", "--explain")))
    )
    assert len(rows) == 150
    assert {"label", "team_label", "sub_queue_abstain", "priorität_confidence", "amount_weight"} <= rows[0].keys()
    assert tfmodels("predict", run / "model", "--input", later).split()[:4] == [
        "team",
        "confidence",
        "abstain",
        "sub_queue",
    ]


def test_evaluate_scores_each_target_by_month_and_sees_a_feature_drift(run, later, tfmodels):
    found = json.loads(
        tfmodels("evaluate", run / "model", "--data", later, "--format=json", "--against", run / "model")
    )
    assert [own["rows"] for own in found["targets"].values()] == [
        150,
        (pd.read_csv(later)["Sub-queue"].notna()).sum(),
        150,
    ]
    assert [month["rows"] for month in found["months"].values()] == [31, 28, 31, 30, 30]
    assert found["targets"]["priorität"]["against"]["accuracy"]["difference"] == 0
    assert any("plan_größe: 'gold' went from" in finding for finding in found["drift"]["findings"])
    assert not found["drift"]["measures"]["column amount"]["drifted"]
    assert "2025-02" in tfmodels("evaluate", run / "model", "--data", later)


@pytest.mark.usefixtures("quick_exports")
def test_calibrate_sets_one_target_or_all(run, later, tfmodels, tmp_path):
    folder = shutil.copytree(run / "model", tmp_path / "model")
    tfmodels("calibrate", folder, "--data", later, "--target=Sub-queue", "--coverage=0.6")
    old, new = (ServedModel(folder / number).run(pd.read_csv(later)) for number in "12")
    assert new["abstain"].tolist() == old["abstain"].tolist()
    assert 1 - new["sub_queue_abstain"][pd.read_csv(later)["Sub-queue"].notna()].mean() == pytest.approx(0.6, abs=0.03)
    assert tfmodels("calibrate", folder, "--data", later, "--coverage=0.8").count("Target") == 3


def test_review_reads_the_features_and_lists_each_targets_wrong_rows(frame, tfmodels, monkeypatch):
    monkeypatch.setattr("tfmodels.upkeep.review.ENCODED_ROWS", 0)
    rows, gold = frame.copy(), frame.index[frame["Plan größe"] == "Gold"][0]
    rows.loc[gold, "Priorität"], rows.loc[frame.index[frame.Team == "money"][-1], "Team"] = "low", "cards"
    rows.to_csv("wrong.csv", index=False)
    sheet = pd.read_csv(
        io.StringIO(tfmodels("review", "--data=wrong.csv", *FLAGS, "--find=wrong", "--top=15", "--format=csv"))
    )
    assert sheet.row.is_unique
    assert sheet.set_index("row").loc[gold, "priorität_suggested"] == "high"
    assert sheet.set_index("row").loc[frame.index[frame.Team == "money"][-1], "team_suggested"] == "money"


def test_the_report_shows_months_features_and_columns_that_would_help(run):
    first, last = ((run / "run" / page / "report.html").read_text() for page in ("", "targets/sub_queue"))
    assert "Backtest accuracy" in first
    assert 'href="targets/priorit%C3%A4t/report.html"' in first
    assert 'href="../../report.html"' in last
    assert "2024-05" in first
    assert "nearly gives the label away" in last


def test_a_retrain_is_backtested_on_what_the_live_version_has_not_seen(run, frame, tfmodels, tmp_path, quick):
    folder = shutil.copytree(run / "model", tmp_path / "model")
    tfmodels("calibrate", folder, "--target=Priorität", "--coverage=0.7")
    more = frame[:120].assign(
        text="about this: " + frame.text[:120], Created=frame.Created[:120].str.replace("/23", "/25")
    )
    pd.concat([frame, more]).assign(Priorität=lambda rows: np.roll(rows.Priorität, 1)).to_csv("more.csv", index=False)
    flags = ["--data=more.csv", *FLAGS, *quick, "--set=test_fraction=0.3", "--export-dir", folder, "--run-dir=run"]
    assert "priorität: It gets" in tfmodels("train", *flags, status=1)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["test"]["rows"] == metrics["against"]["rows"] == 120
    held = ServedModel(folder / "held-1").metadata
    assert [own["calibration"]["goal"] for own in (held, *held["other_targets"].values())] == [
        {},
        {},
        {"coverage": 0.7},
    ]


def test_a_loaded_model_takes_a_frame_and_has_its_metrics(run, frame):
    estimator, some = load(run / "model"), frame[5:25]
    details = estimator.predict_details(some)
    assert details.index.equals(some.index)
    assert estimator.predict(some)[:, 2].tolist() == details["priorität_label"].tolist()
    assert [each.shape[1] for each in estimator.predict_proba(some)] == list(map(len, estimator.classes_))
    assert estimator.metrics_["targets"] == json.loads((run / "run/metrics.json").read_text())["targets"]
    with pytest.raises(TfmodelsError, match="'Amount'"):
        estimator.predict(some.drop(columns="Amount"))


def test_details_of_plain_texts_make_a_frame(sample_run):
    details = load(sample_run / "model").predict_details(["I lost my card", "my money back"])
    assert pd.DataFrame(details).label.tolist() == details["label"].tolist() == ["lost_card", "refund"]
    assert details["probabilities"].shape == dict(details.items())["labels"].shape == (2, 8)


@pytest.mark.usefixtures("quick_exports")
def test_frames_go_into_fit(frame, tiny):
    table = frame[["Amount", "text", "Created"]].assign(
        Amount=frame.Amount.str.replace("[€,]", "", regex=True).astype(float)
    )
    y = pd.DataFrame({"large": (table.Amount > 1000).astype(int), "queue": frame["Sub-queue"].replace("", None)})
    estimator = pickle.loads(pickle.dumps(TopicClassifier(settings={**tiny, "topic_level": "none"}).fit(table, y)))
    assert estimator.metrics_["validation"]["backtest"]
    assert estimator.classes_[0].tolist() == [0, 1]
    assert estimator.score(table, y) > 0.85
