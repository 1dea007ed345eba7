import argparse
import dataclasses
import json

from tfmodels.commandline import flags
from tfmodels.settings import make_settings


def test_flags_override_a_config_and_a_new_preset_takes_effect(tmp_path):
    stored = dataclasses.asdict(make_settings({"epochs": 7, "coverage": 0.5}))
    (tmp_path / "config.json").write_text(json.dumps({"settings": stored, "data": {"dataset": "trec"}}))
    parser = argparse.ArgumentParser()
    flags.add_data_flags(parser)
    flags.add_settings_flags(parser)
    given = parser.parse_args(["--config", str(tmp_path / "config.json"), "--preset=paper", "--target-precision=0.9"])
    assert flags.chosen_settings(given) == make_settings({"preset": "paper", "epochs": 7, "target_precision": 0.9})
    assert flags.chosen_source(given).dataset == "trec"
