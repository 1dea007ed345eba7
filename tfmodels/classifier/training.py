"""Training a classifier, from a corpus that has been split to a written, calibrated and scored SavedModel."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfmodels.classifier import logs, report
from tfmodels.classifier.evaluation import evaluate_rows, out_of_scope_scores
from tfmodels.classifier.fitting import fit_classifier
from tfmodels.classifier.states import EncodedTexts
from tfmodels.data.corpus import Corpus
from tfmodels.reports.tensorboard import Board
from tfmodels.serving.export import Servable, write_model
from tfmodels.serving.loading import ServedModel
from tfmodels.settings import ClassifierSettings, exportable
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief


def train_classifier(
    corpus: Corpus,
    settings: ClassifierSettings,
    records: str,
    run: RunFolder,
    strategy: tf.distribute.Strategy,
    folder: Path,
    *,
    write_report: bool = True,
    encoded: EncodedTexts | None = None,
) -> dict[str, Any]:
    """Trains on finished records, going on from the run's checkpoints, and has the chief write the model.

    Args:
        corpus: The rows that the records were made from; calibration and scores need their raw texts.
        settings: The settings.
        records: The folder of the records and their preprocessor.
        run: Where checkpoints, logs and the report go.
        strategy: What to train under.
        folder: A new local folder for the SavedModel.
        write_report: Whether to fit the baseline and write report.html.
        encoded: Contextual states that other folds share.

    Returns:
        The written model's scores, as metrics.json holds them; nothing on other workers.
    """
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board, tempfile.TemporaryDirectory() as scratch:
        encoded = encoded or EncodedTexts(corpus, Path(scratch, "states"))
        fitted = fit_classifier(corpus, settings, records, run, strategy, board, encoded)
        if fitted is None:
            return {}
        served, preprocessor, fits = fitted.served, fitted.preprocessor, fitted.fits
        metadata = {
            "labels": preprocessor.labels,
            "multi_label": corpus.multi_label,
            "vectors": fitted.vectors,
            "calibration": dataclasses.asdict(served.calibration),
            "settings": exportable(settings),
        }
        signatures = {"serving_default": served.classify, "explain": served.explain}
        write_model(Servable("classifier", served.module, signatures, metadata), folder)

        model, scored = ServedModel(folder), {"validation": fitted.held_out, "test": corpus.test}
        evaluations = {name: evaluate_rows(model, rows) for name, rows in scored.items() if len(rows)}
        metrics: dict[str, Any] = {name: evaluation.scores() for name, evaluation in evaluations.items()}
        if "test" in evaluations:
            metrics["test"] |= out_of_scope_scores(model, evaluations["test"], corpus.out_of_scope)
        if write_report:
            logs.log_results(board, preprocessor, fits[-1].member, evaluations, settings)
            metrics |= report.write_report(run, model, corpus, scored, evaluations, preprocessor, fits, metrics)
        return metrics
