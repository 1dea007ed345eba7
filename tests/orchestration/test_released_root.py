"""A pipeline root that a release left goes on: its model is compared with, and its data is the baseline of drift."""

import contextlib
import csv
import json
import runpy
import sqlite3
import tarfile
from pathlib import Path

import pytest

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")

RELEASED = Path(__file__).parents[1] / "released"
specimens = runpy.run_path(str(RELEASED / "specimens.py"))
each_release = pytest.mark.parametrize(
    "release", sorted(path.parent for path in RELEASED.glob("*/pipeline.tar.xz")), ids=lambda folder: folder.name
)


def unpack(release, workshop):
    with tarfile.open(release / "pipeline.tar.xz") as archive:
        archive.extractall(workshop.folder, filter="data")
    for path in (*workshop.root.rglob("*.json"), workshop.root / "metadata.sql"):
        content = path.read_text().replace("@NAME@", specimens["pipeline_name"](workshop.export_dir))
        path.write_text(content.replace("@FOLDER@", str(workshop.folder)))
    with contextlib.closing(sqlite3.connect(workshop.root / "metadata.sqlite")) as database:
        database.executescript((workshop.root / "metadata.sql").read_text())
    return json.loads((workshop.folder / "expected.json").read_text())


@each_release
def test_the_next_run_is_gated_against_the_released_model(release, workshop, monkeypatch):
    expected = unpack(release, workshop)
    served = workshop.served_files()
    monkeypatch.chdir(workshop.folder)
    with open("tickets.csv", "a") as file:
        file.writelines(f"{text},{label}\n" for text, label in workshop.rows(60, labels=["weather"]))

    run = workshop.run(*expected["command"], "--tolerance", "1", "--min-accuracy", "0")

    assert run.status == 0, run.stderr
    assert run.versions == ["1", "2"]
    assert served.items() <= workshop.served_files().items()
    classes = run.summary["gate"]["class"]
    assert classes.pop("weather")["blessed"] == 0
    assert max(row["blessed"] for row in classes.values()) > expected["score"]["candidate"]
    drift = run.summary["drift"]
    assert (drift["new_rows"], drift["removed_rows"], drift["findings"][0]) == (60, 0, "New labels: 'weather'.")
    assert 0.03 < drift["measures"]["unknown_words"]["before"]["unknown"] < 0.2


@each_release
def test_its_examples_can_be_read(release, workshop):
    from tfmodels.orchestration.examples import read_corpus

    expected = unpack(release, workshop)
    corpus = read_corpus(str(workshop.root / "ExampleGen" / "examples" / "1"))[0]
    with open(workshop.folder / "tickets.csv", newline="") as file:
        written = [(text, (label,)) for text, label in list(csv.reader(file))[1:]]
    assert sorted(zip(corpus.rows.texts, corpus.rows.labels, strict=True)) == sorted(written)
    assert len(corpus.test) == expected["score"]["rows"]
