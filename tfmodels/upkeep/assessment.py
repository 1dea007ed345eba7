"""What `evaluate` says of a classifier: its scores, how it compares with another, and how the texts have drifted."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfmodels.classifier.evaluation import answer, evaluate_outputs, out_of_scope_scores
from tfmodels.data.corpus import Rows
from tfmodels.data.labels import match_spellings
from tfmodels.data.loading import load_corpus, remembering
from tfmodels.data.source import Source
from tfmodels.data.splits import split
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.upkeep.comparison import compare
from tfmodels.upkeep.learned import Learned
from tfmodels.upkeep.profile import measure_drift, read_profile
from tfmodels.upkeep.reading import read_rows

_log = logging.getLogger(__name__)


def assess(model: ServedModel, source: Source, against: ServedModel | None = None) -> dict[str, Any]:
    """Returns the findings on a named set's test rows, on a test file, or on a whole file, labelled or not."""
    given, out_of_scope, carved = _read(model, source)
    rows = match_spellings(given.take(row for row, text in enumerate(given.texts) if text), model.metadata["labels"])
    if not len(rows):
        raise TfmodelsError("There are no rows with text to score.")
    # A multi-label row may have no label at all, but a plain one without its label is not yet labelled.
    labelled = np.flatnonzero([bool(names) or model.metadata["multi_label"] for names in rows.labels or ()])
    profile, learned = read_profile(model), Learned.read(model)
    if not len(labelled) and against:
        raise TfmodelsError("--against takes labelled rows, and these have no labels. See --label-column.")
    if not len(labelled) and profile is None:
        raise TfmodelsError(
            "These rows have no labels to score, and the model was exported by an older tfmodels, without the profile "
            "that drift is measured from. Name the labels with --label-column, or train once more."
        )
    outputs = answer(model, rows.texts)
    if len(labelled):
        own = {name: values[labelled] for name, values in outputs.items()}
        found = _scores(model, rows.take(labelled), own, out_of_scope, learned)
    else:
        found = {"rows": len(rows), "coverage": float(1 - outputs["abstain"].mean())}
        found["truncated"] = int(outputs["truncated"].sum())
    left_out = {"text": len(given) - len(rows), "label": len(rows) - len(labelled) if len(labelled) else 0}
    for lacking, count in left_out.items():
        if count:
            _log.info("The scores leave out %s with no %s.", counted(count, "row"), lacking)
            found[f"rows_without_{lacking}"] = count
    if against:
        found["against"] = compare(model, against, rows.take(labelled))
    if profile and learned and not carved:  # a random part of a set has not drifted from the rest
        found["drift"] = measure_drift(model, profile, rows.texts, outputs, ~learned.saw(rows.texts))
    return found


def _read(model: ServedModel, source: Source) -> tuple[Rows, Sequence[str], bool]:
    """Returns the rows, any out-of-scope texts, and whether the rows had to be split from a named set."""
    if source.data is not None and not (source.test or source.validation):
        return read_rows(source.data, source.files, model.metadata), (), False
    corpus = load_corpus(dataclasses.replace(source, files=remembering(source.files, model.metadata)))
    if carved := source.data is None and not len(corpus.test):  # the same rows that `train` keeps for testing
        corpus = split(corpus, validation_fraction=0, test_fraction=model.metadata["settings"]["test_fraction"])
    return corpus.test if len(corpus.test) else corpus.train, corpus.out_of_scope, carved


def _scores(
    model: ServedModel, rows: Rows, outputs: Mapping[str, Any], out_of_scope: Sequence[str], learned: Learned | None
) -> dict[str, Any]:
    labels = model.metadata["labels"]
    evaluation = evaluate_outputs(outputs, rows, labels, model.metadata["multi_label"])
    found: dict[str, Any] = evaluation.scores() | out_of_scope_scores(model, evaluation, out_of_scope)
    if unseen := evaluation.classes[len(labels) :]:
        warn(f"Labels that the model does not have, which count as wrong: {listed(unseen)}.")
    if uncovered := found.get("classes_without_rows"):
        _log.info("No row has %s. Such a class counts as 0 in macro-F1.", listed(uncovered, 5))
    if learned is None:
        warn("This export is too old to tell which rows it trained on. Any among these flatter its scores.")
    elif (trained := learned.trained_on(rows.texts)).any():
        found["rows_trained_on"] = int(trained.sum())
        advice = "Score it on other rows."
        if not trained.all():
            found["accuracy_on_new_rows"] = float(evaluation.answers.correct[~trained].mean())
            advice = f"On the other {(~trained).sum():,} its accuracy is {found['accuracy_on_new_rows']:.1%}."
        warn(f"The model trained on {trained.sum():,} of these {len(rows):,} rows, which flatters its scores. {advice}")
    return {**found, "classes": evaluation.by_class()}
