"""A topic model in report.html and in TensorBoard."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfmodels.reports import figures
from tfmodels.reports.page import shorten, write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import TopicSettings, exportable
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.topics.records import Prepared
from tfmodels.training.run_folder import RunFolder

_EXAMPLE_CANDIDATES = 5000


def write_report(run: RunFolder, prepared: Prepared, settings: TopicSettings, metrics: Mapping[str, Any]) -> None:
    """Writes the report of a topic model by itself."""
    curve = figures.convergence_curve(prepared.preprocessor.topics["log_likelihood"])
    write_page(
        *(run.file("report.html"), f"Topics of {prepared.corpus.name}", exportable(settings)),
        metrics=metrics,
        figures=[("Convergence", "If it is still rising at the end, raise topic_sweeps.", curve)],
        topics=describe_topics(prepared),
    )


def describe_topics(prepared: Prepared) -> list[dict[str, Any]]:
    """Returns the rows of a report's table of topics, largest first."""
    preprocessor, train = prepared.preprocessor, prepared.corpus.train
    if (model := preprocessor.topic_model) is None:
        return []
    candidates = {train.texts[row]: row for row in range(0, len(train), len(train) // _EXAMPLE_CANDIDATES + 1)}
    texts, documents = list(candidates), prepared.documents.take(list(candidates.values()))
    # A text of one or two words is often purely one topic, and shows little of it.
    typical = model.transform(documents) * np.minimum(documents.keep_words(model.known).lengths / 6, 1)[:, None]
    return [
        {
            "number": topic,
            "share": model.theta[topic],
            "coherence": preprocessor.topics["coherence"][topic],
            "words": preprocessor.topics["top_words"][topic],
            "examples": [shorten(texts[row]) for row in np.argsort(-typical[:, topic], kind="stable")[:2]],
        }
        for topic in np.argsort(-model.theta, kind="stable")
    ]


def log_topics(board: Board, preprocessor: Preprocessor, settings: TopicSettings) -> None:
    """Logs the sampler's convergence and each topic's words."""
    topics = preprocessor.topics
    for sweep, log_likelihood in topics.get("log_likelihood", ()):
        board.scalars({"btm/log_likelihood": log_likelihood}, sweep)
    if topics and settings.show_texts:
        described = enumerate(zip(topics["coherence"], topics["top_words"], strict=True))
        board.lines("topics", (f"{topic:3}  NPMI {npmi:+.2f}  {' '.join(words)}" for topic, (npmi, words) in described))
