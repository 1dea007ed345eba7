"""What `evaluate` says of a classifier: its scores, how it compares with another, and how the texts have drifted."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.classifier.evaluation import answer, by_month, evaluate_outputs, out_of_scope_scores, take_outputs
from tfmodels.classifier.target import Target
from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.loading import load_corpus, load_labelled_file, with_trained_columns
from tfmodels.data.renaming import match_spellings
from tfmodels.data.source import FileOptions, Source
from tfmodels.data.splits import split
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts, read_profile
from tfmodels.exports.targets import by_target, metadata_by_target
from tfmodels.upkeep.comparison import compare, pair_targets, read_as_trained
from tfmodels.upkeep.drift import measure_drift

_log = logging.getLogger(__name__)


def evaluate(model: ServedModel, source: Source, against: ServedModel | None = None) -> dict[str, Any]:
    """Returns the findings on a named set's test rows, on a test file, or on a whole file, labelled or not."""
    corpus, carved = _read(model, source)
    if not len(numbers := corpus.numbers(Part.TEST, Part.UNLABELED)):
        raise TfmodelsError("There are no rows with text to score.")
    profile, learned, rows = read_profile(model), SeenTexts.read(model), corpus.rows.take(numbers)
    if not len(corpus.test) and (against or not profile):
        lack = "--against takes labelled rows" if against else "The model has no profile to measure drift from"
        raise TfmodelsError(f"{lack}, and these rows have no labels. See --label-column.")
    views, found = by_target(model), {}
    labelled = pair_targets(views, corpus.by_target)
    outputs = {name: answer(view, rows) for name, view in views.items()}
    for name, view in views.items():
        own = corpus.by_target[labelled[name]] if name in labelled else corpus.moved(numbers, Part.UNLABELED)
        found[name] = _assess(view, own, numbers, outputs[name], learned)
    if against:
        old_table = None if source.files.text_columns else read_as_trained(against.metadata, corpus, source)
        for name, old in pair_targets(labelled, theirs := by_target(against)).items():
            comparison = compare(
                views[name], theirs[old], corpus.by_target[labelled[name]], corpus.numbers(Part.TEST), old_table
            )
            found[name]["against"] = {"model": str(against.folder), **comparison.summary()}
    first = next(iter(views))
    results = found[first] | ({"targets": found} if len(found) > 1 else {})
    if profile and learned and not carved:  # a random part of a set has not drifted from the rest
        results["drift"] = measure_drift(model, profile, rows, outputs[first], ~learned.saw(rows.texts))
    return results


def _assess(
    model: ServedModel, corpus: Corpus, numbers: np.ndarray, outputs: Mapping[str, Any], learned: SeenTexts | None
) -> dict[str, Any]:
    """Returns one target's scores, given its outputs for the rows with these numbers."""
    places = np.flatnonzero(corpus.parts[numbers] == Part.TEST)
    if len(places):
        rows = match_spellings(corpus.test, model.metadata["labels"])
        found = _scores(model, rows, take_outputs(outputs, places), corpus.out_of_scope, learned)
    else:
        found = {"rows": len(numbers), "coverage": float(1 - outputs["abstain"].mean())}
        found["truncated"] = int(outputs["truncated"].sum())
        found["months"] = by_month(
            corpus.rows.take(numbers).dates, [*zip(outputs["label"])], coverage=~outputs["abstain"]
        )
    unused = np.setdiff1d(corpus.numbers(Part.UNUSED), numbers)
    for lacking, count in {"text": len(unused), "label": len(places) and len(numbers) - len(places)}.items():
        if count:
            _log.info("The scores leave out %s with no %s.", counted(count, "row"), lacking)
            found[f"rows_without_{lacking}"] = count
    return {name: value for name, value in found.items() if name != "months" or len(value) > 1}


def read_traffic(path: str, options: FileOptions, metadata: Mapping[str, Any]) -> Corpus:
    """Reads a file by a classifier's training columns. Its labelled rows are test rows, and the others unlabelled."""
    named, options = "label" in options.flagged(), with_trained_columns(options, metadata)
    try:
        corpus = load_labelled_file(path, options, "optional" if path == "-" else "required").corpus
    except TfmodelsError as error:
        if named or path == "-":
            raise
        corpus = load_labelled_file(
            path, options, "ignored"
        ).corpus  # which raises again, unless labels were the trouble
        _log.info("%s Going on without labels.", error)
    found, known = (
        corpus.rows.classes,
        [name for own in metadata_by_target(metadata).values() for name in own["labels"]],
    )
    if foreign := not named and set(map(normalize, known)).isdisjoint(map(normalize, found)) and found:
        _log.info("The model has none of %s, so they are not read as labels; see --label-column.", listed(found, 5))
    return corpus.moved(corpus.numbers(Part.TRAIN), Part.UNLABELED if foreign else Part.TEST)


def _read(model: ServedModel, source: Source) -> tuple[Corpus, bool]:
    """Returns a corpus with the rows to score as its test part, and whether those were split from a named set."""
    if source.data is not None and not (source.test or source.validation):
        return read_traffic(source.data, source.files, model.metadata), False
    corpus = load_corpus(dataclasses.replace(source, files=with_trained_columns(source.files, model.metadata)))
    if carved := source.data is None and not len(corpus.test):  # the same rows that `train` keeps for testing
        corpus = split(corpus, validation_fraction=0, test_fraction=model.metadata["settings"]["test_fraction"])
    corpus = corpus if len(corpus.test) else corpus.moved(corpus.numbers(Part.TRAIN), Part.TEST)
    return corpus.moved(corpus.parts != Part.TEST, Part.TRAIN), carved


def _scores(
    model: ServedModel, rows: Rows, outputs: Mapping[str, Any], out_of_scope: Sequence[str], learned: SeenTexts | None
) -> dict[str, Any]:
    target = Target.of_export(model.metadata)
    evaluation = evaluate_outputs(outputs, rows, target)
    found: dict[str, Any] = evaluation.scores() | out_of_scope_scores(model, evaluation, out_of_scope)
    if unseen := evaluation.classes[len(target.classes) :]:
        warn(f"Labels that the model does not have, which count as wrong: {listed(unseen)}.")
    if uncovered := found.get("classes_without_rows"):
        _log.info("No row has %s, so macro-F1 is over the other classes.", listed(uncovered, 5))
    if learned is None:
        warn("This export does not record which rows it trained on. Any among these flatter its scores.")
    elif (trained := learned.trained_on(rows.texts)).any():
        found["rows_trained_on"] = int(trained.sum())
        advice = "Score it on other rows."
        if not trained.all():
            found["accuracy_on_new_rows"] = float(evaluation.answers.correct[~trained].mean())
            advice = f"On the other {(~trained).sum():,} its accuracy is {found['accuracy_on_new_rows']:.1%}."
        warn(f"The model trained on {trained.sum():,} of these {len(rows):,} rows, which flatters its scores. {advice}")
    months = by_month(rows.dates, rows.labels, accuracy=evaluation.answers.correct, coverage=~evaluation.abstain)
    return {**found, "months": months, "classes": evaluation.by_class()}
