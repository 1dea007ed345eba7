"""A pipeline root that a release left goes on: its blessed model is found, and its data is the baseline of drift."""

import contextlib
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
    assert workshop.versions() == ["1", "2"]
    assert served.items() <= workshop.served_files().items()
    before, now = expected["score"], run.summary["gate"]["overall"]
    assert now["rows"] > before["rows"]
    # It answers the old test rows as it did, and gets those of the new class wrong.
    assert now["blessed"] * now["rows"] == pytest.approx(before["candidate"] * before["rows"], abs=0.01)
    assert "weather" in json.dumps(run.summary["drift"])


@each_release
def test_python_names_remain(release):
    assert set((release / "pipeline.txt").read_text().splitlines()) - specimens["interface"]("pipeline") == set()
