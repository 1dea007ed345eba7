"""From a corpus to a written BHSG model and its scores."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.embedder import Embedder
from tfmodels.bhsg.evaluation import hold_out, measure
from tfmodels.bhsg.inputs.records import Records, read_records, write_records
from tfmodels.bhsg.report import project_texts, write_report
from tfmodels.bhsg.retrieval import split_queries
from tfmodels.bhsg.search.contents import INDEX_FORMAT, Contents, Table, choose_columns
from tfmodels.bhsg.search.index import Index, Mix
from tfmodels.bhsg.search.mixing import default_mix, mix_by_judgements, mix_by_passages
from tfmodels.bhsg.signatures import make_servable
from tfmodels.bhsg.training.epochs import Trainer
from tfmodels.data.corpus import Corpus, Queries, Rows, row_numbers
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import write_model
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.progress import timed
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import BHSGSettings, exportable
from tfmodels.text.vector_files import write_word2vec
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, wait_for_workers

VECTORS_FILE = "vectors.txt"

_log = logging.getLogger(__name__)


def split(corpus: Corpus, settings: BHSGSettings, *, test_fraction: float) -> Corpus:
    """Returns the corpus whole, since the model searches every row. `train` keeps test rows out of learning."""
    return corpus


def prepare(corpus: Corpus, settings: BHSGSettings, run: RunFolder) -> None:
    """Writes the vocabulary and the TFRecords, unless the run folder already holds them."""
    texts = _learning_texts(_hold_out(corpus, settings), settings)
    write_records(texts, settings, run.records, hold_back=_needs_passages(corpus, settings))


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
    # Loaded first, so that a wrong name is known before training.
    encoder = ContextualVectors(settings.encoder) if settings.encoder and is_chief(strategy) else None
    parts = _hold_out(corpus, settings)
    if is_chief(strategy):
        with timed("records"):
            prepare(corpus, settings, run)
    wait_for_workers(strategy)
    records = read_records(run.records)
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        with timed("training"):
            words, summary = _learn(records, settings, run, strategy, board)
        if not is_chief(strategy):
            return {}
        rows = dataclasses.replace(corpus.train, ids=corpus.train.ids or row_numbers(len(corpus.train)))
        _log.info("Indexing %s texts.", f"{len(rows):,}")
        with timed("indexing"):
            texts = _learning_texts(parts, settings)
            columns = choose_columns(rows, settings.show_texts)
            index = Index(Embedder(words, records, texts, settings), encoder, settings, columns)
            vectors = index.encode_all(rows.texts)
            mix = _fill(index, rows, vectors, corpus, [texts[place] for place in records.held_back], settings)
        with timed("export"):
            write_model(make_servable(index, mix, _metadata(corpus, records, index, mix, settings)), folder)
        project_texts(board, vectors, rows, settings)
        del index, vectors

        with timed("scoring"):
            model = ServedModel(folder)
            scores = measure(model, parts)
        if rows.labels is not None and "accuracy" not in scores:
            _log.info("No accuracy to report: that takes test rows, and one label a row from a few classes.")
        board.hyperparameters(exportable(settings), {f"test/{name}": value for name, value in scores.items()})
        if settings.show_texts:
            board.embeddings("words", words[1:], records.vocabulary.words[1:])
    shares = {name: share for name, share in mix._asdict().items() if encoder or name == "keyword_weight"}
    metrics = {**({"test": scores} if scores else {}), "training": {**summary, **shares}}
    if run.reported:
        with timed("report"), tf.io.gfile.GFile(run.file(VECTORS_FILE), "w") as file:
            write_word2vec(file, records.vocabulary.words[1:], words[1:])
            write_report(run, model, corpus.name, rows, settings, metrics)
    return metrics


def _learn(
    records: Records, settings: BHSGSettings, run: RunFolder, strategy: tf.distribute.Strategy, board: Board
) -> tuple[np.ndarray, dict[str, Any]]:
    """Returns the word vectors, and figures of the run. The other tables, as large as an index, are let go."""
    trainer = Trainer(records, settings, strategy)
    sizes = {"texts": records.documents, "tokens": records.tokens, "words": len(records.vocabulary) - 1}
    _log.info("Learning from %s texts, with %s tokens and %s distinct words.", *map("{:,}".format, sizes.values()))
    summary = {**sizes, "epochs": trainer.schedule.epochs, **trainer.train(run.checkpoints, board)}
    return trainer.words.vectors.numpy(), summary


def _fill(
    index: Index, rows: Rows, vectors: np.ndarray, corpus: Corpus, held_back: Sequence[str], settings: BHSGSettings
) -> Mix:
    """Fills the index, and returns its mix: by judgements, else by the held-back passages, else the default."""
    contents = Contents.of(Table.of(rows, vectors, index.columns), rows.texts, settings.max_tokens)
    if queries := _validation_queries(corpus):
        mix = mix_by_judgements(index, contents, queries, settings)
    else:
        mix = mix_by_passages(index, held_back, rows, vectors, settings) if held_back else default_mix(settings)
    index.fill(contents)
    return mix


def _metadata(corpus: Corpus, records: Records, index: Index, mix: Mix, settings: BHSGSettings) -> dict[str, Any]:
    ids = list(corpus.train.ids or ())
    description = {
        "format_version": INDEX_FORMAT,
        "rows": len(corpus.train),
        "columns": list(index.columns),
        "numbered": "id" not in corpus.columns and ids == row_numbers(len(ids)),
        "encoder_share": mix.encoder_share,
        "learned_tokens": records.tokens,
        "added_tokens": 0,
        "unknown_tokens": 0,
    }
    return {"settings": exportable(settings), "columns": dict(corpus.columns), "index": description}


def _hold_out(corpus: Corpus, settings: BHSGSettings) -> Corpus:
    return hold_out(corpus, validation_fraction=settings.validation_fraction, test_fraction=settings.test_fraction)


def _learning_texts(parts: Corpus, settings: BHSGSettings) -> list[str]:
    test = parts.test.texts if settings.transductive else ()
    return [*parts.train.texts, *parts.validation.texts, *parts.unlabeled, *test]


def _validation_queries(corpus: Corpus) -> Queries | None:
    queries = corpus.queries and split_queries(corpus.queries)[0]
    return queries if queries and queries.texts else None


def _needs_passages(corpus: Corpus, settings: BHSGSettings) -> bool:
    return settings.keyword_weight is None and not _validation_queries(corpus)
