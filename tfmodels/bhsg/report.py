"""A BHSG model in report.html and in TensorBoard's projector."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfmodels.bhsg.search.requests import SIGNATURE, make_request
from tfmodels.data.corpus import Rows
from tfmodels.exports.loading import ServedModel
from tfmodels.reports.page import shorten, write_page
from tfmodels.reports.tensorboard import Board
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


def project_texts(board: Board, vectors: np.ndarray, rows: Rows, settings: BHSGSettings) -> None:
    """Logs the embeddings of a sample of the rows."""
    numbers = _shuffled(rows)[:_PROJECTED_TEXTS]
    shown = rows.take(numbers)
    names = [text[:100] for text in shown.texts] if settings.show_texts else [f"row {number}" for number in numbers]
    if shown.labels is not None:
        names = [f"[{', '.join(labels)}] {name}" for labels, name in zip(shown.labels, names, strict=True)]
    board.embeddings("texts", vectors[numbers, : settings.dimensions], names)


def _shuffled(rows: Rows) -> list[int]:
    return np.random.default_rng(0).permutation(len(rows)).tolist()


def _find_neighbours(model: ServedModel, rows: Rows) -> list[dict[str, Any]]:
    texts = dict(zip(rows.ids or (), rows.texts, strict=True))
    names = [name for name in rows.take(_shuffled(rows)[:_PROJECTED_TEXTS]).ids or () if texts[name]][:_SHOWN_TEXTS]
    found = model.run([make_request(like=name) for name in names], SIGNATURE, outputs=["ids", "scores"])
    return [
        {
            "id": name,
            "text": shorten(texts[name]),
            "nearest": [
                {"id": other, "score": score, "text": shorten(texts.get(other, ""))}
                for other, score in zip(ids[:_NEIGHBOURS], scores[:_NEIGHBOURS].tolist(), strict=True)
                if other
            ],
        }
        for name, ids, scores in zip(names, found["ids"], found["scores"], strict=True)
    ]
