"""From a corpus to a written BHSG model and its scores."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.bhsg.dataset import Records, read_records, write_records
from tfmodels.bhsg.embedder import Embedder
from tfmodels.bhsg.evaluation import hold_out, measure
from tfmodels.bhsg.report import project_texts, write_report
from tfmodels.bhsg.signatures import Vectorizer, make_servable
from tfmodels.bhsg.trainer import Trainer
from tfmodels.data.corpus import Corpus, Part, Queries, Rows
from tfmodels.exports import migrations
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.exports.writing import write_model
from tfmodels.reports.tensorboard import Board
from tfmodels.retrieval.duplicates import choose_cuts
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.judgements import cut_passages, split_queries
from tfmodels.retrieval.ranker import Ranker, tune
from tfmodels.retrieval.table import Columns
from tfmodels.retrieval.vectors import EXACT_ROWS
from tfmodels.settings import BHSGSettings, exportable
from tfmodels.system.progress import timed
from tfmodels.text.encoder import SentenceEncoder, choose_encoder
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vector_files import write_word2vec
from tfmodels.training.run_folder import RunFolder, Trained
from tfmodels.training.strategy import is_chief, wait_for_workers

_TUNING_ROWS = 5000

_log = logging.getLogger(__name__)


def split(corpus: Corpus, settings: BHSGSettings, *, test_fraction: float) -> Corpus:
    """Returns the corpus whole, since the model searches every row. `train` keeps test rows out of learning."""
    return corpus


def prepare(corpus: Corpus, settings: BHSGSettings, run: RunFolder) -> tuple[Corpus, list[str], dict[int, str]]:
    """Writes the vocabulary and the TFRecords, unless the run folder already holds them.

    Returns the split corpus, the texts that are learned from, and by position the passages cut from them for tuning.
    """
    corpus = hold_out(corpus, settings.validation_fraction, settings.test_fraction)
    parts = Part if settings.transductive else (Part.TRAIN, Part.VALIDATION, Part.UNLABELED)
    texts, passages = list(corpus.select(*parts).texts), {}
    tokenizer = Tokenizer.fit(texts, settings)
    if settings.keyword_weight is None and not split_queries(corpus.queries)[0].texts:
        for place, (passage, rest) in cut_passages(texts, tokenizer.clean).items():
            passages[place], texts[place] = passage, rest
    write_records(texts, settings, run.records, tokenizer)
    return corpus, texts, passages


def train(
    corpus: Corpus, settings: BHSGSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> Trained:
    """Trains, or goes on from the run's checkpoint, and writes a model that searches all of `corpus.train`.

    Every worker calls this. Only the chief writes the model into `folder`, and returns its scores as "test", if the
    corpus allows any, and figures of the run as "training".
    """
    if is_chief(strategy):
        with timed("records"):
            split_corpus, texts, passages = prepare(corpus, settings, run)
    wait_for_workers(strategy)
    records, rows = read_records(run.records), corpus.train
    # Loaded first, so that a wrong name is known before training.
    encoder = _load_encoder(settings.encoder, texts, records) if settings.encoder and is_chief(strategy) else None
    with Board(run.tensorboard, enabled=is_chief(strategy)) as board:
        with timed("training"):
            words, summary = _learn(records, settings, run, strategy, board)
        if not is_chief(strategy):
            return Trained({})
        _log.info("Indexing %s texts.", f"{len(rows):,}")
        with timed("indexing"):
            vectorizer = Vectorizer(Embedder(words, records, texts, settings), encoder)
            columns = Columns.of(rows, corpus.columns.get("date", [None])[0], show_texts=settings.show_texts)
            index = Index.of(rows, vectorizer.encode_all(rows.texts), columns, records.tokenizer)
            if passages:
                ranker = _tune_on_passages(vectorizer, texts, passages, settings)
            else:
                ranker = tune(index, split_queries(corpus.queries)[0], vectorizer.read_queries, settings)
            index = index._replace(cuts=choose_cuts(index, ranker))
        with timed("export"):
            metadata = {"settings": exportable(settings), **_metadata(corpus, columns, records, ranker)}
            write_model(make_servable(vectorizer, index, metadata, SeenTexts.of(split_corpus).files()), folder)
        project_texts(board, index.vectors, rows, settings)
        if settings.show_texts:
            board.embeddings("words", words[1:], records.vocabulary.words[1:])
        cut = index.cuts.dated_cut if columns.date_column else index.cuts.undated_cut
        del vectorizer, index
        with timed("scoring"):
            scores = measure(model := ServedModel(folder), split_corpus)
        if rows.classes and "accuracy" not in scores:
            _log.info("No accuracy to report: that takes test rows, and one label a row from a few classes.")
        board.hyperparameters(exportable(settings), {f"test/{name}": value for name, value in scores.items()})
    summary |= {"keyword_weight": ranker.keyword_weight, **({"encoder_share": ranker.encoder_share} if encoder else {})}
    summary |= {"duplicate_cut": float(cut)}
    metrics = {**({"test": scores} if scores else {}), "training": summary}
    if run.reported:
        with timed("report"), tf.io.gfile.GFile(run.file("vectors.txt"), "w") as file:
            write_word2vec(file, records.vocabulary.words[1:], words[1:])
            write_report(run, model, corpus.name, rows, settings, metrics)
    return Trained(metrics)


def _load_encoder(name: str, texts: Sequence[str], records: Records) -> SentenceEncoder:
    return SentenceEncoder(choose_encoder(texts) if name == "auto" else name, records.vocabulary)


def _learn(
    records: Records, settings: BHSGSettings, run: RunFolder, strategy: tf.distribute.Strategy, board: Board
) -> tuple[np.ndarray, dict[str, Any]]:
    """Returns the word vectors, and figures of the run. The other tables, as large as an index, are let go."""
    trainer = Trainer(records, settings, strategy)
    sizes = {"texts": records.documents, "tokens": records.tokens, "words": len(records.vocabulary) - 1}
    _log.info("Learning from %s texts, with %s tokens and %s distinct words.", *map("{:,}".format, sizes.values()))
    summary = {**sizes, "epochs": trainer.schedule.epochs, **trainer.train(run.checkpoints, board)}
    return trainer.words.vectors.numpy(), summary


def _tune_on_passages(
    vectorizer: Vectorizer, texts: Sequence[str], passages: Mapping[int, str], settings: BHSGSettings
) -> Ranker:
    """Lets each passage look for the rest of its text, among a sample of the others."""
    sample = np.union1d(list(passages), np.random.default_rng(0).permutation(len(texts))[:_TUNING_ROWS])
    rows = Rows(texts).take(sample.tolist())
    index = Index.of(rows, vectorizer.encode_all(rows.texts), Columns(), vectorizer.tokenizer)
    queries = Queries(list(passages.values()), [{str(place): 1} for place in passages])
    # A text shares more words with itself than with another of its kind, so this test favours keywords.
    return tune(index, queries, vectorizer.read_queries, settings, tolerance=1)


def _metadata(corpus: Corpus, columns: Columns, records: Records, ranker: Ranker) -> dict[str, Any]:
    index = {
        **migrations.stamp("index"),
        "rows": len(corpus.train),
        **columns._asdict(),
        "numbered": "id" not in corpus.columns and corpus.train.ids == Rows(corpus.train.texts).ids,
        "next_number": 0,
        "removed": [],
        "restored": [],
        "exact_rows": EXACT_ROWS,
        "encoder_share": ranker.encoder_share,
        "learned_tokens": records.tokens,
        "added_tokens": 0,
        "unknown_tokens": 0,
    }
    reading = {"columns": dict(corpus.columns), "tokenizer": records.tokenizer.config}
    return {**reading, "index": index, "keyword_weight": ranker.keyword_weight}
