"""The topic model by itself: `--model btm`."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels.classifier.logs import log_topics
from tfmodels.classifier.preprocessing import Preprocessor, prepare
from tfmodels.classifier.report import write_topic_report
from tfmodels.data.corpus import Corpus
from tfmodels.layers.topic_inference import TopicInference
from tfmodels.reports.tensorboard import Board
from tfmodels.serving.export import Servable, write_model
from tfmodels.settings import TopicSettings, exportable
from tfmodels.text.tokenizer import split_words
from tfmodels.training.run_folder import RunFolder


class _TopicSignature(tf.Module):
    def __init__(self, preprocessor: Preprocessor, inference: TopicInference):
        super().__init__()
        self._ids, self._max_tokens = preprocessor.vocabulary.table(), preprocessor.max_tokens
        self._inference = inference

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, truncated = split_words(texts, self._max_tokens)
        ids, lengths = self._ids.lookup(tokens.values), tf.cast(tokens.row_lengths(), tf.int32)
        return {"topics": self._inference.sentence_topics(ids, lengths), "truncated": truncated}


def train_topic_model(
    corpus: Corpus, settings: TopicSettings, run: RunFolder, folder: Path, *, write_report: bool = True
) -> dict[str, Any]:
    """Fits a topic model on a corpus's training and unlabelled texts, writes it to `folder` and returns its scores."""
    preprocessor = prepare(corpus, settings, run.records)
    model, topics = preprocessor.topic_model, preprocessor.topics
    assert model is not None
    module = _TopicSignature(preprocessor, TopicInference(model.theta, model.phi, model.window))
    topic_words = io.BytesIO()
    np.save(topic_words, model.phi[model.known].T)
    words = "\n".join(preprocessor.vocabulary.words[word] for word in np.flatnonzero(model.known).tolist())
    metadata = {
        "labels": [],
        "settings": exportable(settings),
        **{key: topics[key] for key in ("top_words", "coherence")},
    }
    extras = {"topic_words.npy": topic_words.getvalue(), "words.txt": words.encode()}
    write_model(Servable("btm", module, {"serving_default": module}, metadata, extras), folder)

    scores = {"coherence": float(np.mean(topics["coherence"]))}
    with Board(run.tensorboard) as board:
        log_topics(board, preprocessor, settings)
        board.hyperparameters(exportable(settings), {"train/coherence": scores["coherence"]})
    metrics = {"train": {**scores, "log_likelihood": topics["log_likelihood"][-1][1]}}
    if write_report:
        write_topic_report(run, corpus, preprocessor, settings, metrics)
    return metrics
