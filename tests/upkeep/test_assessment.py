import csv
import json
import re

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import LEARNED_FILE, PROFILE_FILE

pytestmark = pytest.mark.usefixtures("quick_exports")


@pytest.fixture
def evaluate(tfmodels, trained):
    return lambda data, *flags: json.loads(
        tfmodels("evaluate", trained / "model", "--data", data, "--format", "json", *flags)
    )


def test_a_run_holds_its_threshold_and_its_predictions_by_id(trained):
    model, metrics = ServedModel(trained / "model"), json.loads((trained / "run/metrics.json").read_text())
    assert metrics["calibration"]["threshold"] == model.metadata["calibration"]["abstain_below"]
    given = {row["ticket"]: row for row in csv.DictReader((trained / "data.csv").open())}
    for split in ("validation", "test"):
        rows = list(csv.DictReader((trained / f"run/{split}_predictions.csv").open()))
        assert all((row["text"], row["label"]) == (given[row["id"]]["text"], given[row["id"]]["label"]) for row in rows)
        assert np.mean([row["correct"] == "true" for row in rows]) == pytest.approx(metrics[split]["accuracy"])
    assert [row["predicted"] for row in rows] == model.run([row["text"] for row in rows])["label"].tolist()
    shown = re.findall(r'class="id">(.*?)<', (trained / "run/report.html").read_text())
    assert set() < set(shown) <= {row["id"] for row in rows if row["correct"] == "false"}


def test_an_export_holds_no_text(trained):
    stored = b"".join((trained / "model/1" / name).read_bytes() for name in (LEARNED_FILE, PROFILE_FILE))
    assert not any(row["text"].encode() in stored for row in csv.DictReader((trained / "data.csv").open()))


def test_rows_that_the_model_trained_on_are_pointed_out(tfmodels, evaluate, trained):
    scores = evaluate(trained / "data.csv")
    assert 450 < scores["rows_trained_on"] < scores["rows"] == 600
    assert f"its accuracy is {scores['accuracy_on_new_rows']:.1%}" in tfmodels.notes


def test_rows_without_text_or_label_are_left_out_and_counted(evaluate, tickets, write_csv):
    rows = [*tickets(30, 1, ["login"]), ("", "login"), ("  ", ""), ("my invoice", "")]
    scores = evaluate(write_csv("new.csv", rows))
    assert (scores["rows"], scores["rows_without_text"], scores["rows_without_label"]) == (30, 2, 1)
    assert scores["classes_without_rows"] == ["billing", "delivery"]
    assert scores["macro_f1"] == scores["classes"]["login"]["f1"] > 0.9


def test_more_of_the_same_is_no_drift(evaluate, tickets, write_csv):
    drift = evaluate(write_csv("new.csv", tickets(400, 1, vague=0.45)))["drift"]
    assert drift["findings"] == []
    assert drift["measures"].keys() == {"labels", "abstention", "length", "topics", "unknown_words"}


def test_drift_needs_no_labels(tfmodels, evaluate, trained, tickets, write_csv):
    rows = [*tickets(300, 1, ["billing"]), *tickets(150, 1, ["garden"])]
    inbox = write_csv("inbox.csv", [(f"{text} {text}", "mail") for text, _ in rows], ("text", "channel"))
    scores = evaluate(inbox)
    assert "accuracy" not in scores
    assert all(measure["drifted"] for measure in scores["drift"]["measures"].values())
    assert set(scores["drift"]["growing_topics"][0].split()) & {"invoice", "refund", "charge", "payment", "receipt"}
    assert "Labels: 'billing' went from" in tfmodels("evaluate", trained / "model", "--data", inbox)


def test_two_versions_are_compared_on_rows_that_neither_learned_from(
    tfmodels, model, tickets, write_csv, quick, trained
):
    first = [(row["text"], row["label"]) for row in csv.DictReader((trained / "data.csv").open())]
    added = tickets(200, 3, ["garden"])
    grown = write_csv("grown.csv", [(text, label.upper()) for text, label in first + added])
    summary = tfmodels("train", "--data", grown, "--export-dir", model, *quick, status=1)
    assert "lost the classes 'billing'" in summary  # Callers would now be told BILLING.
    assert re.search(r"against version 1, on \d+ rows that neither learned from: accuracy \+\d", tfmodels.printed)
    tfmodels("promote", model / "held-1")

    fresh = [*tickets(200, 4, vague=0.45), *tickets(60, 4, ["garden"])]
    arguments = (
        "evaluate",
        model,
        "--against",
        model / "1",
        "--data",
        write_csv("new.csv", fresh + first[:50] + added[:50]),
    )
    assert 70 < json.loads(tfmodels(*arguments, "--format", "json"))["against"]["rows_left_out"] <= 100
    assert "gained in F1              GARDEN (0.00 to " in tfmodels(*arguments)

    against = json.loads(tfmodels(*arguments[:-1], write_csv("new.csv", fresh), "--format", "json"))["against"]
    assert against["rows_left_out"] == 0
    texts, truth = zip(*fresh, strict=True)
    for side, number in (("old", "1"), ("new", "2")):
        outputs = ServedModel(model / number).run(texts)
        labels = [label.lower() for label in outputs["label"]]
        assert against["accuracy"][side] == pytest.approx(np.mean(np.array(labels) == truth))
        assert against["macro_f1"][side] == pytest.approx(f1_score(truth, labels, average="macro"))
        assert against["coverage"][side] == pytest.approx(1 - outputs["abstain"].mean())
    assert 0 < against["accuracy"]["interval"][0] < against["accuracy"]["difference"]


def test_an_export_of_the_first_release_is_scored_with_a_warning(tfmodels, released, write_csv):
    label = ServedModel(released).metadata["labels"][0]
    assert "accuracy" in tfmodels("evaluate", released, "--data", write_csv("new.csv", [("I lost my card", label)] * 2))
    assert "does not record which rows" in tfmodels.notes
    inbox = write_csv("inbox.csv", [("I lost my card",)], ["text"])
    assert "no profile to measure drift" in tfmodels("evaluate", released, "--data", inbox, status=2)
