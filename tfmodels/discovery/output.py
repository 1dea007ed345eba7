"""Writing rows.csv, topics.csv and report.html."""

import csv
import io
import itertools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tfmodels.discovery.report import render_report
from tfmodels.discovery.results import Discovery
from tfmodels.reports.cells import beside_input, plain_cell
from tfmodels.system.storage import lock, write_bytes

_log = logging.getLogger(__name__)


def write_results(
    found: Discovery, folder: Path, name: str, columns: Sequence[str], cells: Sequence[Sequence[Any]]
) -> list[str]:
    """Writes the three files, given the inbox's name and table. Returns what rows.csv calls the table's columns.

    The user may have edited tables that are there already, so any that differ move to a folder of their own first.
    """
    added, topics = found.row_table(), found.topic_table()
    header = list(beside_input(columns, columns, added))
    files = {
        "rows.csv": _as_csv(header, ([*own, *more] for own, *more in zip(cells, *added.values(), strict=True))),
        "topics.csv": _as_csv(topics, zip(*topics.values(), strict=True)),
        "report.html": render_report(found, name),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with lock(folder):
        earlier = [folder / file for file in files if (folder / file).exists()]
        if any(path.read_bytes() != files[path.name] for path in earlier):
            kept = next(path for number in itertools.count(1) if not (path := folder / f"earlier-{number}").exists())
            kept.mkdir()
            for path in earlier:
                path.rename(kept / path.name)
            _log.info("The files that were in %s are now in %s.", folder, kept)
        for file, content in files.items():
            write_bytes(str(folder / file), content)
    return header[: len(columns)]


def _as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> bytes:
    # Without the byte-order mark, Excel would garble every name that is not ASCII.
    with io.TextIOWrapper(buffer := io.BytesIO(), "utf-8-sig", "backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(plain_cell, row) for row in itertools.chain([header], rows))
        file.flush()
        return buffer.getvalue()
