import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

# Started in the background, pytest would ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("TFMODELS_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the public data sets are not here: set TFMODELS_DATA_DIR")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    """The texts and labels of the bundled sample."""
    from tfmodels.data.loading import load_corpus
    from tfmodels.data.source import Source

    rows = load_corpus(Source()).train
    return list(rows.texts), [names[0] for names in rows.labels]


@pytest.fixture(scope="session")
def tiny():
    """Settings for a classifier that needs no download and trains in moments."""
    sizes = {"vector_width": 16, "filters": 8, "lstm_units": 8, "topics": 4, "topic_sweeps": 10}
    return {**sizes, "vectors": "none", "epochs": 4, "learning_rate": 0.02, "batch_size": 32, "vector_noise": 0.1}


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    """A folder in which the README's first command has run, with `run/` and `model/`."""
    from tfmodels import train

    folder = tmp_path_factory.mktemp("sample")
    assert train.main(["--run-dir", str(folder / "run"), "--export-dir", str(folder / "model")]) == 0
    return folder
