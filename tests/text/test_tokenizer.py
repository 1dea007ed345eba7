import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.errors import TfmodelsWarning
from tfmodels.text.tokenizer import BYTES_PER_TOKEN, Tokenizer
from tfmodels.text.vocabulary import UNKNOWN, index_texts


def split(*texts, max_tokens=200):
    encoded = [text.encode() if isinstance(text, str) else text for text in texts]
    tokens, truncated = Tokenizer(max_tokens).split(tf.constant(encoded, tf.string))
    return [[token.decode() for token in row] for row in tokens.to_list()], truncated.numpy().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" \t\u00a0\u2028", []),
        ("Card\r\nLOST\u00a0now\n", ["card", "lost", "now"]),
        ("ÉCHEC Карта", ["échec", "карта"]),
        ("plan b", ["plan", "b"]),
        ("can’t pay $5!", ["can", "'", "t", "pay", "$", "5", "!"]),
        ("我的卡丢了", ["我", "的", "卡", "丢", "了"]),
        ("กิน हिन्दी", ["กิ", "น", "हिन्दी"]),
        ("déjà vu💳", ["déjà", "vu", "💳"]),
        ("before\x00after\u200bend", ["before", "after", "end"]),
        (b"caf\xc3 open", ["caf", "open"]),
        ("ＡＴＭ", ["atm"]),
    ],
)
def test_splits(text, expected):
    assert split(text) == ([expected], [False])


def test_cuts_are_reported():
    tokens, truncated = split("a b c", "a b c d", "x" * (3 * BYTES_PER_TOKEN + 1), max_tokens=3)
    assert tokens == [["a", "b", "c"], ["a", "b", "c"], ["x" * 3 * BYTES_PER_TOKEN]]
    assert truncated == [False, True, True]


def test_a_flood_of_combining_marks_is_dropped():
    assert split("a" + "\u0301\u0316" * 1000 + " b")[0] == [["a", "b"]]


@given(st.lists(st.one_of(st.text(max_size=30), st.binary(max_size=30)), min_size=1, max_size=4))
def test_each_text_is_split_alone_into_clean_tokens(texts):
    together, _ = split(*texts)
    assert together == [split(text)[0][0] for text in texts]
    assert all(token and token == "".join(token.split()) for row in together for token in row)


@given(st.text(st.characters(max_codepoint=0x24F), max_size=30))
def test_composition_does_not_matter(text):
    composed, decomposed = split(unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))[0]
    assert composed == decomposed


def test_the_vocabulary_is_ordered_by_count_and_capped():
    with pytest.warns(TfmodelsWarning, match="2 most frequent of 3 words"):
        vocabulary, documents = index_texts(["b a b", "", "c b a"], Tokenizer(9), max_vocabulary=2)
    assert vocabulary.words == ["", "b", "a"]
    assert [ids.tolist() for ids in documents] == [[1, 2, 1], [], [UNKNOWN, 1, 2]]
    assert vocabulary.encode(["A z"], Tokenizer(9)).ids.tolist() == [2, UNKNOWN]
    assert vocabulary.table().lookup(tf.constant(["a", "z"])).numpy().tolist() == [2, UNKNOWN]
