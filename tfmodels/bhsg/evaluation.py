"""Scoring an exported BHSG model: by classifiers on its embeddings, and by its search results."""

import dataclasses
import logging
from typing import Any

from tfmodels.bhsg.probes import Labelled, probe
from tfmodels.bhsg.retrieval import ranking_scores, rankings, split_queries
from tfmodels.data import splits
from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.data.loading import load_corpus, remembering
from tfmodels.data.source import Source
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import Settings

_MOST_PROBE_ROWS = 50_000

_log = logging.getLogger(__name__)


def evaluate(model: ServedModel, source: Source) -> dict[str, Any]:
    """Returns `evaluate_bhsg` of a named set or the user's files."""
    source = dataclasses.replace(source, files=remembering(source.files, model.metadata))
    return evaluate_bhsg(model, load_corpus(source, labels="optional"))


def evaluate_bhsg(model: ServedModel, corpus: Corpus) -> dict[str, Any]:
    """Returns the scores that training reports as "test", for a corpus with labels or relevance judgements.

    The classifiers are fitted to the corpus's training rows; if it has no test rows, some are split off.
    """
    stored = model.metadata.get("settings", {})
    fractions = {name: stored.get(name, getattr(Settings, name)) for name in ("validation_fraction", "test_fraction")}
    fractions["test_fraction"] = fractions["test_fraction"] or Settings.test_fraction
    scores = measure(model, hold_out(corpus, **fractions))
    if not scores:
        raise TfmodelsError(
            f"{corpus.name} cannot score an embedding. That takes relevance judgements, or enough rows with one "
            "label each, of two or more classes; name their column with --label-column."
        )
    return scores


def hold_out(corpus: Corpus, *, validation_fraction: float, test_fraction: float) -> Corpus:
    """Returns the corpus with validation and test rows if its labels can score an embedding, and else unchanged."""
    if not _has_classes(corpus):
        return corpus
    return splits.split(corpus, validation_fraction=validation_fraction, test_fraction=test_fraction)


def measure(model: ServedModel, corpus: Corpus) -> dict[str, Any]:
    """Returns whichever scores a corpus that has been through `hold_out` allows."""
    scores = _classify(model, corpus) if _has_classes(corpus) and any(corpus.test.labels or ()) else {}
    if corpus.queries and (queries := split_queries(corpus.queries)[1]).texts:
        hybrid = _retrieve(model, queries, "search_hybrid")
        scores |= _retrieve(model, queries, "search")
        scores |= {f"hybrid_{name}": hybrid[name] for name in ("map", "ndcg_at_10")} | {"queries": len(queries.texts)}
    return scores


def _has_classes(corpus: Corpus) -> bool:
    labels = [names[0] for names in corpus.train.labels or () if names]
    # A column in which most values stand alone holds names or titles, and a classifier for each would never finish.
    return not corpus.multi_label and 2 <= len(set(labels)) <= max(len(labels) / 2, 2)


def _classify(model: ServedModel, corpus: Corpus) -> dict[str, Any]:
    def embed(rows: Rows) -> Labelled:
        labelled = [(text, names[0]) for text, names in zip(rows.texts, rows.labels or (), strict=False) if names]
        if len(labelled) > _MOST_PROBE_ROWS:
            _log.info("Scoring with %s of %s labelled rows.", f"{_MOST_PROBE_ROWS:,}", f"{len(labelled):,}")
            labelled = sorted(labelled, key=lambda row: splits.bucket(row[0]))[:_MOST_PROBE_ROWS]
        embeddings = model.run([text for text, _ in labelled], outputs=["embedding"])["embedding"]
        return Labelled(embeddings, [label for _, label in labelled])

    _log.info("Fitting a linear SVM and logistic regression to the embeddings.")
    train, validation, test = embed(corpus.train), embed(corpus.validation), embed(corpus.test)
    if len(set(train.labels)) < 2:
        return {}
    if unseen := sorted(set(test.labels).difference(train.labels, validation.labels)):
        warn(f"Test rows with a label that no training row has are counted as wrong: {listed(unseen)}.")
    return probe(train, validation, test)


def _retrieve(model: ServedModel, queries: Queries, signature: str) -> dict[str, float]:
    return ranking_scores(rankings(model, queries, signature), queries.relevant)
