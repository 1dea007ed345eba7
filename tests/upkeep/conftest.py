import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

SUBJECTS = {
    "billing": "invoice refund charge payment receipt price",
    "login": "password username locked reset code signin",
    "delivery": "parcel courier tracking address late shipped",
    "garden": "tulip compost hedge shovel seedling orchard",
}
FILLER = ["please", "help", "today", "again", "hello", "thanks", "my", "the", "with", "about", "now", "soon"]


@pytest.fixture(scope="session")
def tickets():
    """Makes (text, label) rows. With `vague`, that share of the telling words is about some other subject."""

    def make(count, seed=0, subjects=("billing", "login", "delivery"), vague=0.0):
        random = np.random.default_rng(seed)
        rows = []
        for label in random.choice(subjects, count).tolist():
            about = [random.choice(subjects) if random.random() < vague else label for _ in range(3)]
            words = [*(random.choice(SUBJECTS[each].split()) for each in about), *random.choice(FILLER, 3)]
            rows.append((" ".join(random.permutation(words)), label))
        return rows

    return make


@pytest.fixture(scope="session")
def trained(tickets, write_csv, quick, train_once):
    """A folder with `data.csv`, and the `run` and `model` of a classifier that is right four times in five."""
    rows = [(f"T-{number}", *row) for number, row in enumerate(tickets(600, vague=0.45))]

    def flags(folder):
        data = write_csv(folder / "data.csv", rows, ("ticket", "text", "label"))
        return ["--data", data, "--id-column", "ticket", *quick]

    return train_once("tickets", flags)


@pytest.fixture
def model(trained, tmp_path):
    """A copy of that export folder, to publish into."""
    return shutil.copytree(trained / "model", tmp_path / "model")


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A classifier that the first release exported."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parents[1] / "released/22668db/core.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return next(path.parent for path in folder.rglob("saved_model.pb") if "topcnn" in path.parts).parent
