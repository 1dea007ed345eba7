"""What a corpus that is too large for memory goes through, at sizes that are made small for the test."""

import logging
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.classifier.heads import Heads
from tfmodels.classifier.linear import LinearPart
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.splits import split
from tfmodels.scoring import baseline
from tfmodels.scoring.metrics import label_matrix
from tfmodels.settings import ClassifierSettings
from tfmodels.text.documents import Documents
from tfmodels.text.privacy import Spread
from tfmodels.topics.dataset import prepare, stored_order
from tfmodels.training.run_folder import RunFolder

SETTINGS = ClassifierSettings(topics=4, topic_sweeps=5, opening=4, vectors="none")
BLOCK_SIZES = ("data.copies._BYTES_AT_ONCE", "text.documents._BYTES_AT_ONCE", "text.vocabulary._CHARACTERS_AT_ONCE")


def prepared_in(folder, sample):
    texts, labels = sample
    rows, unlabeled = Rows(texts[50:], [(label,) for label in labels[50:]]), Rows(texts[:50])
    corpus = split(Corpus.of("rows", rows, unlabeled=unlabeled), validation_fraction=0.2, test_fraction=0.2)
    return prepare(corpus, SETTINGS, RunFolder(str(folder)))


def linear_part(prepared):
    heads, weights = Heads.of(prepared.corpus, prepared.preprocessor), np.ones(len(prepared.corpus.rows))
    return LinearPart(prepared, heads, weights, prepared.spread.shared, None, SETTINGS)


def test_the_size_of_the_blocks_changes_no_result(sample, tmp_path, monkeypatch):
    def results(name):
        prepared = prepared_in(tmp_path / name, sample)
        terms = linear_part(prepared).fit(stored_order(prepared.corpus, Part.TRAIN, 0))["terms"]
        records = {path.name: path.read_bytes() for path in (tmp_path / name).glob("records/*.tfrecord")}
        return records, terms.margins(prepared.corpus.numbers(Part.VALIDATION))

    whole = results("whole")
    for name in BLOCK_SIZES:
        monkeypatch.setattr(f"tfmodels.{name}", 3000)
    records, margins = results("blocks")
    assert (records, len(records)) == (whole[0], 32)
    np.testing.assert_allclose(margins, whole[1], atol=1e-4)


def test_a_run_that_reuses_its_records_splits_no_text_and_has_every_word(sample, tmp_path, monkeypatch):
    first = prepared_in(tmp_path, sample)
    monkeypatch.delattr("tfmodels.text.tokenizer.Tokenizer.__call__")
    again, every = prepared_in(tmp_path, sample), np.arange(len(first.corpus.rows))
    assert list(map(list, again.documents.take(every))) == list(map(list, first.documents.take(every)))
    assert again.documents.lengths.max() > SETTINGS.opening
    assert again.documents.lengths[first.corpus.numbers(Part.UNLABELED)].all()
    assert not again.documents.lengths[first.corpus.numbers(Part.TEST)].any()


def test_samples_are_bounded_and_announced_and_lose_no_rare_class(sample, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tfmodels.topics.dataset._ROWS_AT_ONCE", 100)
    monkeypatch.setattr("tfmodels.topics.dataset._TOPIC_TOKENS", 1500)
    monkeypatch.setattr("tfmodels.classifier.linear.MOST_ROWS", 160)
    with caplog.at_level(logging.INFO, "tfmodels"):
        prepared = prepared_in(tmp_path, sample)
        rows, linear = prepared.corpus.numbers(Part.TRAIN), linear_part(prepared)
        last = [row for row in rows if prepared.corpus.rows.labels[row] == ("login",)]
        terms = linear.fit(np.append(np.setdiff1d(rows, last), last))["terms"]
    assert "The topics are fitted to 200 of the" in caplog.text
    assert "The linear part learns from 160 of the rows" in caplog.text
    assert np.mean(terms.margins(np.array(last)).argmax(axis=1) == linear.heads.classes.index("login")) > 0.5


def test_the_baseline_learns_from_rows_beyond_those_that_gave_its_terms(monkeypatch):
    monkeypatch.setattr(baseline, "_CHARACTERS_AT_ONCE", 10)
    texts, labels = ["red green blue", *["green", "blue"] * 5], [("a",), *[("b",), ("c",)] * 5]
    chosen = baseline.baseline_choices(texts, label_matrix(labels, "abc"), ["blue", "green"] * 3, multi_label=False)[1]
    assert chosen.toarray().argmax(axis=1).tolist() == [2, 1] * 3


@pytest.mark.parametrize("size", [1, 7, 100])
@given(seed=st.integers(0, 2**32 - 1))
def test_the_spread_of_words_matches_a_plain_count(size, seed):
    random, words = np.random.default_rng(seed), ["", *"abcdefghijklmnopqrst"]
    texts = [np.minimum(random.geometric(0.25, random.integers(4)), 20).tolist() for _ in range(40)]
    families, holders, contexts = random.integers(15, size=40), defaultdict(set), defaultdict(set)
    for text, family in zip(texts, families, strict=True):
        for before, word, after in zip([0, *text], text, [*text[1:], 0], strict=False):
            holders[word].add(family)
            contexts[word].add((before, after))
    expected = [10 if len(holders[w]) >= 10 else min(len(holders[w]), len(contexts[w])) for w in range(len(words))]
    documents = Documents.from_lengths(np.concatenate(texts), list(map(len, texts)))
    blocks = [documents.take(range(start, min(start + size, 40))) for start in range(0, 40, size)]
    assert Spread.of(blocks, words, families).uses.tolist() == expected
