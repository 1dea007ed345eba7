import csv

import pytest

from tfmodels import train
from tfmodels.exports.loading import ServedModel

SPECIAL = {
    "plural": "my vouchers were not accepted",
    "singular": "where is the insurance policy",
    "accents": "un prélèvement inconnu sur mon compte",
    "dotted": "siparişimi iptal etmek istiyorum",
    "dotless": "kartım kayıp",
    "capital": "İstanbul şubesi kapalı",
    "particle": "카드를 잃어버렸어요",
    "arabic": "فقدت بطاقة الائتمان",
    "compound": "Meine Kreditkartenabrechnung ist falsch",
    "middle": "Bitte um Jahresgebührenerstattung",
    "emoji": "so cross 😡",
    "order": "the parcel for order 88213 never reached the depot, and nobody answers the phone there",
    "other order": "what happened to order 55102",
    "any order": "what happened to my order",
    "exact": "the shop near the station would not take the gift coupon that my aunt sent last winter",
    "inexact": "coupons",
    "original": "the kiosk printer jams whenever a long receipt is printed",
    "copy": "kiosk printer jams whenever a long receipt is printed!",
    "hostile": "<script>alert(1)</script> \x1b[2J marmalade",
}


@pytest.fixture(scope="session")
def write_tickets():
    def write(path, tickets):
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("ticket", "body", "status", "team"), *tickets])
        return str(path)

    return write


@pytest.fixture(scope="session")
def tickets(sample):
    """Each one's id, text, status and team. One in fifty is open."""
    texts = {**{f"T-{row}": text for row, text in enumerate(sample[0])}, **SPECIAL}
    return [
        (name, text, "closed" if row % 50 else "open", ("a=b", "front desk", "")[row % 3])
        for row, (name, text) in enumerate(texts.items())
    ]


@pytest.fixture(scope="session")
def desk(tickets, write_tickets, tmp_path_factory):
    """A folder with the `run` and the `model` of the tickets."""
    folder = tmp_path_factory.mktemp("desk")
    flags = ["--model", "bhsg", "--data", write_tickets(folder / "tickets.csv", tickets), "--text-column", "body"]
    flags += ["--id-column", "ticket", "--keep-column", "status", "--keep-column", "team", "--set=test_fraction=0"]
    flags += ["--set=dimensions=64", "--epochs=10", "--run-dir", str(folder / "run")]
    assert train.main([*flags, "--export-dir", str(folder / "model")]) == 0
    return folder


@pytest.fixture(scope="session")
def searcher(desk):
    return ServedModel(desk / "model")
