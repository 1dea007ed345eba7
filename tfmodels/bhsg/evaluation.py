"""Scoring an exported BHSG model: by classifiers on its embeddings, and by its search results."""

import dataclasses
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from tfmodels.data import splits
from tfmodels.data.copies import WORD
from tfmodels.data.corpus import Corpus, Part, Queries, Rows
from tfmodels.data.loading import load_corpus, with_trained_columns
from tfmodels.data.source import Source
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts, new_to_all
from tfmodels.retrieval.judgements import query_scores, split_queries
from tfmodels.settings import Settings

_MOST_CLASSIFIED_ROWS = 50_000
_MOST_HALVED_TEXTS = 2000
# With values of C for unit vectors. The first is used where there are no validation rows, and wins a tie.
_SVM = LinearSVC(dual=True, tol=0.01, random_state=0), (1.0, 0.3, 3.0)
_LOGISTIC = LogisticRegression(max_iter=200), (10.0, 3.0, 100.0)

_log = logging.getLogger(__name__)


def evaluate(model: ServedModel, source: Source) -> dict[str, Any]:
    """Returns the scores that training reports as "test", for a named set or the user's files."""
    source = dataclasses.replace(source, files=with_trained_columns(source.files, model.metadata))
    corpus, stored = load_corpus(source, labels="optional"), model.metadata["settings"]
    corpus = hold_out(corpus, stored["validation_fraction"], stored["test_fraction"] or Settings.test_fraction)
    if not (scores := measure(model, corpus)):
        raise TfmodelsError(
            f"{corpus.name} cannot score an embedding. That takes relevance judgements, or enough rows with one "
            "label each, of two or more classes; name their column with --label-column."
        )
    return scores


def hold_out(corpus: Corpus, validation_fraction: float, test_fraction: float) -> Corpus:
    """Splits a corpus as it was loaded. Rows are held out only if their labels can score an embedding."""
    if not _has_classes(corpus):
        return splits.split(corpus, validation_fraction=0, test_fraction=0) if len(corpus.test) else corpus
    corpus = corpus.moved((corpus.parts == Part.TRAIN) & ~_is_labelled(corpus.rows), Part.UNLABELED)
    return splits.split(corpus, validation_fraction=validation_fraction, test_fraction=test_fraction)


def measure(model: ServedModel, corpus: Corpus) -> dict[str, Any]:
    """Returns whichever scores a corpus that has been through `hold_out` allows."""
    scores: dict[str, Any] = {}
    if labelled := _labelled(corpus):
        _log.info("Fitting a linear SVM and logistic regression to the embeddings.")
        if unseen := sorted(set(labelled.test.classes) - {*labelled.train.classes, *labelled.validation.classes}):
            warn(f"Test rows with a label that no training row has are counted as wrong: {listed(unseen)}.")
        scores |= classifier_scores(_embed(model, labelled.rows.texts), labelled)
    if (queries := split_queries(corpus.queries)[1]).texts:
        hybrid, alone = (_search(model, queries, signature) for signature in ("search_hybrid", "search_vectors"))
        each = {**alone, "hybrid_map": hybrid["map"], "hybrid_ndcg_at_10": hybrid["ndcg_at_10"]}
        scores |= {name: float(values.mean()) for name, values in each.items()} | {"queries": len(queries.texts)}
    return scores


def row_scores(corpus: Corpus, models: Sequence[ServedModel]) -> tuple[str, Rows, list[np.ndarray]]:
    """Compares models on a corpus as it was loaded, if possible on rows that none of them learned from.

    Returns the name of the best measure that the corpus allows, its rows, and each model's score for each row.
    """
    if (queries := split_queries(corpus.queries)[1]).texts:
        precisions = [_search(model, queries, "search_hybrid")["map"] for model in models]
        return "mean average precision", Rows(queries.texts), precisions
    stored = models[0].metadata["settings"]
    corpus = hold_out(corpus, stored["validation_fraction"], stored["test_fraction"])
    is_new = new_to_all(corpus.rows, [SeenTexts.read(model) for model in models])
    corpus = corpus.moved((corpus.parts == Part.TEST) & ~is_new, Part.UNUSED)
    if labelled := _labelled(corpus):
        answers = (_classify(*_SVM, _embed(model, labelled.rows.texts), labelled) for model in models)
        return "accuracy", labelled.test, [(each == _classes(labelled.test)).astype(float) for each in answers]
    rows = corpus.test or corpus.train
    if not corpus.test:
        _log.info("With no new test rows, only texts that were learned from can score the embedding.")
    several_words = {text: row for row, text in enumerate(rows.texts) if len(WORD.findall(text)) > 1}
    if len(several_words) < 2:
        raise TfmodelsError("Scoring takes labels, relevance judgements, or two texts of at least two words each.")
    rows = _sample(rows, np.array([*several_words.values()]), _MOST_HALVED_TEXTS)
    return "half-matching", rows, [_match_halves(model, rows.texts) for model in models]


