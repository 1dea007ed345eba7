"""Scoring the candidate and the blessed BHSG model, by the best measure that the corpus allows."""

import functools
import logging
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from tfmodels.bhsg.evaluation import hold_out
from tfmodels.bhsg.retrieval import ranking_scores, rankings, split_queries
from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.data.splits import bucket
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel
from tfmodels.orchestration import gate
from tfmodels.orchestration.artifacts import local_copy, saved_model
from tfmodels.orchestration.examples import read_corpus, token_counts
from tfmodels.orchestration.held_out import unlearned
from tfmodels.text.tokenizer import split_in_chunks

_MOST_PROBE_ROWS = 50_000
_MOST_HALVED_TEXTS = 2000
_MOST_TOKENS = 1024

_log = logging.getLogger(__name__)


@component
def EmbeddingScorer(  # noqa: N802
    examples: InputArtifact[Examples],
    candidate: InputArtifact[Model],
    scores: OutputArtifact[Examples],
    blessed: InputArtifact[Model] = None,
    validation_fraction: Parameter[float] = 0.1,
    test_fraction: Parameter[float] = 0.1,
) -> None:
    """Scores each model by relevance judgements; else by labels; else by matching the halves of texts.

    Args:
        examples: ExampleGen's output.
        candidate: The Trainer's output.
        scores: The rows for the Evaluator, as the split "gate".
        blessed: The model to compare with, if there is one.
        validation_fraction: The candidate's setting.
        test_fraction: The candidate's setting.
    """
    corpus = hold_out(read_corpus(examples.uri), validation_fraction=validation_fraction, test_fraction=test_fraction)
    measure, rows, score = choose_measure(corpus, candidate.uri, None if blessed is None else blessed.uri)
    columns = {}
    for name, model in {"candidate": candidate, "blessed": blessed}.items():
        if model is not None:
            with local_copy(saved_model(model)) as folder:
                columns[name] = score(ServedModel(folder))
    with tf.io.TFRecordWriter(gate.begin_scores(scores, measure) + ".gz", "GZIP") as writer:
        for place, tokens in enumerate(token_counts(rows.texts)):
            own = {name: column[place] for name, column in columns.items()}
            writer.write(gate.scored_example(rows.labels[place] if rows.labels else (), tokens, own))


def choose_measure(
    corpus: Corpus, candidate: str, blessed: str | None
) -> tuple[str, Rows, Callable[[ServedModel], np.ndarray]]:
    """Returns the measure's name, the rows that it is taken on, and a function that gives a model's score for each."""
    if corpus.queries and (queries := split_queries(corpus.queries)[1]).texts:
        return "mean average precision", Rows(queries.texts), functools.partial(_average_precisions, queries)
    if len(corpus.test):
        test = corpus.test.take(np.flatnonzero(unlearned(corpus.test, candidate, blessed)))
        known, asked = _labelled(corpus.train), _labelled(test)
        if not corpus.multi_label and len(asked) and len(set(known.labels or ())) > 1:
            return "accuracy", asked, functools.partial(_classified, _sample(known, _MOST_PROBE_ROWS), asked)
    else:
        _log.info("With no labels and no --test file, the gate has only texts that the model learned from.")
        test = corpus.train
    texts, first, second = _halve(_sample(test, _MOST_HALVED_TEXTS).texts)
    return "half-matching", Rows(texts), functools.partial(_matched, first, second)


def _average_precisions(queries: Queries, model: ServedModel) -> np.ndarray:
    pairs = zip(rankings(model, queries, "search"), queries.relevant, strict=True)
    return np.array([ranking_scores([ranking], [relevant])["map"] for ranking, relevant in pairs])


def _classified(known: Rows, asked: Rows, model: ServedModel) -> np.ndarray:
    """Returns whether a linear SVM, fitted to the embeddings of the known rows, gets each asked row right."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm = LinearSVC(dual=True, tol=0.01, random_state=0).fit(_embed(model, known.texts), _classes(known))
    return (svm.predict(_embed(model, asked.texts)) == _classes(asked)).astype(float)


def _matched(first: Sequence[str], second: Sequence[str], model: ServedModel) -> np.ndarray:
    """Returns how each first half ranks its own second half: 1 above all the others, and 0 on average by chance."""
    similarity = _embed(model, first) @ _embed(model, second).T
    return np.sign(np.diag(similarity)[:, None] - similarity).sum(axis=1) / (len(first) - 1)


def _halve(texts: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """Returns the distinct texts that have at least two tokens, their first halves and their second halves."""
    distinct = list(dict.fromkeys(texts))
    tokens = [words for chunk, _ in split_in_chunks(distinct, _MOST_TOKENS) for words in chunk.to_list()]
    kept = {text: words for text, words in zip(distinct, tokens, strict=True) if len(words) > 1}
    if len(kept) < 2:
        raise TfmodelsError("The gate needs labels, relevance judgements, or two texts of at least two words each.")
    first = [b" ".join(words[: len(words) // 2]).decode() for words in kept.values()]
    second = [b" ".join(words[len(words) // 2 :]).decode() for words in kept.values()]
    return list(kept), first, second


def _embed(model: ServedModel, texts: Sequence[str]) -> np.ndarray:
    return model.run(texts, outputs=["embedding"])["embedding"]


def _labelled(rows: Rows) -> Rows:
    return rows.take(place for place, labels in enumerate(rows.labels or ()) if labels)


def _classes(rows: Rows) -> np.ndarray:
    return np.array([labels[0] for labels in rows.labels or ()])


def _sample(rows: Rows, most: int) -> Rows:
    return rows.take(sorted(range(len(rows)), key=lambda place: bucket(rows.texts[place]))[:most])
