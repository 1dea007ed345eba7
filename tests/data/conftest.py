import logging

import pytest

from tfmodels.data.loading import load_corpus, stream_texts
from tfmodels.data.source import FileOptions, Source


@pytest.fixture(autouse=True)
def _notes_are_captured(caplog, monkeypatch):
    # The commands give this logger a handler of its own, in whichever test runs one first.
    monkeypatch.setattr(logging.getLogger("tfmodels"), "propagate", True)
    caplog.set_level(logging.INFO, logger="tfmodels")


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def streamed():
    """Reads a file's texts as `predict --input` does."""

    def streamed(path, options=None):
        _, rows = stream_texts(path, options or FileOptions())
        return [text for text, _ in rows]

    return streamed


@pytest.fixture
def load(write):
    def load(content, name="data.csv", labels="required", **options):
        return load_corpus(Source(data=write(content, name), files=FileOptions(**options)), labels=labels)

    return load


@pytest.fixture
def pairs(load):
    """Reads a file into a (text, label, ...) tuple for each row."""

    def pairs(*arguments, **options):
        rows = load(*arguments, **options).train
        return [(text, *names) for text, names in zip(rows.texts, rows.labels, strict=True)]

    return pairs
