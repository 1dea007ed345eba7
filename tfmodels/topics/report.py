"""A topic model in report.html and in TensorBoard."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfmodels.data.corpus import Part
from tfmodels.data.wording import counted, shortened
from tfmodels.reports import figures
from tfmodels.reports.page import write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import TopicSettings, exportable
from tfmodels.topics.dataset import Prepared, Preprocessor
from tfmodels.training.run_folder import RunFolder

_EXAMPLE_CANDIDATES, _COUNTED_TEXTS = 5000, 20_000


def write_report(run: RunFolder, prepared: Prepared, settings: TopicSettings, metrics: Mapping[str, Any]) -> None:
    """Writes the report of a topic model by itself."""
    curve = figures.convergence_curve(prepared.preprocessor.topics["log_likelihood"])
    write_page(
        *(run.file("report.html"), f"Topics of {prepared.corpus.name}", exportable(settings)),
        summary=f"{counted(len(prepared.corpus.train), 'text')}. For named topics and trends, use tfmodels discover.",
        topics=describe_topics(prepared),
        topics_first=True,
        metrics=metrics,
        figures=[("Convergence", "If it is still rising at the end, raise topic_sweeps.", curve)],
    )


def text_shares(prepared: Prepared) -> np.ndarray:
    """Returns the share of the training texts that each topic leads. θ is its share of the biterms instead."""
    model = prepared.preprocessor.topic_model
    assert model is not None
    rows = np.random.default_rng(0).permutation(prepared.corpus.numbers(Part.TRAIN))[:_COUNTED_TEXTS]
    leading = model.transform(prepared.documents.take(rows).first(prepared.preprocessor.opening)).argmax(axis=1)
    return np.bincount(leading, minlength=len(model.theta)) / len(rows)


def describe_topics(prepared: Prepared) -> list[dict[str, Any]]:
    """Returns the rows of a report's table of topics, largest first."""
    preprocessor, train = prepared.preprocessor, prepared.corpus.numbers(Part.TRAIN)
    if (model := preprocessor.topic_model) is None:
        return []
    candidates = {prepared.corpus.rows.texts[row]: row for row in train[:: len(train) // _EXAMPLE_CANDIDATES + 1]}
    texts, documents = list(candidates), prepared.documents.take(list(candidates.values()))
    # A text of one or two words is often purely one topic, and shows little of it.
    typical = model.transform(documents) * np.minimum(documents.keep_words(model.known).lengths / 6, 1)[:, None]
    shares = text_shares(prepared)
    return [
        {
            "number": topic,
            "share": shares[topic],
            "coherence": preprocessor.topics["coherence"][topic],
            "words": preprocessor.topics["top_words"][topic],
            "examples": [shortened(texts[row]) for row in np.argsort(-typical[:, topic], kind="stable")[:2]],
        }
        for topic in np.argsort(-shares, kind="stable")
    ]


def log_topics(board: Board, preprocessor: Preprocessor, settings: TopicSettings) -> None:
    """Logs the sampler's convergence and each topic's words."""
    topics = preprocessor.topics
    for sweep, log_likelihood in topics.get("log_likelihood", ()):
        board.scalars({"btm/log_likelihood": log_likelihood}, sweep)
    if topics and settings.show_texts:
        described = enumerate(zip(topics["coherence"], topics["top_words"], strict=True))
        board.lines("topics", (f"{topic:3}  NPMI {npmi:+.2f}  {' '.join(words)}" for topic, (npmi, words) in described))
