"""Finds the files of a named data set, or downloads them. files.csv lists each file's published copies."""

import csv
import os
from pathlib import Path

import pooch

from tfmodels.errors import TfmodelsError, warn

CATALOGUE = Path(__file__).with_name("files.csv")
# The sets with no address to download from are all Cardoso-Cachopo's.
_HOME_PAGE = "https://ana.cachopo.org/datasets-for-single-label-text-categorization"

Copies = list[dict[str, str]]  # A file's rows in the catalogue. Their sha256 and url are empty when unknown.


def locate(dataset: str, data_dir: str | None) -> Path:
    """Returns the first of `data_dir`, $TFMODELS_DATA_DIR and the user's cache to have a set's files below it."""
    files = _files(dataset)
    if data_dir and not Path(data_dir).expanduser().is_dir():
        warn(f"--data-dir {data_dir} is not a folder.")
    roots = [Path(root).expanduser() for root in (data_dir, os.environ.get("TFMODELS_DATA_DIR")) if root]
    for folder in roots:
        if all((folder / name).is_file() for name in files):
            for name, copies in files.items():
                if not _is_published(folder / name, copies):
                    warn(f"{folder / name} differs from the published file, so scores may not be comparable.")
            return folder

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tfmodels" / "datasets"
    advice = f"Put {', '.join(files)} in {roots[0] if roots else cache}"
    for name, copies in files.items():
        if (cache / name).is_file() and _is_published(cache / name, copies):
            continue
        copy = next((copy for copy in copies if copy["url"]), None)
        if copy is None:
            raise TfmodelsError(f"{dataset} has no automatic download. {advice}. They are offered at {_HOME_PAGE}")
        try:
            pooch.retrieve(copy["url"], copy["sha256"], Path(name).name, (cache / name).parent)
        except (OSError, ValueError) as error:
            raise TfmodelsError(f"Could not download {dataset} from {copy['url']}. {advice}.\n{error}") from error
    return cache


def _files(dataset: str) -> dict[str, Copies]:
    files: dict[str, Copies] = {}
    with CATALOGUE.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            if row["dataset"] == dataset:
                files.setdefault(row["file"], []).append(row)
    return files


def _is_published(path: Path, copies: Copies) -> bool:
    digest = pooch.file_hash(str(path))
    return any(copy["sha256"] in ("", digest) for copy in copies)
