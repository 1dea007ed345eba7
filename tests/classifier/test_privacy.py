"""An export and its logs hold nothing that only one text has, and no long number or address."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from tfmodels.data.copies import template
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.linear.tfidf import Terms
from tfmodels.text.privacy import Spread
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

ONCE = [
    "my card 4539148803436467 was stolen at the station",
    "please move my savings to DE89 3704 0044 0532 0130 00 this week",
    "I cannot log in, and my password was Xq7vzkplw2",
    *(f"[Ticket #{number}] this is Mrs Wojtkiewicz, and I moved house last month" for number in (7, 81, 990)),
    "Hello team, this is Mrs Wojtkiewicz, and I moved house last month. Thanks",
]
OFTEN = [
    "write to zdenkaq.hrubesz@exampleqx.org about the fee",
    "my new address is zdenkaq.hrubesz@exampleqx.org from today",
    "card 5500005555555559 was declined",
    "why is there a fee on 5500005555555559",
]
# Whole tokens, and the character n-grams from which they could be put together again.
SECRETS = "4539148803436467 45391 de89 xq7vzkplw2 vzkpl wojtkiewicz ojtki zdenkaq hrubesz exampleqx 5500005555555559"


@pytest.mark.parametrize("flags", [["--vectors=auto"], ["--model=btm"]], ids=["classifier", "btm"])
def test_no_secret_can_be_found_in_the_export_or_in_tensorboard(flags, tfmodels, sample, tiny):
    planted = [(text, "lost_card") for text in (*ONCE, *OFTEN)]
    with open("tickets.csv", "w", newline="") as file:
        rows = [(text, label, "") for text, label in zip(*sample, strict=True)]
        csv.writer(file).writerows([("text", "label", "sender"), *rows, *((*row, "") for row in planted)])
    small = (
        [] if "--model=btm" in flags else [f"--set={key}={value}" for key, value in tiny.items() if key != "vectors"]
    )

    tfmodels("train", "--data=tickets.csv", *small, *flags, "--set=test_fraction=0", "--run-dir=run", "--export-dir=m")

    files = [path for folder in ("m", "run/tensorboard") for path in Path(folder).rglob("*") if path.is_file()]
    stored = {path: re.sub(rb"\d\.\d+", b"", path.read_bytes()) for path in files}  # A decimal may have any digits.
    found = {(word, path.name) for path in files for word in SECRETS.split() if word.encode() in stored[path]}
    assert found == set()
    assert "wojtkiewicz" in Path("run/records/words.txt").read_text()  # so training did read them
    assert any(b"declined" in path.read_bytes() for path in files)
    if (
        small
    ):  # It answers as it would for any other new word or number, and no hash tells the right one from a wrong one.
        model, texts = ServedModel("m"), [OFTEN[2], OFTEN[2].replace("5500005555555559", "6011111111111117")]
        assert SeenTexts.read(model).saw(texts).all()
        assert model.run(texts, "features")["unknown"].tolist() == [1, 1]


def test_only_words_of_two_families_outside_addresses_and_numbers_are_shared():
    texts = [
        "call 020 7946 0958 now",
        "call 020-7946-0958 or ann@site.org",
        "error 404 at site.org",
        "an error 404",
        "ann",
    ]
    vocabulary, documents = index_texts([*texts, texts[0]], Tokenizer(64), max_vocabulary=100)

    spread = Spread.of([documents], vocabulary.words, np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.1]))

    assert set(np.array(vocabulary.words)[spread.shared]) == {"error", "404"}


def test_a_pair_of_words_counts_only_if_two_families_or_a_label_s_name_have_it():
    texts = ["john smith called", "john smith called", "smith called back", "lost card"]
    vocabulary, documents = index_texts(texts, Tokenizer(64), max_vocabulary=100)

    terms = Terms(documents, vocabulary, families=np.array([0.1, 0.1, 0.2, np.nan]))

    pairs = {" ".join([*vocabulary.words, "^"][word] for word in pair) for pair in terms.pairs}
    assert pairs == {"smith called", "^ lost", "lost card"}


@pytest.mark.parametrize(
    "secret", ["4539148803436467", "4539 1488 0343 6467", "+44 (20) 7946-0958", "ann.lee@site.org"]
)
def test_what_is_hashed_of_a_text_holds_no_long_number_or_address(secret):
    assert set(template(secret)) <= set("0+ ")
