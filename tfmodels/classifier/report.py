"""A classifier in report.html, in its predictions files and in TensorBoard."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.classifier.evaluation import Evaluation
from tfmodels.classifier.network import Member
from tfmodels.classifier.training.epochs import Fit
from tfmodels.data.audit import audit
from tfmodels.data.corpus import Rows, row_numbers
from tfmodels.data.wording import listed
from tfmodels.exports.loading import ServedModel
from tfmodels.metrics import Answers, paired_differences, wilson_interval
from tfmodels.reports import figures
from tfmodels.reports.cells import plain_cell
from tfmodels.reports.confusion import summarize_confusion
from tfmodels.reports.heat_map import confusion_png
from tfmodels.reports.page import shorten, write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ClassifierSettings, exportable
from tfmodels.storage import write_bytes
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import Prepared
from tfmodels.topics.report import describe_topics
from tfmodels.training.run_folder import RunFolder

_NAMES = {
    "topcnn": "TopCNN",
    "toplstm": "TopLSTM",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
}
_MISTAKES = 20
_WHOLE_MATRIX_CLASSES = 200


def write_report(
    run: RunFolder,
    model: ServedModel,
    prepared: Prepared,
    scored: Mapping[str, Rows],
    evaluations: Mapping[str, Evaluation],
    baseline: Answers | None,
    fits: Sequence[Fit],
    metrics: Mapping[str, Any],
) -> None:
    """Writes each split's predictions, and report.html on the test rows or else the validation rows."""
    settings, corpus, preprocessor = model.metadata["settings"], prepared.corpus, prepared.preprocessor
    for split, evaluation in evaluations.items():
        table = _predictions(scored[split], evaluation, show_texts=settings["show_texts"])
        write_bytes(run.file(f"{split}_predictions.csv"), table)
    held_out = f", {len(corpus.validation):,} validation" if len(corpus.validation) else ""
    out_of_fold = " Validation scores are out of fold." if metrics.get("validation", {}).get("out_of_fold") else ""
    sections: dict[str, Any] = {
        "summary": f"{len(preprocessor.labels):,} classes; {len(corpus.train):,} training{held_out} and "
        f"{len(corpus.test):,} test rows.{out_of_fold} Word vectors: {model.metadata['vectors']}. The threshold for "
        f"abstaining is a confidence of {model.metadata['calibration']['abstain_below']:.3f}.",
        "findings": [*audit(corpus), *_uncovered(metrics)],
        "topics": describe_topics(prepared),
        "figures": _learning_figures(fits[-1]) if fits and fits[-1].history else [],
    }
    if baseline is not None:
        split = "test" if "test" in evaluations else "validation"
        evaluation, rows = evaluations[split], scored[split]
        name = metrics["baseline"]["name"]
        sections |= {"split": split, "baseline": name, "comparison": _comparison(evaluation, baseline)}
        sections |= {"cards": _cards(metrics[split], split), **_by_class(evaluation)}
        sections["figures"] += _confidence_figures(evaluation)
        sections["mistakes"] = _mistakes(model, rows, evaluation) if settings["show_texts"] else []
    write_page(run.file("report.html"), f"{_NAMES[settings['model']]} on {corpus.name}", settings, **sections)


def log_results(
    board: Board,
    preprocessor: Preprocessor,
    member: Member,
    evaluations: Mapping[str, Evaluation],
    settings: ClassifierSettings,
) -> None:
    """Logs the final scores with the hyperparameters, the confusion matrices and the embeddings."""
    results: dict[str, float] = {}
    for split, evaluation in evaluations.items():
        results |= {f"{split}/{name}": float(value) for name, value in evaluation.answers.scores().items()}
        confusion = summarize_confusion(evaluation.answers, evaluation.classes)
        numbered = [f"{number} {name}" for number, name in enumerate(confusion.classes, 1)]
        board.picture(f"{split}/confusion", confusion_png(confusion), numbered)
    board.hyperparameters(exportable(settings), results)
    if settings.show_texts:
        board.embeddings("words", member.word_vectors[1:], preprocessor.vocabulary.words[1:])
    if preprocessor.topics:
        top_words = enumerate(preprocessor.topics["top_words"])
        names = [f"{topic}: {' '.join(words[:4]) if settings.show_texts else 'topic'}" for topic, words in top_words]
        board.embeddings("topics", member.network.encoder.topic_embeddings.numpy(), names)


def _predictions(rows: Rows, evaluation: Evaluation, *, show_texts: bool) -> bytes:
    """Returns a CSV file with a line for each row."""
    chosen, names = evaluation.answers.chosen, np.array(evaluation.classes, object)
    columns = {
        "id": rows.ids or row_numbers(len(rows)),
        **({"text": rows.texts} if show_texts else {}),
        "label": map("|".join, rows.labels or ()),
        "predicted": map("|".join, np.split(names[chosen.indices], chosen.indptr[1:-1])),
        "confidence": map("{:.6f}".format, evaluation.confidence),
        "abstain": evaluation.abstain,
        "correct": evaluation.answers.correct,
    }
    table = io.StringIO()
    csv.writer(table).writerows(map(plain_cell, line) for line in (columns, *zip(*columns.values(), strict=True)))
    return table.getvalue().encode(errors="backslashreplace")


