import csv
import json
import shlex
from pathlib import Path

import pytest

from tfmodels.data.wording import DISCOVERED
from tfmodels.discovery.names_file import read_names

pytestmark = pytest.mark.usefixtures("word_encoder")


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_the_printed_command_trains_a_router_under_the_edited_names(tfmodels, inbox, write_csv, quick):
    rows = [(f"2024-03-{row % 28 + 1:02}", "=1+1", text) for row, text in enumerate([*inbox[0], ""])]
    write_csv("my inbox.csv", rows, ("created", "confidence", "name"))
    printed = tfmodels("discover", "--data", "my inbox.csv", "--text-column", "name", "--output-dir", "it's out")
    assert "160 rows from 1 Mar 2024 to 28 Mar 2024 in 4 topics. This leaves out 1 row with no text." in printed
    header, first, *_ = read("it's out/rows.csv")
    assert header == ["created", "input_confidence", "input_name", "topic", "name", "confidence"]
    assert first[:5] == ["2024-03-01", "'=1+1", inbox[0][0], "0", "Invoice refund"]

    header, *topics = read("it's out/topics.csv")
    for topic, name in zip(topics, ["billing", "IT", "", "IT", ""], strict=True):
        topic[1] = name
    write_csv("it's out/topics.csv", topics, header)
    assert DISCOVERED in tfmodels(*shlex.split(printed.splitlines()[-1])[1:], *quick, "--set=min_validation_rows=1")
    assert DISCOVERED in next(Path("runs").glob("*/report.html")).read_text()
    answers = tfmodels("predict", "savedmodels/my-inbox-router", "--input", "my inbox.csv", "--format", "jsonl")
    labels = [json.loads(line)["label"] for line in answers.splitlines()]
    assert labels[:100] + labels[135:160] == ["billing"] * 55 + ["IT"] * 70


def test_a_second_run_keeps_an_edited_table(tfmodels, inbox):
    Path("inbox.txt").write_text("\n".join(inbox[0][::4]))
    folder = Path("runs/inbox-topics")
    for _ in range(2):
        tfmodels("discover", "--data", "inbox.txt")
    assert sorted(path.name for path in folder.iterdir()) == ["report.html", "rows.csv", "topics.csv"]
    (folder / "topics.csv").write_text("edited")
    tfmodels("discover", "--data", "inbox.txt")
    assert (folder / "earlier-1/topics.csv").read_text() == "edited"
    assert (folder / "earlier-1/rows.csv").read_bytes() == (folder / "rows.csv").read_bytes()


def test_against_marks_what_a_classifier_has_no_class_for(tfmodels, sample, sample_run, inbox, write_csv):
    known = [row for row in zip(*sample, strict=True) if row[1] in ("fees", "lost_card", "login")]
    write_csv("inbox.csv", [*known, *((text, "") for text in inbox[0][135:])])
    assert "new to the model" in tfmodels(
        "discover", "--data=inbox.csv", "--topics=4", "--against", sample_run / "model"
    )
    assert [row[1] for row in read("runs/inbox-topics/topics.csv") if row[-1] == "true"] == ["Printer jam"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("names.txt", "Cards, lost or stolen\n\nFees\nfees\n", {"Cards, lost or stolen": "", "Fees": ""}),
        ("names.txt", "Cards\tlost or stolen\nFees\t\n", {"Cards": "lost or stolen", "Fees": ""}),
        ("names.csv", "name\nCards\nFees\n", {"Cards": "", "Fees": ""}),
        ("names.csv", "Cards,lost\nFees,costs\n", {"Cards": "lost", "Fees": "costs"}),
        ("names.csv", "id,Description,Name\n1,lost,Cards\n2,,Fees\n", {"Cards": "lost", "Fees": ""}),
        ("names.csv", "topic,name,rows\n0,Cards,5\n1,Cards,4\n-1,,2\n", {"Cards": ""}),
    ],
)
def test_names_are_lines_or_a_table(name, content, expected, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_names(str(tmp_path / name)) == expected
