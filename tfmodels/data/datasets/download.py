"""Finds the files of a named data set, or downloads them. files.csv lists each file's known copies."""

import csv
import hashlib
import logging
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from tfmodels.errors import TfmodelsError, warn

logger = logging.getLogger(__name__)

CATALOGUE = Path(__file__).parents[1] / "files.csv"
_MAX_DOWNLOAD_BYTES = 2**26
# The sets with no address to download from are all Cardoso-Cachopo's.
_HOME_PAGE = "https://ana.cachopo.org/datasets-for-single-label-text-categorization"


@dataclass(frozen=True)
class _Copy:
    """A published copy of a file. The checksum and the address are empty when unknown."""

    sha256: str
    url: str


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
        copy = next((copy for copy in copies if copy.url), None)
        if copy is None:
            raise TfmodelsError(f"{dataset} has no automatic download. {advice}. They are offered at {_HOME_PAGE}")
        try:
            _download(copy, cache / name)
        except OSError as error:
            raise TfmodelsError(f"Could not download {dataset} from {copy.url} ({error}). {advice}.") from error
    return cache


def _files(dataset: str) -> dict[str, list[_Copy]]:
    files: dict[str, list[_Copy]] = {}
    with CATALOGUE.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            if row["dataset"] == dataset:
                files.setdefault(row["file"], []).append(_Copy(row["sha256"], row["url"]))
    return files


def _is_published(path: Path, copies: list[_Copy]) -> bool:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return any(copy.sha256 in ("", digest) for copy in copies)


def _download(copy: _Copy, target: Path) -> None:
    """Writes `target` whole and checked, or raises an OSError that gives a short reason."""
    import requests

    logger.info("Downloading %s to %s", target.name, target.parent)
    content = bytearray()
    try:
        with requests.get(copy.url, stream=True, timeout=(10, 60)) as response:
            if not response.ok:
                raise OSError(f"HTTP status {response.status_code}")
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > _MAX_DOWNLOAD_BYTES:
                    break
    except requests.RequestException as error:
        raise OSError("the connection failed") from error
    if hashlib.sha256(content).hexdigest() != copy.sha256:
        raise OSError("what arrived has the wrong sha256")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
