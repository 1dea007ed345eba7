import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from tfmodels.exports.loading import ServedModel


def test_the_export_repeats_the_runs_scores(tfmodels, sample_run):
    reported = json.loads((sample_run / "run/metrics.json").read_text())
    scores = json.loads(tfmodels("evaluate", sample_run / "model", "--format", "json"))
    assert sum(row["rows"] for row in scores.pop("classes").values()) == scores["rows"]
    assert scores == reported["test"]
    assert scores["accuracy"] > reported["baseline"]["accuracy"] > 0.5


def test_an_unknown_label_counts_as_wrong(tfmodels, sample_run, write_csv, tmp_path):
    rows = [("I lost my card", "Lost_Card"), ("I lost my card today", "weather")]
    assert "0.5000" in tfmodels("evaluate", sample_run / "model", "--data", write_csv(tmp_path / "new.csv", rows))
    assert "weather" in tfmodels.notes


def test_predict_passes_every_row_and_column_through(tfmodels, sample_run, write_csv, tmp_path):
    rows = [("id", "text", "label"), ("007", "=HYPERLINK(1) lost card", "x"), ("-8", "", ""), ("9", 'a,"b"\nc', "")]
    arguments = (
        "predict",
        sample_run / "model",
        "--input",
        write_csv(tmp_path / "new.csv", rows[1:], rows[0]),
        "--format",
    )
    printed = list(csv.DictReader(io.StringIO(tfmodels(*arguments, "csv"), newline="")))
    assert [(row["id"], row["text"]) for row in printed] == [("007", "'" + rows[1][1]), ("-8", ""), rows[3][:2]]
    assert (printed[0]["input_label"], printed[0]["label"], printed[1]["abstain"]) == ("x", "lost_card", "true")

    objects = [json.loads(line) for line in tfmodels(*arguments, "jsonl", "--explain").splitlines()]
    assert [len(each["tokens"]) for each in objects] == [len(each["weights"]) for each in objects] == [7, 0, 6]
    assert objects[0].keys() >= {
        "text",
        "label",
        "confidence",
        "abstain",
        "probabilities",
        "labels",
        "truncated",
        "topics",
    }


def test_the_table_shows_no_control_codes_and_reports_cuts(tfmodels, sample_run):
    table = tfmodels("predict", sample_run / "model", "--explain", "I lost my card \x1b[2J", "a " * 2000)
    assert "\x1b" not in table
    assert table.splitlines()[1].startswith("lost_card")
    assert table.splitlines()[2].split()[1] in ("lost", "card")
    assert "1 of the texts had more tokens" in tfmodels.notes


def test_predict_reads_standard_input_in_silence(sample_run):
    command = [sys.executable, "-m", "tfmodels.predict", str(sample_run / "model"), "--format", "jsonl"]
    result = subprocess.run(command, input="I lost my card\n\nplease refund me\n", capture_output=True, text=True)
    assert [json.loads(line)["abstain"] for line in result.stdout.splitlines()] == [False, True, False]
    assert len(result.stderr.splitlines()) == 1  # what was detected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--data", "missing.csv"], "missing.csv"),
        (["train", "--data", "empty.csv"], "empty"),
        (["train", "--data", "one.csv"], "only one class"),
        (["train", "--data", "one.csv", "--text-column", "body"], "body"),
        (["train", "--set", "dropout"], "KEY=VALUE"),
        (["train", "--config", "one.csv"], "Cannot read the configuration"),
        (["train", "--model", "btm", "--folds", "3"], "--folds is for the classifiers"),
        (["train", "--run-dir", "one.csv/run"], "one.csv"),
        (["predict", "missing", "text"], "no model at missing"),
    ],
)
def test_bad_input_gets_a_short_message(arguments, message, tfmodels, write_csv, tmp_path):
    (tmp_path / "empty.csv").touch()
    write_csv(tmp_path / "one.csv", [("first text", "a"), ("second text", "a")])
    last_line = tfmodels(*arguments, status=2).splitlines()[-1]
    assert last_line.startswith("error: ")
    assert message in last_line
    assert not list(tmp_path.glob("savedmodels/*/*"))


def test_a_diverging_run_leaves_the_last_model_alone(tfmodels, quick, sample_run, tmp_path):
    model = shutil.copytree(sample_run / "model", tmp_path / "model")
    arguments = ("train", *quick, "--export-dir", model)
    assert "diverged" in tfmodels(*arguments, "--set", "learning_rate=1e6", status=2)
    assert "classifier" in tfmodels("train", "--model", "btm", "--export-dir", model, status=2)
    assert sorted(path.name for path in model.iterdir()) == [".versions.json", "1"]


def test_the_topic_model_reuses_preprocessed_records_and_its_config(tfmodels, tmp_path):
    arguments = ("--model", "btm", "--topics", "3", "--set", "topic_sweeps=5")
    tfmodels("preprocess", *arguments)
    (run,) = tmp_path.glob("runs/sample-btm-*")
    assert len(list(run.glob("records/train-*.tfrecord"))) == 8
    assert "savedmodels/sample-btm/1" in tfmodels("train", "--config", run / "config.json")
    assert "Reusing the records" in tfmodels.notes
    assert "Topics, largest first" in (run / "report.html").read_text()
    assert tfmodels("predict", "savedmodels/sample-btm", "card", "--format", "csv").startswith(
        "text,topic_0,topic_1,topic_2,tr"
    )
    assert len(tfmodels("predict", "savedmodels/sample-btm", "card", "").splitlines()) == 3


@pytest.mark.usefixtures("quick_exports")
def test_the_export_gives_trecs_reported_accuracy_from_raw_strings(tfmodels, quick, data_dir, tmp_path):
    tfmodels("train", "--dataset", "trec", *quick, "--set", "epochs=2", "--run-dir", "run")
    pairs = [line.split(" ", 1) for line in (data_dir / "trec/TREC_10.label").read_text("latin-1").strip().split("\n")]
    labels = ServedModel("savedmodels/trec-topcnn").run([text for _, text in pairs])["label"]
    accuracy = sum(tag.split(":")[0] == label for (tag, _), label in zip(pairs, labels, strict=True)) / 500
    assert accuracy == json.loads((tmp_path / "run/metrics.json").read_text())["test"]["accuracy"] > 0.7


@pytest.mark.parametrize("terminal", [True, False])
def test_csv_escapes_control_codes_only_on_a_terminal(terminal, tfmodels, sample_run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    printed = tfmodels("predict", sample_run / "model", "lost card \x1b[2J", "--format", "csv")
    assert ("lost card \\x1b[2J" if terminal else "lost card \x1b[2J") in printed
