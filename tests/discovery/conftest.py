import zlib

import numpy as np
import pytest

from tfmodels.data.copies import WORD

SUBJECTS = {
    "Invoice refund": "charge payment receipt price billing credit total vat",
    "Password not accepted": "username locked reset code signin token login expired",
    "Parcel late": "courier tracking address shipped depot driver box van",
    "Printer jam": "toner paper tray cartridge scanner ink duplex roller",
}


@pytest.fixture
def word_encoder(monkeypatch):
    """Stands in for the sentence encoder, with the sum of a random vector for each word."""

    def embed(texts, *_):
        def vector(word):
            return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(200, np.float32)

        sums = np.array([sum(map(vector, WORD.findall(text.lower())), np.zeros(200, np.float32)) for text in texts])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)

    monkeypatch.setattr("tfmodels.discovery.inbox.embed_texts", embed)
    monkeypatch.setattr("tfmodels.discovery.inbox.choose_encoder", lambda texts: "words")


@pytest.fixture(scope="session")
def inbox():
    """The texts and the subjects of 160 rows. Each has its subject's name as a clause."""
    random = np.random.default_rng(0)
    subjects = np.repeat(list(SUBJECTS), [55, 45, 35, 25]).tolist()
    clauses = [[name, *random.permutation(SUBJECTS[name].split())[:3]] for name in subjects]
    return [", ".join(random.permutation(each)) for each in clauses], subjects
