import contextlib
import csv
import io
import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ["NO_GCE_CHECK"] = "true"

WORDS = {
    "billing": "invoice charge payment price receipt fee",
    "delivery": "parcel courier tracking shipped late address",
    "login": "password account locked reset username code",
    "weather": "rain cloud storm sunny forecast wind thunder fog hail frost",
}
FILLER = ["please", "help", "my", "the", "is", "with", "today", "again", "about", "need", "why", "now"]
SMALL = {
    "vectors": "none",
    "vector_width": 16,
    "filters": 16,
    "topics": 4,
    "topic_sweeps": 5,
    "epochs": 3,
    "min_validation_rows": 0,
    "learning_rate": 0.02,
}


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str
    summary: dict | None
    versions: list
    served: dict


class Workshop:
    """A folder to run the command in, with easy data to learn from."""

    small = SMALL

    def __init__(self, folder):
        self.folder = Path(folder)
        self.root, self.export_dir = self.folder / "root", self.folder / "served"

    @staticmethod
    def rows(count, labels=("billing", "delivery", "login"), seed=0, filler=(1, 4)):
        chance = random.Random(seed)

        def row(label):
            words = chance.sample(WORDS[label].split(), 3) + chance.choices(FILLER, k=chance.randint(*filler))
            return " ".join(chance.sample(words, len(words))), label

        return [row(chance.choice(labels)) for _ in range(count)]

    def write(self, name, rows, header=("text", "label")):
        with open(self.folder / name, "w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return str(self.folder / name)

    def arguments(self, *flags, **settings):
        assignments = [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]
        return ["--pipeline-root", str(self.root), "--export-dir", str(self.export_dir), *flags, *assignments]

    def run(self, *flags, **settings):
        from tfmodels import pipeline

        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
            status = pipeline.main(self.arguments(*flags, **settings))
        return self.finished(status, out.getvalue(), err.getvalue())

    def finished(self, status, stdout, stderr):
        summary = json.loads(path.read_text()) if (path := self.root / "summary.json").exists() else None
        return Run(status, stdout, stderr, summary, self.versions(), self.served_files())

    def served_files(self):
        return {path: path.read_bytes() for path in self.export_dir.glob("[0-9]*/**/*") if path.is_file()}

    def versions(self):
        return sorted(path.name for path in self.export_dir.glob("*") if path.name != ".versions.json")


@pytest.fixture
def workshop(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture(scope="module")
def shared_workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))
