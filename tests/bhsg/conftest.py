import pytest

from tfmodels.bhsg.dataset import read_records, write_records
from tfmodels.settings import BHSGSettings


@pytest.fixture(scope="session")
def records(sample, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("records"))
    write_records(sample[0], BHSGSettings(), folder)
    return read_records(folder)
