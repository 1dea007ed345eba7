"""The stages from a labelled corpus to a written, calibrated and scored classifier."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier import report
from tfmodels.classifier.calibration import Goal
from tfmodels.classifier.distillation import check_teacher
from tfmodels.classifier.evaluation import (
    Evaluation,
    baseline_scores,
    commonest_share,
    evaluate_held_out,
    evaluate_rows,
    out_of_scope_scores,
)
from tfmodels.classifier.fitting import Fitted, Inherited, fit_classifier
from tfmodels.classifier.importance import feature_gains, helpful_columns
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.data import splits
from tfmodels.data.audit import audit, require_classes
from tfmodels.data.corpus import Corpus, Part
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts, answer_keys, count_answers, profile_files
from tfmodels.exports.targets import by_target
from tfmodels.exports.writing import Servable, write_model
from tfmodels.reports.tensorboard import Board
from tfmodels.scoring.metrics import Answers
from tfmodels.settings import ClassifierSettings, exportable
from tfmodels.system.progress import timed
from tfmodels.topics.dataset import Prepared, prepare, stored_order
from tfmodels.topics.report import log_topics
from tfmodels.training.run_folder import RunFolder, Trained
from tfmodels.training.strategy import agree, chief_first, input_context, is_chief

_log = logging.getLogger(__name__)

MOST_CLASSES = 10_000

_LARGEST_VALIDATION_BY_DATE = 0.2  # of the rows, to get enough of them where there are few
_FEWEST_BACKTESTED = 100


def split(corpus: Corpus, settings: ClassifierSettings, *, test_fraction: float) -> Corpus:
    """Checks the rows, and sets validation and test rows aside."""
    require_classes(corpus)
    if (classes := sum(len(view.train.classes) for view in corpus.by_target.values())) > MOST_CLASSES:
        raise TfmodelsError(
            f"{corpus.name} has {classes:,} classes, and the limit is {MOST_CLASSES:,}. Is --label-column right? To "
            "find similar texts, use --model bhsg."
        )
    by_date, share = None, settings.validation_fraction
    if "date" in corpus.columns:
        enough = min(settings.min_validation_rows / len(corpus.train), _LARGEST_VALIDATION_BY_DATE)
        test_fraction *= not len(corpus.test)
        by_date = splits.split_by_date(
            corpus, validation_fraction=share and max(share, enough), test_fraction=test_fraction
        )
    share = settings.validation_share(len(corpus.train))
    corpus = by_date or splits.split(corpus, validation_fraction=share, test_fraction=test_fraction)
    corpus = check_teacher(settings.teacher, corpus) if settings.teacher else corpus
    said: set[str] = set()
    for view in corpus.by_target.values():
        for finding in audit(view):
            if finding not in said:
                warn(f"{view.columns['label'][0]}: {finding}" if corpus.other_targets else finding)
                said.add(finding)
    validation = f"{len(corpus.validation):,} validation" if len(corpus.validation) else "no separate validation"
    _log.info("%s training, %s and %s test rows.", f"{len(corpus.train):,}", validation, f"{len(corpus.test):,}")
    return corpus


def train(
    corpus: Corpus, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> Trained:
    """Trains, going on from the run's checkpoints. The chief writes the model to `folder`, scores it and reports."""
    with timed("records"), chief_first(strategy):
        prepared = prepare(corpus, settings, run)
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        log_topics(board, prepared.preprocessor, settings)
        fitted = fit_classifier(prepared, settings, run, strategy, board, _inherit(corpus, settings, run, strategy))
        if not is_chief(strategy):
            return Trained({})
        with timed("export"):
            model = _export(fitted, prepared, settings, folder)
        with timed("scores"):
            results = [_score(view, fitted, name, corpus, run.reported) for name, view in by_target(model).items()]
        if run.reported:
            with timed("report"):
                report.log_results(board, fitted, results, settings)
                report.write_reports(run, prepared, results, fitted.ensemble.members)
    metrics = results[0].metrics | ({"targets": {each.name: each.metrics for each in results}} if results[1:] else {})
    judged = fitted.backtest or (None if len(corpus.test) else fitted.validation)
    return Trained(metrics, judged.rows, judged.outputs) if judged else Trained(metrics)


