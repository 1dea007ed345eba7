"""From a corpus to a written BHSG model and its scores."""

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.embedder import Embedder
from tfmodels.bhsg.evaluation import hold_out, measure
from tfmodels.bhsg.inputs.records import read_records, write_records
from tfmodels.bhsg.retrieval import ranking_scores, split_queries
from tfmodels.bhsg.search.index import Index
from tfmodels.bhsg.training.epochs import Trainer
from tfmodels.data.corpus import Corpus, Queries, Rows, row_numbers
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model
from tfmodels.reports.page import write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import BHSGSettings, exportable
from tfmodels.text.vector_files import write_word2vec
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, wait_for_workers

VECTORS_FILE = "vectors.txt"

_DEFAULT_KEYWORD_WEIGHT = 0.3
KEYWORD_WEIGHTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_PROJECTED_TEXTS = 2000

_log = logging.getLogger(__name__)


def split(corpus: Corpus, settings: BHSGSettings, *, test_fraction: float) -> Corpus:
    """Returns the corpus whole, since the model searches every row. `train` keeps test rows out of learning."""
    return corpus


def prepare(corpus: Corpus, settings: BHSGSettings, run: RunFolder) -> None:
    """Writes the vocabulary and the TFRecords, unless the run folder already holds them."""
    write_records(_learning_texts(_hold_out(corpus, settings), settings), settings, run.records)


def train(
    corpus: Corpus, settings: BHSGSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> dict[str, Any]:
    """Trains, or goes on from the run's checkpoint, and writes a model that searches all of `corpus.train`.

    Args:
        corpus: The rows as loaded. If they have labels, test rows are held out of learning here.
        settings: The settings.
        run: Where the records, checkpoints, TensorBoard logs and word vectors go.
        strategy: Every worker calls this function; only the chief writes and scores the model.
        folder: Where to write the SavedModel.

    Returns:
        The written model's scores as "test", if the corpus allows any, and figures of the run as "training".
    """
    parts = _hold_out(corpus, settings)
    texts = _learning_texts(parts, settings)
    if is_chief(strategy):
        write_records(texts, settings, run.records)
    wait_for_workers(strategy)
    records = read_records(run.records)
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        trainer = Trainer(records, settings, strategy)
        sizes = {"texts": records.documents, "tokens": records.tokens, "words": len(records.vocabulary) - 1}
        _log.info("Learning from %s texts, with %s tokens and %s distinct words.", *map("{:,}".format, sizes.values()))
        summary = {**sizes, "epochs": trainer.schedule.epochs, **trainer.train(run.checkpoints, board)}
        if not is_chief(strategy):
            return {}
        vectors = trainer.words.vectors.numpy()
        del trainer  # its tables are as large as the index that comes next

        _log.info("Indexing %s texts.", f"{len(corpus.train):,}")
        ids = corpus.train.ids or row_numbers(len(corpus.train))
        index = Index(Embedder(vectors, records, texts, settings), corpus.train.texts, ids, settings.max_tokens)
        keyword_weight = _choose_keyword_weight(index, corpus.queries, settings)
        write_model(_servable(index, keyword_weight, settings), folder)
        del index

        model = ServedModel(folder)
        scores = measure(model, parts)
        if corpus.train.labels is not None and "accuracy" not in scores:
            _log.info("No accuracy to report: that takes test rows, and one label a row from a few classes.")
        with tf.io.gfile.GFile(run.file(VECTORS_FILE), "w") as file:
            write_word2vec(file, records.vocabulary.words[1:], vectors[1:])
        board.hyperparameters(exportable(settings), {f"test/{name}": value for name, value in scores.items()})
        _project_texts(board, model, corpus.train, settings)
        if settings.show_texts:
            board.embeddings("words", vectors[1:], records.vocabulary.words[1:])
    metrics = {**({"test": scores} if scores else {}), "training": {**summary, "keyword_weight": keyword_weight}}
    if run.reported:
        write_page(run.file("report.html"), f"BHSG on {corpus.name}", exportable(settings), metrics=metrics)
    return metrics


def _hold_out(corpus: Corpus, settings: BHSGSettings) -> Corpus:
    return hold_out(corpus, validation_fraction=settings.validation_fraction, test_fraction=settings.test_fraction)


def _learning_texts(parts: Corpus, settings: BHSGSettings) -> list[str]:
    test = parts.test.texts if settings.transductive else ()
    return [*parts.train.texts, *parts.validation.texts, *parts.unlabeled, *test]


def _choose_keyword_weight(index: Index, queries: Queries | None, settings: BHSGSettings) -> float:
    """Returns the setting; else the weight with the best MAP on the validation queries; else the default."""
    if settings.keyword_weight is not None:
        return settings.keyword_weight
    if queries is None or not (queries := split_queries(queries)[0]).texts:
        return _DEFAULT_KEYWORD_WEIGHT
    search = functools.partial(tf.function(index.search, autograph=False), tf.constant(queries.texts))

    def precision(weight: float) -> float:
        return ranking_scores(np.vectorize(bytes.decode)(search(tf.constant(weight))["ids"]), queries.relevant)["map"]

    return max(KEYWORD_WEIGHTS, key=precision)


def _servable(index: Index, keyword_weight: float, settings: BHSGSettings) -> Servable:
    signatures: dict[str, Any] = {
        "serving_default": index.embedder.serve,
        "search": index.search,
        "search_hybrid": functools.partial(index.search, keyword_weight=keyword_weight),
    }
    return Servable("bhsg", index, signatures, {"settings": exportable(settings), "keyword_weight": keyword_weight})


def _project_texts(board: Board, model: ServedModel, rows: Rows, settings: BHSGSettings) -> None:
    numbers = np.random.default_rng(0).permutation(len(rows))[:_PROJECTED_TEXTS].tolist()
    shown = rows.take(numbers)
    names = [text[:100] for text in shown.texts] if settings.show_texts else [f"row {number}" for number in numbers]
    if shown.labels is not None:
        names = [f"[{', '.join(labels)}] {name}" for labels, name in zip(shown.labels, names, strict=True)]
    board.embeddings("texts", model.run(shown.texts, outputs=["embedding"])["embedding"], names)
