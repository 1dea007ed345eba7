import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("TFMODELS_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the public data sets are not here: set TFMODELS_DATA_DIR")
    return Path(folder)