def _inherit(
    corpus: Corpus, settings: ClassifierSettings, run: RunFolder, strategy: tf.distribute.Strategy
) -> Inherited:
    """Reads the live version on the chief, whose machine has it."""
    goals, tests, known = dict[str, Goal](), corpus.numbers(Part.TEST), 0
    times = splits.group_dates(corpus.rows)[tests]
    tests, times = tests[np.argsort(times, kind="stable")], np.sort(times)
    if run.live and is_chief(strategy):
        live = by_target(ServedModel(run.live, optimize=False))
        first = next(iter(live.values()))
        if not (settings.target_precision or settings.coverage):
            goals = {name: Goal(**live.get(name, first).metadata["calibration"]["goal"]) for name in corpus.by_target}
        for kind, value in dict.fromkeys(pair for goal in goals.values() for pair in goal.given.items()):
            _log.info("Keeping the live version's %s of %g.", kind.replace("_", " "), value)
        if Part.TEST in corpus.learned_later and (seen := SeenTexts.read(first)):
            # Some texts recur, so the rows that it knows end where those that it has seen stop being the majority.
            lead = np.cumsum(np.append(0, 2 * seen.saw(corpus.rows.take(tests).texts) - 1))
            if (end := int(lead.argmax())) < len(tests):
                known = int(np.searchsorted(times, times[max(min(end, len(tests) - _FEWEST_BACKTESTED), 0)]))
    workers = input_context(strategy).num_input_pipelines
    return Inherited(goals, tests[: round(agree(strategy, known) * workers)])


def _export(fitted: Fitted, prepared: Prepared, settings: ClassifierSettings, folder: Path) -> ServedModel:
    corpus, profile = prepared.corpus, prepared.profile()
    (first, own), *others = ((name, _describe_target(fitted, name, view)) for name, view in corpus.by_target.items())
    if len(fitted.validation.rows):
        outputs = fitted.validation.outputs[first]
        profile |= count_answers(outputs["label"], outputs["abstain"])
    metadata = {
        **own,
        **({"other_targets": dict(others)} if others else {}),
        "columns": corpus.columns,
        "tokenizer": fitted.preprocessor.tokenizer.config,
        "vectors": fitted.pretrained.source if fitted.pretrained else "none",
        "top_words": fitted.preprocessor.topics.get("top_words", []),
        "settings": exportable(settings),
    }
    served = ServedClassifier(fitted)
    signatures = {"serving_default": served.classify, "explain": served.explain, "features": served.features}
    seen = dataclasses.replace(
        SeenTexts.of(corpus, fitted.ensemble.fold.learned), backtest=_backtest_marks(fitted, corpus)
    )
    files = seen.files() | profile_files(profile)
    prefixes = ["", *(f"{name}_" for name in corpus.by_target if others)]
    brief = {"label": ["truncated", *(each + name for each in prefixes for name in ("label", "confidence", "abstain"))]}
    write_model(
        Servable(settings.kind, served.module, signatures, metadata, files, brief, corpus.feature_names), folder
    )
    return ServedModel(folder, optimize=False)


def _backtest_marks(fitted: Fitted, corpus: Corpus) -> dict[float, bool]:
    marks: dict[float, bool] = {}
    for name, view in corpus.by_target.items():
        if (backtest := fitted.backtest) and (view.parts[backtest.rows] == Part.TEST).any():
            found = evaluate_held_out(backtest.outputs[name], backtest.rows, view, fitted.heads.targets[name])
            marks.update(
                zip(answer_keys(found.rows, view.columns["label"]), found.answers.correct.tolist(), strict=True)
            )
    return marks