def _uncovered(metrics: Mapping[str, Any]) -> Iterator[str]:
    for split in ("validation", "test"):
        if names := metrics.get(split, {}).get("classes_without_rows"):
            yield f"No {split} row covers {listed(names)}. Such a class counts as 0 in macro-F1."


def _learning_figures(fit: Fit) -> list[tuple[str, str, bytes]]:
    stopping = "Only the validation loss, which is free of noise, decides when to stop."
    captions = {
        "accuracy": "Training rows are scored with noise and dropout on.",
        "loss": stopping if "validation_loss" in fit.history[0] else "This network learned from all the training rows.",
    }
    return [
        (measure.capitalize(), caption, figures.learning_curve(fit.history, measure, fit.best_epoch))
        for measure, caption in captions.items()
    ]


def _cards(scores: Mapping[str, Any], split: str) -> list[tuple[str, str, str]]:
    low, high = scores["accuracy_interval"]
    precision = scores["precision_when_answering"]
    cards = [
        (f"{split.capitalize()} accuracy", f"{scores['accuracy']:.1%}", f"95% interval {low:.1%} to {high:.1%}"),
        ("Macro-F1", f"{scores['macro_f1']:.1%}", "every class counts alike"),
        (
            "Answered",
            f"{scores['coverage']:.1%}",
            "" if precision is None else f"and right in {precision:.1%} of those",
        ),
        ("Calibration error", f"{scores['calibration_error']:.3f}", "confidence against accuracy"),
    ]
    if "out_of_scope_auroc" in scores:
        note = f"abstains on {scores['out_of_scope_abstained']:.0%} of such texts"
        cards.append(("Out-of-scope AUROC", f"{scores['out_of_scope_auroc']:.3f}", note))
    return cards


def _comparison(evaluation: Evaluation, baseline: Answers) -> list[tuple[Any, ...]]:
    """Returns for each score (value, low, high) of the model, of the baseline and of their paired difference."""
    both = (evaluation.answers, baseline)
    values, differences, rows = [answers.scores() for answers in both], paired_differences(*both), []
    for name in ("accuracy", "macro_f1", *(["micro_f1"] if evaluation.multi_label else [])):
        intervals = [np.quantile(answers.resampled_scores[name], [0.025, 0.975]) for answers in both]
        if name == "accuracy":
            intervals = [np.array(wilson_interval(int(one.correct.sum()), len(one.correct))) for one in both]
        each = [(value[name], *interval) for value, interval in zip(values, intervals, strict=True)]
        rows.append((_NAMES[name], *each, differences[name]))
    return rows


def _by_class(evaluation: Evaluation) -> dict[str, Any]:
    answers, names = evaluation.answers, evaluation.classes
    rows: list[dict[str, Any]] = [{"name": name, **scores} for name, scores in evaluation.by_class().items()]
    confusion = summarize_confusion(answers, names)
    show_whole = confusion.hidden and len(names) <= _WHOLE_MATRIX_CLASSES
    return {
        "classes": sorted(rows, key=lambda row: (not row["rows"], row["f1"])),
        "confusion": confusion,
        "whole_confusion": summarize_confusion(answers, names, len(names)) if show_whole else None,
    }


def _confidence_figures(evaluation: Evaluation) -> list[tuple[str, str, bytes]]:
    pair = evaluation.confidence, evaluation.top_is_true
    return [
        (
            "Reliability",
            "Honest confidence lies on the line. Larger dots hold more rows.",
            figures.reliability_curve(*pair),
        ),
        (
            "Precision and coverage",
            "What abstaining on the least sure texts buys.",
            figures.coverage_curve(*pair, ~evaluation.abstain),
        ),
    ]


def _mistakes(model: ServedModel, rows: Rows, evaluation: Evaluation) -> list[dict[str, Any]]:
    wrong = np.flatnonzero(~evaluation.top_is_true)
    worst = wrong[np.argsort(-evaluation.confidence[wrong], kind="stable")[:_MISTAKES]]
    if not len(worst):
        return []
    chosen, ids = rows.take(worst), rows.ids or row_numbers(len(rows))
    explained, labels = model.run(chosen.texts, "explain"), [evaluation.classes[top] for top in evaluation.top[worst]]
    # After an out-of-fold mistake the export may have learned the row, and would explain another answer.
    weights = explained["weights"] * (explained["label"] == np.array(labels, object))[:, None]
    return [
        {
            "id": ids[worst[place]],
            "parts": _highlight(shorten(text), explained["tokens"][place], weights[place]),
            "truth": ", ".join((chosen.labels or ())[place]),
            "label": labels[place],
            "confidence": evaluation.confidence[worst[place]],
        }
        for place, text in enumerate(chosen.texts)
    ]


def _highlight(text: str, tokens: np.ndarray, weights: np.ndarray) -> list[tuple[str, float]]:
    """Cuts a text into parts, each with its token's weight as a share of the largest. No character is changed."""
    parts, end, largest = [], 0, max(np.abs(weights).max(), 1e-9)
    for token, weight in zip(filter(None, tokens), weights, strict=False):
        # A token that normalising has changed is not found, and stays plain.
        if match := re.compile(re.escape(token), re.IGNORECASE).search(text, end, end + len(token) + 40):
            parts += [(text[end : match.start()], 0.0), (match.group(), round(float(weight / largest), 1))]
            end = match.end()
    return [*parts, (text[end:], 0.0)]
