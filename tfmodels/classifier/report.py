"""The contents of report.html for a classifier or a topic model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.classifier.evaluation import Evaluation, class_flags
from tfmodels.classifier.loop import Fit
from tfmodels.classifier.preprocessing import Preprocessor, shuffled
from tfmodels.data.audit import audit
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.reports import figures
from tfmodels.reports.baseline import MAX_ROWS, baseline_choices
from tfmodels.reports.confusion import summarize_confusion
from tfmodels.reports.metrics import Answers, wilson_interval
from tfmodels.reports.page import write_page
from tfmodels.serving.loading import ServedModel
from tfmodels.settings import TopicSettings, exportable
from tfmodels.training.run_folder import RunFolder

_NAMES = {
    "topcnn": "TopCNN",
    "toplstm": "TopLSTM",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
}
_MISTAKES = 20
_TEXT_CHARACTERS = 400
_WHOLE_MATRIX_CLASSES = 200
_EXAMPLE_CANDIDATES = 5000


def write_report(
    run: RunFolder,
    model: ServedModel,
    corpus: Corpus,
    scored: Mapping[str, Rows],
    evaluations: Mapping[str, Evaluation],
    preprocessor: Preprocessor,
    fits: Sequence[Fit],
    metrics: Mapping[str, Any],
) -> dict[str, Any]:
    """Writes a classifier's report, on the test rows or else the validation rows. Returns the baseline's scores."""
    settings, fit, extra = model.metadata["settings"], fits[-1], {}
    sections: dict[str, Any] = {
        "summary": f"{len(preprocessor.labels):,} classes; {len(corpus.train):,} training, {len(corpus.validation):,} "
        f"validation and {len(corpus.test):,} test rows. Word vectors: {model.metadata['vectors']}.",
        "findings": audit(corpus),
        "topics": _topics(corpus, preprocessor),
        "figures": [
            ("Accuracy", "Training rows are scored with noise and dropout on.", _curve(fit, "accuracy")),
            ("Loss", "Only the validation loss, which is free of noise, decides when to stop.", _curve(fit, "loss")),
        ],
    }
    if evaluations:
        split = "test" if "test" in evaluations else "validation"
        evaluation, rows = evaluations[split], scored[split]
        name, baseline = _baseline(corpus, rows, evaluation)
        extra = {"baseline": {"name": name, "split": split, **{k: float(v) for k, v in baseline.scores().items()}}}
        sections |= {"split": split, "baseline": name, "comparison": _comparison(evaluation, baseline)}
        sections |= {"cards": _cards(metrics[split], split), **_by_class(evaluation)}
        sections["figures"] += _confidence_figures(evaluation)
        sections["mistakes"] = _mistakes(model, rows, evaluation) if settings["show_texts"] else []
    write_page(run.file("report.html"), f"{_NAMES[settings['model']]} on {corpus.name}", settings, **sections)
    return extra


def write_topic_report(
    run: RunFolder, corpus: Corpus, preprocessor: Preprocessor, settings: TopicSettings, metrics: Mapping[str, Any]
) -> None:
    """Writes a topic model's report."""
    curve = figures.convergence_curve(preprocessor.topics["log_likelihood"])
    write_page(
        *(run.file("report.html"), f"Topics of {corpus.name}", exportable(settings)),
        metrics=metrics,
        figures=[("Convergence", "If it is still rising at the end, raise topic_sweeps.", curve)],
        topics=_topics(corpus, preprocessor),
    )


def _curve(fit: Fit, measure: str) -> bytes:
    return figures.learning_curve(fit.history, measure, fit.best_epoch)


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


def _baseline(corpus: Corpus, rows: Rows, evaluation: Evaluation) -> tuple[str, Answers]:
    train = corpus.train.take(shuffled(corpus.train, 0)[:MAX_ROWS])
    truth = class_flags(train.labels or (), evaluation.classes)
    name, chosen = baseline_choices(train.texts, truth, rows.texts, multi_label=corpus.multi_label)
    suffix = f", on {MAX_ROWS:,} of the training rows" if len(train) < len(corpus.train) else ""
    return name + suffix, Answers(evaluation.answers.truth, chosen)


def _comparison(evaluation: Evaluation, baseline: Answers) -> list[tuple[Any, ...]]:
    """Returns for each score (value, low, high) of the model, of the baseline and of their paired difference."""
    both = (evaluation.answers, baseline)
    values, samples = [answers.scores() for answers in both], [answers.resampled_scores() for answers in both]
    rows = []
    for name in ("accuracy", "macro_f1", *(["micro_f1"] if evaluation.multi_label else [])):
        intervals = [np.quantile(sample[name], [0.025, 0.975]) for sample in samples]
        if name == "accuracy":
            intervals = [np.array(wilson_interval(int(one.correct.sum()), len(one.correct))) for one in both]
        gap = (values[0][name] - values[1][name], *np.quantile(samples[0][name] - samples[1][name], [0.025, 0.975]))
        rows.append((_NAMES[name], (values[0][name], *intervals[0]), (values[1][name], *intervals[1]), gap))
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
    chosen = rows.take(worst)
    explained = model.run(chosen.texts, "explain")
    return [
        {
            "parts": _highlight(_shorten(text), explained["tokens"][place], explained["weights"][place]),
            "truth": ", ".join((chosen.labels or ())[place]),
            "label": explained["label"][place],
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


def _topics(corpus: Corpus, preprocessor: Preprocessor) -> list[dict[str, Any]]:
    if (model := preprocessor.topic_model) is None:
        return []
    texts = list(dict.fromkeys(corpus.train.texts[:: len(corpus.train) // _EXAMPLE_CANDIDATES + 1]))
    documents = preprocessor.vocabulary.encode(texts, preprocessor.max_tokens)
    # A text of one or two words is often purely one topic, and shows little of it.
    typical = model.transform(documents) * np.minimum(documents.keep_words(model.known).lengths / 6, 1)[:, None]
    return [
        {
            "number": topic,
            "share": model.theta[topic],
            "coherence": preprocessor.topics["coherence"][topic],
            "words": preprocessor.topics["top_words"][topic],
            "examples": [_shorten(texts[row]) for row in np.argsort(-typical[:, topic], kind="stable")[:2]],
        }
        for topic in np.argsort(-model.theta, kind="stable")
    ]


def _shorten(text: str) -> str:
    return text if len(text) <= _TEXT_CHARACTERS else text[:_TEXT_CHARACTERS] + "…"
