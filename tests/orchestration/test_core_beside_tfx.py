"""The core on TFX's own TensorFlow, which may be older, and with the legacy Keras that importing TFX turns on."""

import json

import pytest

from tfmodels import predict, train

pytest.importorskip("tfx.v1", reason="TFX is not installed; tools/test installs it where it has wheels")

import apache_beam as beam

from tfmodels.orchestration import Predict

TEXTS = ["invoice fee receipt", "password reset locked"]


@pytest.fixture(scope="module")
def export(shared_workshop):
    data = shared_workshop.write("texts.csv", shared_workshop.rows(200))

    def trained(model, *flags):
        folder = shared_workshop.folder / model
        places = ["--run-dir", f"{folder}-run", "--export-dir", str(folder)]
        assert folder.exists() or train.main(["--data", data, "--model", model, *places, *flags]) == 0
        return folder

    return trained


def classifier(export, model):
    small = ["filters=16", "lstm_units=16", "topic_sweeps=5", "learning_rate=0.02", "min_validation_rows=0"]
    return export(model, "--epochs", "3", *(f"--set={setting}" for setting in small))


def test_a_classifier_trains_exports_and_predicts(export, capsys):
    folder = classifier(export, "toplstm")  # The pipelines' tests train TopCNN and BHSG.
    capsys.readouterr()
    assert predict.main([str(folder), *TEXTS, "--format", "jsonl", "--explain"]) == 0
    assert [json.loads(line)["label"] for line in capsys.readouterr().out.splitlines()] == ["billing", "login"]


@pytest.mark.parametrize("place", ["{}", "file://{}/1"])
def test_beam_scores_in_bulk(export, place, tmp_path):
    model = place.format(classifier(export, "toplstm"))
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        answers = pipeline | beam.Create(TEXTS * 300) | Predict(model, outputs=["label"])
        _ = answers | beam.Map(json.dumps) | beam.io.WriteToText(str(tmp_path / "answers"))
    lines = [line for path in tmp_path.glob("answers*") for line in path.read_text().splitlines()]
    expected = [[TEXTS[0], {"label": "billing"}]] * 300 + [[TEXTS[1], {"label": "login"}]] * 300
    assert sorted(map(json.loads, lines), key=str) == expected
