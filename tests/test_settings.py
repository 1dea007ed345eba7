import dataclasses
import json
from pathlib import Path

import pytest

from tfmodels.errors import TfmodelsError
from tfmodels.settings import MODELS, exportable, make_settings


def test_typed_values_override_the_preset():
    typed = {"filter_widths": "2,5", "dense_units": "", "max_norm": "none", "refit": "False", "dropout": "0.25"}
    settings = make_settings({"preset": "paper", **typed})
    assert [getattr(settings, name) for name in typed] == [(2, 5), (), None, False, 0.25]
    assert (settings.topics, settings.filters, settings.optimizer) == (100, 200, "adadelta")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epochs": "0"}, "epochs must be at least 1; received 0"),
        ({"epochs": 2.5}, "epochs must be a whole number; received 2.5"),
        ({"dropout": "nan"}, "dropout must be a number"),
        ({"topic_level": "all"}, "one of none, word, sentence, both, ensemble; received 'all'"),
        ({"epoch": 3}, "Did you mean epochs"),
        ({"model": "btm", "dropout": 0}, "btm has no setting 'dropout'"),
        ({"model": "cnn"}, "model must be one of"),
        ({"coverage": 0.9, "target_precision": 0.9}, "not both"),
    ],
)
def test_mistakes_are_named(values, message):
    with pytest.raises(TfmodelsError, match=message):
        make_settings(values)


@pytest.mark.parametrize("model", MODELS)
def test_settings_survive_json_and_are_documented(model):
    settings = make_settings({"model": model, "preset": "paper"})
    assert make_settings(json.loads(json.dumps(dataclasses.asdict(settings)))) == settings
    manual = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
    assert [name for name in vars(settings) if f"`{name}`" not in manual] == []


def test_an_export_holds_no_path(tmp_path):
    (tmp_path / "words.vec").touch()
    assert exportable(make_settings({"vectors": tmp_path / "words.vec"}))["vectors"] == "words.vec"
