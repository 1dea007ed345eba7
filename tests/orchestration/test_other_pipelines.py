"""BHSG's pipeline, and the definitions in pipelines/, run as a user would but with small data."""

import datetime
import itertools
import json
import os
import runpy
from pathlib import Path

import pytest

from tfmodels import orchestration
from tfmodels.exports.loading import ServedModel

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")

import apache_beam as beam
from apache_beam.io.localfilesystem import LocalFileSystem
from apache_beam.testing.util import assert_that, equal_to

DEFINITIONS = Path(__file__).parents[2] / "pipelines"
BHSG = {"model": "bhsg", "dimensions": 16, "epochs": 3, "subsampling": 0}


def on_local_paths(name):
    def plain(value):
        if isinstance(value, list):
            return [*map(plain, value)]
        return value.removeprefix("file://") if isinstance(value, str) else value

    return lambda _, *given, **named: getattr(LocalFileSystem(None), name)(*map(plain, given), **named)


class FileUrls(LocalFileSystem):
    """Teaches Beam the file:// that TensorFlow knows, so that it can stand in for a bucket."""

    mkdirs, create, open, copy = map(on_local_paths, ("mkdirs", "create", "open", "copy"))
    rename, exists, delete, checksum = map(on_local_paths, ("rename", "exists", "delete", "checksum"))

    @classmethod
    def scheme(cls):
        return "file"

    def split(self, path):
        return os.path.split(path)

    def match(self, patterns, limits=None):
        results = on_local_paths("match")(self, list(patterns), limits)
        for found in (each for result in results for each in result.metadata_list):
            found.path = f"file://{found.path}"
        return results


def run_definition(name, workshop, monkeypatch, **changes):
    original = orchestration.make_pipeline
    changes = {"root": workshop.root, "export_dir": workshop.export_dir, **changes}
    monkeypatch.setattr(orchestration, "make_pipeline", lambda **given: original(**{**given, **changes}))
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(DEFINITIONS / name), run_name="__main__")


def test_bhsg_is_pushed_by_the_local_definition_and_a_worse_one_is_held_by_the_command(workshop, monkeypatch):
    rows = workshop.rows(300)
    data = workshop.write("texts.csv", rows)
    run_definition("local.py", workshop, monkeypatch, data={"data": data}, settings=BHSG)
    found = ServedModel(workshop.export_dir / "1").run([text for text, _ in rows[:40]], "search")["ids"]
    assert all(str(row) in ids[:5] for row, ids in enumerate(found))  # held-out rows are searchable too

    run = workshop.run("--data", data, **{**BHSG, "dimensions": 1})
    assert run.status == 1
    width, accuracy = run.summary["reasons"]
    assert "16" in width
    assert f"{run.summary['gate']['overall']['blessed']:.1%}" in accuracy
    assert run.summary["gate"]["overall"]["blessed"] > 0.9
    assert "VocabularyGen" in run.summary["cached"]
    assert run.versions == ["1", "held-1"]


def test_the_beam_definition_pushes_a_model_of_whole_tickets_from_a_url(workshop, monkeypatch):
    monkeypatch.chdir(workshop.folder)
    pairs = zip(workshop.rows(150, seed=1), workshop.rows(150, seed=2), strict=True)
    both = [(f"{one} {other}", "|".join(sorted({a, b}))) for (one, a), (other, b) in pairs]
    days = (datetime.date(2020, 1, 1) + datetime.timedelta(day * 7 % 300) for day in range(300))
    plans = itertools.cycle([("gold", "high"), ("basic", "low"), ("trial", "")])
    rows = [(*row, day, *next(plans)) for row, day in zip(both + workshop.rows(150), days, strict=True)]
    path = workshop.write("texts.csv", rows, ("text", "tags", "created", "plan", "priority"))
    data = {"data": path, "label_separator": "|", "targets": ["tags", "priority"], "feature_columns": ["plan"]}
    settings = {**workshop.small, "epochs": 8}
    run_definition("beam.py", workshop, monkeypatch, data=data, settings=settings, root=f"file://{workshop.root}")
    assert len(list(workshop.folder.glob("runs/pipeline-served-*/metadata.sqlite"))) == 1
    model, request = (
        ServedModel(workshop.export_dir / "1"),
        {"text": "invoice fee receipt password reset", "plan": "gold"},
    )
    assert model.metadata["metrics"]["test"]["backtest"]
    answer = model.run([request])
    assert list(answer["labels"][0][answer["selected"][0]]) == ["billing", "login"]
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        answers = pipeline | beam.Create([request]) | orchestration.Predict(model.folder, outputs=["priority_label"])
        assert_that(answers, equal_to([(request, {"priority_label": "high"})]))


def test_the_kubeflow_definition_compiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(DEFINITIONS / "kubeflow.py"), run_name="__main__")
    spec = json.loads((tmp_path / "pipeline.json").read_text())["pipelineSpec"]
    tasks = spec["root"]["dag"]["tasks"]
    assert {"ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "DriftCheck", "TopicGen"} <= tasks.keys()
    assert {"Evaluator", "ServerCheck", "Trainer"} <= set(tasks["Pusher"]["dependentTasks"])
    assert "blessed" in tasks["Evaluator"]["triggerPolicy"]["condition"]
    assert not any(task.get("cachingOptions") for task in tasks.values())
    containers = [each["container"] for each in spec["deploymentSpec"]["executors"].values() if "container" in each]
    assert {container["image"] for container in containers} == {"your-registry/tfmodels:latest"}

    from tfx.utils.import_utils import import_class_by_path

    for container in containers:  # each container finds its executor by this name
        assert import_class_by_path(container["args"][container["args"].index("--executor_class_path") + 1]).Do
