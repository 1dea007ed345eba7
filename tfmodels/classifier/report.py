"""A classifier in report.html, in its predictions files and in TensorBoard."""

import csv
import io
import itertools
import os
import re
import urllib.parse
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmodels.classifier.evaluation import Evaluation, by_month
from tfmodels.classifier.fitting import Fitted
from tfmodels.classifier.trainer import TrainedNetwork
from tfmodels.data.audit import audit
from tfmodels.data.corpus import Corpus, Part
from tfmodels.data.wording import DISCOVERED, listed, shortened
from tfmodels.exports.loading import ServedModel, inputs_of
from tfmodels.reports import figures
from tfmodels.reports.cells import plain_cell
from tfmodels.reports.figures import summarize_confusion
from tfmodels.reports.page import write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.scoring.metrics import Answers, paired_differences, wilson_interval
from tfmodels.settings import ClassifierSettings, exportable
from tfmodels.system.sequences import batches
from tfmodels.system.storage import write_bytes
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.topics.dataset import Prepared
from tfmodels.topics.report import describe_topics
from tfmodels.training.run_folder import RunFolder

_NAMES = {
    "topcnn": "TopCNN",
    "toplstm": "TopLSTM",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
}
_MISTAKES, _CELLS_AT_ONCE = 20, 20_000
_WHOLE_MATRIX_CLASSES = 200
_CLASSES_IN_A_MIX = 8


class Results(NamedTuple):
    """How one target did.

    Attributes:
        name: What a signature calls it.
        model: Its view of the export.
        corpus: Its view of the corpus.
        evaluations: Its answers to the "validation" and the "test" rows.
        baseline: The baseline's to the last of those.
        metrics: Its part of metrics.json.
    """

    name: str
    model: ServedModel
    corpus: Corpus
    evaluations: dict[str, Evaluation]
    baseline: Answers | None
    metrics: dict[str, Any]


def write_reports(
    run: RunFolder, prepared: Prepared, results: Sequence[Results], fits: Sequence[TrainedNetwork]
) -> None:
    """Writes each split's predictions and report.html. Those of each target after the first go in targets/NAME."""
    folders = ["", *(f"targets/{each.name}/" for each in results[1:])]
    shared = {"topics": describe_topics(prepared)}
    for folder, own in zip(folders, results, strict=True):
        settings, corpus = own.model.metadata["settings"], own.corpus
        for split, evaluation in own.evaluations.items():
            table = _predictions(evaluation, show_texts=settings["show_texts"])
            write_bytes(run.file(f"{folder}{split}_predictions.csv"), table)
        links = [
            (
                each.corpus.columns["label"][0],
                each is not own and urllib.parse.quote(os.path.relpath(f"{path}report.html", folder or ".")),
            )
            for path, each in zip(folders, results, strict=True)
            if results[1:]
        ]
        title = f"{_NAMES[settings['model']]} on {corpus.name}"
        write_page(run.file(f"{folder}report.html"), title, settings, targets=links, **shared, **_sections(own, fits))


def _sections(results: Results, fits: Sequence[TrainedNetwork]) -> dict[str, Any]:
    """Returns the page's variables, which are about the test rows or else the validation rows."""
    _, model, corpus, evaluations, baseline, metrics = results
    held_out = f", {len(corpus.validation):,} validation" if len(corpus.validation) else ""
    out_of_fold = " Validation scores are out of fold." if metrics.get("validation", {}).get("out_of_fold") else ""
    if corpus.learned_later:
        out_of_fold = " The rows are split by date."
    if Part.TEST in corpus.learned_later:
        out_of_fold += (
            " The scores are a backtest on the latest rows, and the exported model has since learned from all."
        )
    sections: dict[str, Any] = {
        "summary": f"{len(model.metadata['labels']):,} classes; {len(corpus.train):,} training{held_out} and "
        f"{len(corpus.test):,} test rows.{out_of_fold} Word vectors: {model.metadata['vectors']}. The threshold for "
        f"abstaining is a confidence of {model.metadata['calibration']['abstain_below']:.3f}.",
        "findings": [*[DISCOVERED] * ("discovered" in corpus.columns), *audit(corpus), *_uncovered(metrics)],
        "features": metrics.get("features"),
        "helpful_columns": metrics.get("helpful_columns"),
        **_months(corpus, evaluations),
        "figures": _learning_figures(fits[-1]) if fits and fits[-1].history else [],
    }
    if baseline is not None:
        split = "test" if "test" in evaluations else "validation"
        evaluation = evaluations[split]
        name = metrics["baseline"]["name"]
        sections["summary"] += (
            f" The commonest class has {metrics['baseline']['commonest_class']:.1%} of the {split} rows."
        )
        sections |= {"split": split, "baseline": name, "comparison": _comparison(evaluation, baseline)}
        sections |= {"cards": _cards(metrics[split], split), **_by_class(evaluation)}
        sections["figures"] += _confidence_figures(evaluation)
        sections["mistakes"] = _mistakes(model, evaluation) if model.metadata["settings"]["show_texts"] else []
    return sections


