"""The topic model by itself: `--model btm`."""

import io
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Corpus
from tfmodels.exports.writing import Servable, write_model
from tfmodels.layers.topic_inference import TopicInference
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import TopicSettings, exportable
from tfmodels.text.layout import Layout
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import prepare
from tfmodels.topics.report import log_topics, write_report
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief


class _TopicSignature(tf.Module):
    def __init__(self, preprocessor: Preprocessor, inference: TopicInference):
        super().__init__()
        self._ids, self._split = preprocessor.vocabulary.table(), preprocessor.split
        self._inference = inference

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, truncated = self._split(texts)
        ids, layout = self._ids.lookup(tokens.values), Layout.of(tf.cast(tokens.row_lengths(), tf.int32))
        return {"topics": self._inference.sentence_topics(ids, layout), "truncated": truncated}


def split(corpus: Corpus, settings: TopicSettings, *, test_fraction: float) -> Corpus:
    """Returns the corpus whole: a topic model has no test score."""
    return corpus


def train(
    corpus: Corpus, settings: TopicSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> dict[str, Any]:
    """Fits a topic model on a corpus's training and unlabelled texts, writes it to `folder` and returns its scores."""
    if not is_chief(strategy):
        return {}
    prepared = prepare(corpus, settings, run)
    preprocessor = prepared.preprocessor
    model, topics = preprocessor.topic_model, preprocessor.topics
    assert model is not None
    module = _TopicSignature(preprocessor, TopicInference.of(model))
    topic_words = io.BytesIO()
    np.save(topic_words, model.phi[model.known].T)
    words = preprocessor.vocabulary.words
    metadata = {
        "labels": [],
        "settings": exportable(settings),
        "columns": corpus.columns,
        "shares": model.theta.astype(float).round(4).tolist(),
        **{key: topics[key] for key in ("top_words", "coherence")},
    }
    extras = {
        "topic_words.npy": topic_words.getvalue(),
        "words.txt": "\n".join(itertools.compress(words, model.known)).encode(),  # those of its columns
        "vocabulary.txt": "\n".join(words).encode(),
    }
    write_model(Servable("btm", module, {"serving_default": module}, metadata, extras), folder)

    scores = {"coherence": float(np.mean(topics["coherence"]))}
    with Board(run.tensorboard) as board:
        log_topics(board, preprocessor, settings)
        board.hyperparameters(exportable(settings), {"train/coherence": scores["coherence"]})
    metrics = {"train": {**scores, "log_likelihood": topics["log_likelihood"][-1][1]}}
    if run.reported:
        write_report(run, prepared, settings, metrics)
    return metrics
