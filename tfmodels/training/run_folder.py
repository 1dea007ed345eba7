"""The folder that holds one run's configuration, records, checkpoints, logs and results."""

import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.system.storage import read_json, remove, write_json

_log = logging.getLogger(__name__)

_RESULTS = (
    "metrics.json",
    "report.html",
    "vectors.txt",
    "checkpoints",
    "tensorboard",
    "folds",
    "targets",
    "validation_predictions.csv",
    "test_predictions.csv",
)


class Trained(NamedTuple):
    """What training gives besides the written model.

    Attributes:
        metrics: The contents of metrics.json.
        held_out: The numbers of some rows to judge the model by, if it has no test rows or has learned from them.
        outputs: What a fit that had not seen them answered, by target.
    """

    metrics: dict[str, Any]
    held_out: np.ndarray | None = None
    outputs: dict[str, Any] | None = None


@dataclass(frozen=True)
class RunFolder:
    """A run's paths, which may be on any file system that tf.io.gfile knows.

    Attributes:
        path: The folder.
        cache: A local folder for work that a job's runs, such as its folds, can share. It goes when the job ends.
        given_records: Finished records that lie elsewhere, as those of an earlier step of a pipeline do.
        reported: Whether the run is to write a report.
        live: A local copy of the version that its model is to replace, if there is one.
    """

    path: str
    cache: str | None = None
    given_records: str | None = None
    reported: bool = True
    live: Path | None = None

    def file(self, *parts: str) -> str:
        """Returns a path inside the folder."""
        return os.path.join(self.path, *parts)

    @property
    def records(self) -> str:
        """The folder of the TFRecords and of what was fitted to write them."""
        return self.given_records or self.file("records")

    @property
    def checkpoints(self) -> str:
        """The folder of the checkpoints."""
        return self.file("checkpoints")

    @property
    def tensorboard(self) -> str:
        """The folder of the TensorBoard logs."""
        return self.file("tensorboard")

    def begin(self, config: dict[str, Any], *, resume: bool = False, keep_results: bool = False) -> None:
        """Makes the folder ready for the run that `config` describes, and writes config.json.

        Args:
            config: The run's "settings", its "data" flags and the "fingerprint" of its rows.
            resume: Go on from the earlier run here, which must be the same run.
            keep_results: Leave the results of the same run in place, where only records are about to be written.
        """
        earlier = self._earlier_config()
        changes = _changes(earlier, config) if earlier else []
        if resume and changes:
            raise TfmodelsError(
                f"Cannot resume {self.path}: {'; '.join(changes)}. Drop --resume, or use another --run-dir."
            )
        if resume and not earlier:
            _log.info("There is no stopped run in %s, so this one starts from the beginning.", self.path)
        if (outdated := earlier and not earlier["fingerprint"]) and resume:
            _log.info("%s is in an older format, so its records and checkpoints are made again.", self.path)
        if changes or outdated or not (resume or keep_results):
            for name in (*_RESULTS, *earlier.get("leftovers", ())):
                remove(self.file(name))
        write_json(self.file("config.json"), {**migrations.stamp("run"), **config})

    def _earlier_config(self) -> dict[str, Any]:
        names = ("config.json", "records", "states", "distillation", *_RESULTS)
        if not (taken := [name for name in names if tf.io.gfile.exists(self.file(name))]):
            return {}
        config = read_json(self.file("config.json")) if "config.json" in taken else None
        if not isinstance(config, dict) or not {"format_version", "settings", "fingerprint"} <= config.keys():
            raise TfmodelsError(
                f"{self.path} is not a run folder, and a run would replace its {taken[0]}. Use another."
            )
        return migrations.upgrade("run", config, self.path)


def _changes(earlier: dict[str, Any], config: dict[str, Any]) -> list[str]:
    before, after = json.loads(json.dumps([earlier["settings"], config["settings"]]))  # tuples become lists
    changes = [
        f"{name} was {before[name]} and is now {after[name]}"
        for name in after
        if before.get(name, after[name]) != after[name]
    ]
    if earlier.get("folds") != config.get("folds"):
        changes.append("--folds has changed")
    if earlier["fingerprint"] not in (None, config["fingerprint"]):
        changes.append("the data has changed")
    return changes
