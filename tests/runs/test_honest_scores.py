"""Nothing that a model is judged on reaches it, and it learns only what its file says."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tfmodels.exports.loading import ServedModel
from tfmodels.training import tfrecords

pytestmark = pytest.mark.usefixtures("quick_exports")

NEAR_CHANCE = 0.45  # among four classes, on a few dozen different questions


def read_metrics(folder="."):
    return json.loads(Path(folder, "run/metrics.json").read_text())


@pytest.fixture(scope="module")
def copies(sample):
    """Each question three times, with a random label. Only a model that has seen a copy can do better than chance."""
    random = np.random.default_rng(0)
    forms = ("[Ticket #{1}] {0}", "Hello team, [Ticket #{1}] {0}", "[Ticket #{1}] {0}\n\nBest regards")
    labelled = [(text, random.choice(list("abcd"))) for text in sample[0][::3]]
    return [(form.format(text, random.integers(10**5)), label) for text, label in labelled for form in forms]


@pytest.fixture(scope="module")
def memorised(copies, quick, write_csv, train_once):
    """The folder of a cross-validated run on the copies, whose export has learned them all."""
    flags = [*quick, "--topic-level", "none", "--folds", 2]
    return train_once("copies", lambda folder: ["--data", write_csv(folder / "copies.csv", copies), *flags])


def test_copies_flatter_neither_the_folds_nor_the_threshold(memorised, copies):
    metrics = read_metrics(memorised)
    for scores in (metrics["test"], metrics["validation"], metrics["baseline"]):
        assert scores["accuracy"] < NEAR_CHANCE
    assert metrics["calibration"]["threshold"] > 0
    assert metrics["test"]["rows"] == len(copies)
    assert metrics["test"]["accuracy"] == pytest.approx(sum(fold["accuracy"] for fold in metrics["folds"]) / 2)


def test_the_export_of_a_cross_validated_run_has_learned_every_row(tfmodels, memorised):
    scores = json.loads(tfmodels("evaluate", memorised / "model", "--data", memorised / "copies.csv", "--format=json"))
    assert scores["rows_trained_on"] == scores["rows"]
    assert "flatters its scores" in tfmodels.notes
    assert scores["accuracy"] > 0.7


@pytest.mark.parametrize("held_out", ["folds", "a validation file"])
def test_a_student_is_not_judged_on_what_its_teacher_learned(held_out, tfmodels, memorised, copies, quick, write_csv):
    files = ["--data", write_csv("train.csv", copies), "--unlabeled", memorised / "copies.csv"]
    if held_out == "a validation file":
        write_csv("train.csv", copies[:300])
        files += ["--validation", write_csv("validation.csv", copies[300:])]
    teaching = ["--teacher", memorised / "model", "--set=variants=50", "--topic-level", "none"]
    tfmodels("train", *files, *quick, *teaching, "--run-dir", "run")
    assert "test rows that the teacher trained on" in tfmodels.notes
    metrics = read_metrics()
    assert "test" not in metrics
    assert metrics["validation"]["accuracy"] < NEAR_CHANCE
    # Only the last fit, which nothing is held out from, has had the teacher's answers.
    assert [path.name for path in Path("run/distillation").iterdir()] == [
        "training" if held_out == "folds" else "refit"
    ]


@pytest.mark.usefixtures("stop_before_the_network")
def test_unlabelled_rows_of_a_test_group_reach_neither_topics_nor_teacher(
    tfmodels, sample_run, sample, quick, write_csv, monkeypatch
):
    customers = [f"zq{first}{second}" for first in "abcdef" for second in "ghijklmn"]
    rows = [(f"{text} {text}", label, customers[n % 48]) for n, (text, label) in enumerate(zip(*sample, strict=True))]
    # Each customer's name is in nothing but two unlabelled texts: one in the labelled file, and one in another.
    write_csv("rows.csv", [*rows, *((f"{name} wrote", "", name) for name in customers)], ("text", "label", "customer"))
    write_csv("more.csv", [(f"ask {name}", name) for name in customers], ("text", "customer"))
    run, asked = ServedModel.run, []

    def note_and_run(model, texts, *arguments, **options):
        asked.extend(texts["text"] if model.folder.parent == sample_run / "model" else ())
        return run(model, texts, *arguments, **options)

    monkeypatch.setattr(ServedModel, "run", note_and_run)
    files = ["--data", "rows.csv", "--unlabeled", "more.csv", "--group-column", "customer", "--run-dir", "run"]
    tfmodels("train", *files, *quick, "--teacher", sample_run / "model", "--set=variants=50", status=130)
    numbers = tfrecords.parse(list(tfrecords.read_shards("run/records", "test").as_numpy_iterator()))["row"].numpy()
    learned = set(customers) - {rows[number][2] for number in numbers}
    assert 30 < len(learned) < len(customers)
    assert set(Path("run/records/words.txt").read_text().split()) & set(customers) == learned
    assert set(" ".join(asked).split()) & set(customers) == learned


def test_blank_rows_of_a_multi_label_sheet_teach_no_negatives(tfmodels, sample, quick, write_csv):
    random, classes = np.random.default_rng(0), ["login", "lost_card", "refund"]
    about = {name: [text for text, label in zip(*sample, strict=True) if label == name] for name in classes}
    chosen = [sorted(set(random.choice(classes, 2))) for _ in range(700)]
    texts = [" ".join(random.choice(about[name]) for name in names) for names in chosen]
    write_csv("sheet.csv", [(texts[row], "|".join(chosen[row]) if row < 150 else "") for row in range(600)])
    tfmodels("train", "--data", "sheet.csv", *quick, "--export-dir", "model")
    assert "450 training rows without a label will be learned from as unlabelled texts" in tfmodels.notes
    outputs = ServedModel("model").run(texts[600:])
    truth = np.array([[name in names for name in classes] for names in chosen[600:]])
    assert (outputs["selected"] == truth).all(axis=1).mean() > 0.5
    # As negatives, the blank rows would make every class a quarter as likely.
    assert outputs["probabilities"].mean() == pytest.approx(truth.mean(), abs=0.08)


@pytest.fixture(scope="module")
def refitted(sample, quick, train_once):
    """The folder of a refit, whose test file has three of the classes, and one row with two labels."""
    rows = [{"text": text, "label": [label]} for text, label in zip(*sample, strict=True)]
    tested = [row for row in rows[::5] if row["label"][0] in ("login", "lost_card", "refund")]
    parts = {
        "data": rows[2::5] + rows[3::5] + rows[4::5],
        "validation": rows[1::5],
        "test": [*tested, {"text": "refund the fee for my stolen card", "label": ["lost_card", "refund"]}],
    }

    def flags(folder):
        for name, part in parts.items():
            (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, part)))
        return [*(f"--{name}={folder / name}.jsonl" for name in parts), *quick, "--set=refit=true"]

    return train_once("refitted", flags)


def test_a_refit_learns_the_validation_rows_and_is_calibrated(tfmodels, refitted, sample):
    scores = json.loads(
        tfmodels("evaluate", refitted / "model", "--data", refitted / "validation.jsonl", "--format=json")
    )
    assert scores["rows_trained_on"] == scores["rows"]
    assert read_metrics(refitted)["validation"]["accuracy"] < scores["accuracy"] - 0.1  # It is from before the refit.
    model = ServedModel(refitted / "model")
    assert model.metadata["calibration"]["temperature"] != 1
    new = model.run(sample[0][::5])
    assert 0.85 < 1 - new["abstain"].mean() < 1
    assert new["confidence"].mean() == pytest.approx(np.mean(new["label"] == sample[1][::5]), abs=0.12)


def test_a_test_row_with_two_labels_leaves_training_single_label(refitted):
    outputs = ServedModel(refitted / "model").run(["refund the fee for my stolen card"])
    assert "selected" not in outputs
    assert outputs["probabilities"].sum() == pytest.approx(1, abs=1e-5)


def test_macro_f1_is_over_the_classes_that_the_test_rows_have(refitted, sample):
    rows = [json.loads(line) for line in (refitted / "test.jsonl").read_text().splitlines()]
    chosen, present = (
        ServedModel(refitted / "model").run([row["text"] for row in rows])["label"],
        ["login", "lost_card", "refund"],
    )
    each = [f1_score([name in row["label"] for row in rows], chosen == name) for name in present]
    metrics = read_metrics(refitted)
    assert metrics["test"]["macro_f1"] == pytest.approx(np.mean(each))
    assert metrics["test"]["classes_without_rows"] == sorted(set(sample[1]) - set(present))
    commonest = max(sum(row["label"] == [name] for row in rows) for name in present)
    assert metrics["baseline"]["commonest_class"] == commonest / len(rows)