def classifier_scores(features: Any, corpus: Corpus) -> dict[str, Any]:
    """Returns the test scores of a linear SVM and logistic regression on dense or sparse `[rows, width]` features."""
    truth, by_svm = _classes(corpus.test), _classify(*_SVM, features, corpus)
    by_logistic = _classify(*_LOGISTIC, features, corpus)
    return {
        "accuracy": float(np.mean(by_svm == truth)),
        "macro_f1": float(f1_score(truth, by_svm, labels=np.unique(truth), average="macro")),
        "logistic_accuracy": float(np.mean(by_logistic == truth)),
        "rows": len(truth),
    }


def _classify(estimator: Any, costs: Sequence[float], features: Any, corpus: Corpus) -> np.ndarray:
    """Chooses C on the validation rows, fits to those and the training rows, and returns the test rows' classes."""

    def examples(*parts: Part) -> tuple[Any, np.ndarray]:
        return features[corpus.numbers(*parts)], _classes(corpus.select(*parts))

    def fit(cost: float, *parts: Part) -> Any:
        return clone(estimator).set_params(C=cost).fit(*examples(*parts))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        validation = examples(Part.VALIDATION)
        best = max(costs, key=lambda cost: fit(cost, Part.TRAIN).score(*validation)) if corpus.validation else costs[0]
        return fit(best, Part.TRAIN, Part.VALIDATION).predict(examples(Part.TEST)[0])


def _match_halves(model: ServedModel, texts: Sequence[str]) -> np.ndarray:
    """Returns how each text's first half ranks its own second half: 1 above all others, and on average 0 by chance."""
    starts = ([word.start() for word in WORD.finditer(text)] for text in texts)
    middles = [(text, each[len(each) // 2]) for text, each in zip(texts, starts, strict=True)]
    cosines = _embed(model, [text[:at] for text, at in middles]) @ _embed(model, [text[at:] for text, at in middles]).T
    return np.sign(np.diag(cosines)[:, None] - cosines).sum(axis=1) / (len(texts) - 1)


def _labelled(corpus: Corpus) -> Corpus | None:
    """Returns the rows that classifiers are fitted to and scored on, or None if there are too few."""
    if not (corpus.test.classes and _has_classes(corpus)):
        return None
    parts = (corpus.train, corpus.validation, corpus.test)
    return Corpus.of("", *(_sample(rows, np.flatnonzero(_is_labelled(rows)), _MOST_CLASSIFIED_ROWS) for rows in parts))


def _has_classes(corpus: Corpus) -> bool:
    # A column in which most values stand alone holds names or titles, and a classifier for each would never finish.
    return not corpus.multi_label and 2 <= len(corpus.train.classes) <= max(_is_labelled(corpus.train).sum() / 2, 2)


def _sample(rows: Rows, numbers: np.ndarray, most: int) -> Rows:
    if len(numbers) > most:
        _log.info("Scoring with %s of %s rows.", f"{most:,}", f"{len(numbers):,}")
    return rows.take(sorted(splits.shuffled(rows, numbers, 0)[:most]))


def _is_labelled(rows: Rows) -> np.ndarray:
    return np.array(list(map(bool, rows.labels)), bool)


def _classes(rows: Rows) -> np.ndarray:
    return np.array([names[0] for names in rows.labels])


def _embed(model: ServedModel, texts: Sequence[str]) -> np.ndarray:
    return model.run(texts, outputs=["embedding"])["embedding"]


def _search(model: ServedModel, queries: Queries, signature: str) -> Mapping[str, np.ndarray]:
    return query_scores(model.run(queries.texts, signature, outputs=["ids"])["ids"], queries)
