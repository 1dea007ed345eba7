"""The topic model by itself: `--model btm`."""

import io
import itertools
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Corpus
from tfmodels.exports.writing import Servable, write_model
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import TopicSettings, exportable
from tfmodels.system.progress import timed
from tfmodels.topics.dataset import Prepared, Preprocessor, prepare
from tfmodels.topics.inference import TopicInference
from tfmodels.topics.report import log_topics, text_shares, write_report
from tfmodels.training.run_folder import RunFolder, Trained
from tfmodels.training.strategy import is_chief


class _TopicSignature(tf.Module):
    def __init__(self, preprocessor: Preprocessor, inference: TopicInference):
        super().__init__()
        self._ids, self._tokenizer = preprocessor.vocabulary.table(), preprocessor.tokenizer
        self._inference = inference

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        words, layout, truncated = self._tokenizer(texts)
        return {"topics": self._inference.sentence_topics(self._ids.lookup(words), layout), "truncated": truncated}


def split(corpus: Corpus, settings: TopicSettings, *, test_fraction: float) -> Corpus:
    """Returns the corpus whole: a topic model has no test score."""
    return corpus


def train(
    corpus: Corpus, settings: TopicSettings, run: RunFolder, strategy: tf.distribute.Strategy, folder: Path
) -> Trained:
    """Fits a topic model on a corpus's training and unlabelled texts, writes it to `folder` and returns its scores."""
    if not is_chief(strategy):
        return Trained({})
    with timed("topics"):
        prepared = prepare(corpus, settings, run)
    with timed("export"):
        write_model(_servable(prepared, settings), folder)
    topics = prepared.preprocessor.topics
    scores = {"coherence": float(np.mean(topics["coherence"]))}
    metrics = {"train": {**scores, "log_likelihood": topics["log_likelihood"][-1][1]}}
    with timed("report"):
        with Board(run.tensorboard) as board:
            log_topics(board, prepared.preprocessor, settings)
            board.hyperparameters(exportable(settings), {"train/coherence": scores["coherence"]})
        if run.reported:
            write_report(run, prepared, settings, metrics)
    return Trained(metrics)


def _servable(prepared: Prepared, settings: TopicSettings) -> Servable:
    preprocessor = prepared.preprocessor.keeping(
        prepared.spread.shared | (prepared.preprocessor.vocabulary.counts == 0)
    )
    model, topics = preprocessor.topic_model, preprocessor.topics
    assert model is not None
    module = _TopicSignature(preprocessor, TopicInference.of(model))
    topic_words = io.BytesIO()
    np.save(topic_words, model.phi[model.known].T)
    words = preprocessor.vocabulary.words
    metadata = {
        "labels": [],
        "vocabulary": "vocabulary.txt",
        "settings": exportable(settings),
        "tokenizer": preprocessor.tokenizer.config,
        "columns": prepared.corpus.columns,
        "shares": text_shares(prepared).round(4).tolist(),
        **{key: topics[key] for key in ("top_words", "coherence")},
    }
    extras = {
        "topic_words.npy": topic_words.getvalue(),
        "words.txt": "\n".join(itertools.compress(words, model.known)).encode(),  # those of its columns
        "vocabulary.txt": "\n".join(words).encode(),
    }
    files = {f"assets.extra/{name}": content for name, content in extras.items()}
    return Servable("btm", module, {"serving_default": module}, metadata, files)
