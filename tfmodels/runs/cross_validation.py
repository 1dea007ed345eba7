"""Cross-validation: a run for each fold, and the means of their test scores."""

import dataclasses
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier import train as classifier
from tfmodels.data import splits
from tfmodels.data.corpus import Corpus
from tfmodels.errors import TfmodelsError
from tfmodels.settings import ClassifierSettings, Settings
from tfmodels.training.run_folder import RunFolder

_log = logging.getLogger(__name__)


def require_foldable(settings: Settings) -> None:
    """Raises `TfmodelsError` unless `cross_validate` can take these settings."""
    if not isinstance(settings, ClassifierSettings):
        raise TfmodelsError(f"--folds is for the classifiers, not {settings.model}.")
    if settings.teacher:
        raise TfmodelsError("A teacher has seen the rows that --folds would test on. Drop one of the two flags.")


def cross_validate(
    corpus: Corpus, settings: Any, count: int, run: RunFolder, strategy: tf.distribute.Strategy
) -> dict[str, Any]:
    """Returns each fold's test scores as "folds", their means as "test", and the baseline's on the same rows."""
    results = []
    share = settings.validation_share(len(corpus.train))
    for number, fold in enumerate(splits.cross_validation(corpus, count, validation_fraction=share), 1):
        _log.info("Fold %d of %d.", number, count)
        folder = dataclasses.replace(run, path=run.file("folds", str(number)), reported=False)
        with tempfile.TemporaryDirectory() as scratch:
            metrics = classifier.train(fold, settings, folder, strategy, Path(scratch, "model")).metrics
        results += [metrics] if "test" in metrics else []
    if not results:
        return {}
    _log.info("Training the model to export, on the rows of all folds.")
    by_target = {name: [fold["targets"][name] for fold in results] for name in results[0].get("targets", ())}
    return _summary(results) | (
        {"targets": {name: _summary(own) for name, own in by_target.items()}} if by_target else {}
    )


def merge_metrics(exported: Mapping[str, Any], crossed: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the exported model's metrics with what `cross_validate` gave, for each target too."""
    targets = {name: {**exported["targets"][name], **own} for name, own in crossed.get("targets", {}).items()}
    return {**exported, **crossed, **({"targets": targets} if targets else {})}


def _summary(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    if not (results := [fold for fold in results if "test" in fold]):
        return {}
    scores, baselines = ([fold[name] for fold in results] for name in ("test", "baseline"))
    spread = float(np.std([fold["accuracy"] for fold in scores], ddof=min(len(scores) - 1, 1)))
    return {
        "test": {**_means(scores), "accuracy_deviation": spread, "rows": sum(fold["rows"] for fold in scores)},
        "baseline": {**baselines[0], **_means(baselines)},
        "folds": scores,
    }


def _means(scores: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    names = [name for name in scores[0] if all(isinstance(fold.get(name), float) for fold in scores)]
    return {name: float(np.mean([fold[name] for fold in scores])) for name in names}
