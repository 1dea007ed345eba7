"""A BHSG model in report.html and in TensorBoard's projector."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfmodels.data.copies import bucket
from tfmodels.data.corpus import Rows
from tfmodels.data.wording import shortened
from tfmodels.exports.loading import ServedModel
from tfmodels.reports.page import write_page
from tfmodels.reports.tensorboard import Board
from tfmodels.retrieval.requests import SIGNATURE, make_request
from tfmodels.retrieval.vectors import Vectors
from tfmodels.settings import BHSGSettings, exportable
from tfmodels.training.run_folder import RunFolder

_SHOWN_TEXTS = 8
_NEIGHBOURS = 3
_PROJECTED_TEXTS = 2000


def write_report(
    run: RunFolder, model: ServedModel, name: str, rows: Rows, settings: BHSGSettings, metrics: Mapping[str, Any]
) -> None:
    """Writes the scores, and a few of the indexed rows with their nearest neighbours."""
    neighbours = _find_neighbours(model, rows) if settings.show_texts else []
    write_page(run.file("report.html"), f"BHSG on {name}", exportable(settings), metrics=metrics, neighbours=neighbours)


def project_texts(board: Board, vectors: Vectors, rows: Rows, settings: BHSGSettings) -> None:
    """Logs the embeddings of a sample of the rows."""
    numbers = np.random.default_rng(0).permutation(len(rows))[:_PROJECTED_TEXTS]
    shown = rows.take(numbers)
    names = [text[:100] for text in shown.texts] if settings.show_texts else [f"row {number}" for number in numbers]
    if rows.classes:
        names = [f"[{', '.join(labels)}] {name}" for labels, name in zip(shown.labels, names, strict=True)]
    board.embeddings("texts", vectors.read(numbers)[:, : settings.dimensions], names)


def _find_neighbours(model: ServedModel, rows: Rows) -> list[dict[str, Any]]:
    texts = dict(zip(rows.ids, rows.texts, strict=True))
    names = sorted(filter(texts.get, texts), key=bucket)[:_SHOWN_TEXTS]
    found = model.run([make_request(like=name) for name in names], SIGNATURE, outputs=["ids", "scores"])
    return [
        {
            "id": name,
            "text": shortened(texts[name]),
            "nearest": [
                {"id": other, "score": score, "text": shortened(texts.get(other, ""))}
                for other, score in zip(ids[:_NEIGHBOURS], scores[:_NEIGHBOURS].tolist(), strict=True)
                if other
            ],
        }
        for name, ids, scores in zip(names, found["ids"], found["scores"], strict=True)
    ]
