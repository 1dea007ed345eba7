"""Cross-validation: a run for each fold, and the means of their test scores."""

import dataclasses
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.data import splits
from tfmodels.data.corpus import Corpus
from tfmodels.kinds import KINDS
from tfmodels.settings import Settings
from tfmodels.training.run_folder import RunFolder

_log = logging.getLogger(__name__)


def cross_validate(
    corpus: Corpus, settings: Settings, count: int, run: RunFolder, strategy: tf.distribute.Strategy
) -> dict[str, Any]:
    """Returns each fold's test scores as "folds", their means as "test", and the baseline's on the same rows."""
    results = []
    if getattr(settings, "skip_empty", False):  # the split for the exported model has said how many there are
        rows = corpus.train.take(row for row, text in enumerate(corpus.train.texts) if text.strip())
        corpus = dataclasses.replace(corpus, train=rows)
    share = settings.validation_share(len(corpus.train))
    for number, fold in enumerate(splits.folds(corpus, count, validation_fraction=share), 1):
        _log.info("Fold %d of %d.", number, count)
        folder = dataclasses.replace(run, path=run.file("folds", str(number)), reported=False)
        with tempfile.TemporaryDirectory() as scratch:
            metrics = KINDS[settings.kind].training.train(fold, settings, folder, strategy, Path(scratch, "model"))
        results += [metrics] if "test" in metrics else []
    if not results:
        return {}
    _log.info("Training the model to export, on the rows of all folds.")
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