def _months(corpus: Corpus, evaluations: Mapping[str, Evaluation]) -> dict[str, Any]:
    """Returns the months, latest first, each with its mix of classes and the scores of its held-out rows."""
    rows, scores = corpus.select(Part.TRAIN, Part.VALIDATION, Part.TEST), {}
    if len(months := by_month(rows.dates, rows.labels)) < 2:
        return {}
    if each := list(evaluations.values()):
        dates = np.concatenate([own.rows.dates for own in each]).tolist()
        right, abstain = (
            np.concatenate([own.answers.correct for own in each]),
            np.concatenate([own.abstain for own in each]),
        )
        scores = by_month(dates, [()] * len(dates), accuracy=right, coverage=~abstain)
    largest = [
        name for name, _ in Counter(name for names in rows.labels for name in names).most_common(_CLASSES_IN_A_MIX)
    ]
    table = [{"name": name, **month, "scores": scores.get(name)} for name, month in reversed(months.items())]
    return {"months": table, "largest_classes": largest}


def log_results(board: Board, fitted: Fitted, results: Sequence[Results], settings: ClassifierSettings) -> None:
    """Logs the final scores with the hyperparameters, the confusion matrices and the embeddings."""
    scores: dict[str, float] = {}
    for each in results:
        for split, evaluation in each.evaluations.items():
            tag = split if each is results[0] else f"{split}/{each.name}"
            scores |= {f"{tag}/{name}": float(value) for name, value in evaluation.answers.scores().items()}
            board.lines(f"{tag}/confusion", summarize_confusion(evaluation.answers, evaluation.classes).lines())
    board.hyperparameters(exportable(settings), scores)
    preprocessor, member = fitted.preprocessor, fitted.ensemble.members[-1].member
    if settings.show_texts and fitted.shared.any():
        board.embeddings(
            "words", member.word_vectors[fitted.shared], preprocessor.keeping(fitted.shared).vocabulary.words
        )
    if preprocessor.topics:
        top_words = enumerate(preprocessor.topics["top_words"])
        names = [f"{topic}: {' '.join(words[:4]) if settings.show_texts else 'topic'}" for topic, words in top_words]
        board.embeddings("topics", member.network.encoder.topic_embeddings.numpy(), names)


def _predictions(evaluation: Evaluation, *, show_texts: bool) -> Iterator[bytes]:
    """Yields the parts of a CSV file with a line for each row."""
    rows, chosen, names = evaluation.rows, evaluation.answers.chosen, np.array(evaluation.classes, object)
    columns = {
        "id": rows.ids,
        **({"text": rows.texts} if show_texts else {}),
        "label": map("|".join, rows.labels),
        "predicted": map("|".join, np.split(names[chosen.indices], chosen.indptr[1:-1])),
        "confidence": map("{:.6f}".format, evaluation.confidence),
        "abstain": evaluation.abstain,
        "correct": evaluation.answers.correct,
    }
    for lines in batches(itertools.chain([columns], zip(*columns.values(), strict=True)), _CELLS_AT_ONCE):
        csv.writer(table := io.StringIO()).writerows(map(plain_cell, line) for line in lines)
        yield table.getvalue().encode(errors="backslashreplace")


def _uncovered(metrics: Mapping[str, Any]) -> Iterator[str]:
    split = "test" if "test" in metrics else "validation"
    if names := metrics.get(split, {}).get("classes_without_rows"):
        yield f"No {split} row has {listed(names)}. Macro-F1 is over the other classes."


def _learning_figures(fit: TrainedNetwork) -> list[tuple[str, str, bytes]]:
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
    heading = "Backtest" if split == "test" and scores.get("backtest") else split.capitalize()
    cards = [
        (f"{heading} accuracy", f"{scores['accuracy']:.1%}", f"95% interval {low:.1%} to {high:.1%}"),
        ("Macro-F1", f"{scores['macro_f1']:.1%}", "small classes count as much"),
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
    for name in evaluation.target.score_names:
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


def _mistakes(model: ServedModel, evaluation: Evaluation) -> list[dict[str, Any]]:
    wrong = np.flatnonzero(~evaluation.top_is_true & (evaluation.top >= 0))
    worst = wrong[np.argsort(-evaluation.confidence[wrong], kind="stable")[:_MISTAKES]]
    if not len(worst):
        return []
    chosen = evaluation.rows.take(worst)
    explained = ServedModel.run(model, inputs_of(model, chosen), "explain")  # which is for the first target
    labels = [evaluation.classes[top] for top in evaluation.top[worst]]
    # After an out-of-fold mistake the export may have learned the row, and would explain another answer.
    weights = explained["weights"] * (explained["label"] == np.array(labels, object))[:, None]
    return [
        {
            "id": chosen.ids[place],
            "parts": _highlight(shortened(text), explained["tokens"][place], weights[place]),
            "truth": ", ".join(chosen.labels[place]),
            "label": labels[place],
            "confidence": evaluation.confidence[worst[place]],
        }
        for place, text in enumerate(Tokenizer.from_config(model.metadata["tokenizer"]).clean(chosen.texts))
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