def _describe_target(fitted: Fitted, name: str, corpus: Corpus) -> dict[str, Any]:
    """Returns the metadata that is one target's own, given its view of the corpus."""
    target, held_out, validation = fitted.heads.targets[name], fitted.validation, None
    if (corpus.parts[held_out.rows] < Part.TEST).any():
        found = evaluate_held_out(held_out.outputs[name], held_out.rows, corpus, target)
        validation = {"accuracy": float(found.answers.correct.mean()), "rows": len(found.rows)}
        validation["commonest_class"] = commonest_share(found.rows.labels)
    return {
        "labels": target.classes,
        "multi_label": target.multi_label,
        **({"refines": fitted.heads.broader.get(name)} if fitted.heads.broader else {}),
        "blend": {
            key: round(float(weights[fitted.heads.spans[name].start]), 4) for key, weights in fitted.blend.items()
        },
        "calibration": dataclasses.asdict(fitted.calibrations[name]),
        "validation": validation,
    }


def _score(model: ServedModel, fitted: Fitted, name: str, whole: Corpus, reported: bool) -> report.Results:
    """Scores one target on the validation rows and on the test rows."""
    corpus, target, evaluations, metrics = whole.by_target[name], fitted.heads.targets[name], {}, dict[str, Any]()
    if model.metadata["validation"]:
        held_out = fitted.validation
        found = evaluate_held_out(held_out.outputs[name], held_out.rows, corpus, target)
        is_exported = np.array_equal(fitted.ensemble.fold.held_out, held_out.rows)  # or it has gone on to learn them
        evaluations["validation"] = evaluate_rows(model, found.rows) if is_exported else found
        estimate = {} if is_exported else {"backtest" if corpus.learned_later else "out_of_fold": True}
        metrics["validation"] = evaluations["validation"].scores() | estimate
        if corpus.feature_names:
            metrics["features"] = feature_gains(fitted, name, corpus)
        if reported and corpus.spare_columns:
            metrics["helpful_columns"] = helpful_columns(fitted, name, corpus)
    if (backtest := fitted.backtest) and (corpus.parts[backtest.rows] == Part.TEST).any():
        evaluations["test"] = evaluate_held_out(backtest.outputs[name], backtest.rows, corpus, target)
        metrics["test"] = evaluations["test"].scores() | {"backtest": True}
    elif not backtest and len(corpus.test):
        tested = evaluations["test"] = evaluate_rows(model, corpus.test)
        metrics["test"] = tested.scores() | out_of_scope_scores(model, tested, corpus.out_of_scope)
    calibration, baseline = fitted.calibrations[name], None
    metrics["calibration"] = {"threshold": calibration.abstain_below, "temperature": calibration.temperature}
    if "test" in evaluations or (evaluations and reported):
        baseline, metrics["baseline"] = _baseline(corpus, fitted, evaluations)
    return report.Results(name, model, corpus, evaluations, baseline, metrics)


def _baseline(corpus: Corpus, fitted: Fitted, evaluations: Mapping[str, Evaluation]) -> tuple[Answers, dict[str, Any]]:
    """Returns the baseline's answers and scores on the test rows, or else on the validation rows."""
    learned = [stored_order(corpus, part, 0) for part in (*corpus.learned_later, Part.TRAIN)]
    tested = (
        fitted.backtest.folds if fitted.backtest else [splits.Fold(np.concatenate(learned), corpus.numbers(Part.TEST))]
    )
    part, folds = ("test", tested) if "test" in evaluations else ("validation", fitted.validation.folds)
    folds = [splits.Fold(*(rows[corpus.parts[rows] <= Part.TEST] for rows in fold)) for fold in folds]
    features = fitted.preprocessor.features
    plain = [n for (_, kind), span in features.spans.items() if kind != "words" for n in range(span.start, span.stop)]
    columns = features.matrix(corpus.rows.features)[:, plain] if plain else None
    answers, scores = baseline_scores(
        corpus.rows, columns, [fold for fold in folds if len(fold.held_out)], evaluations[part]
    )
    return answers, {**scores, "split": part}
