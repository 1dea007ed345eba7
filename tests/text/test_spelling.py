import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfmodels.text.spelling import Lexicon, character_ngrams
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

VOCABULARY, _ = index_texts(["declined declined reclined hasło card 12345"], Tokenizer(9), max_vocabulary=9)
LEXICON = Lexicon(VOCABULARY, {"decline", "card"}, mend=True)


@given(st.lists(st.text("abé卡", min_size=1, max_size=12), max_size=4), st.booleans())
def test_ngrams_match_plain_python(words, alike):
    grams, owners, _ = character_ngrams(tf.constant(words, tf.string), alike=alike)
    expected = [
        (owner, f" {word} "[start : start + size])
        for owner, word in enumerate(words)
        for size in range(3 - alike, 6)
        for start in range(len(word) + 3 - size)
        if len(word) > 2 - alike
    ]
    assert list(zip(owners.numpy().tolist(), map(bytes.decode, grams.numpy()), strict=True)) == expected


def test_one_slip_is_mended_and_nothing_else():
    meant = dict.fromkeys(["delcined", "declned", "decllined", "declinef", "xeclined"], "declined")
    meant |= {"hsało": "hasło", "reclined": "reclined", "cards": "card", "decline": "(real)"}
    meant |= dict.fromkeys(["crad", "dcelnied", "12346", "x" * 99], "")
    words, names = tf.constant(list(meant)), [*VOCABULARY.words, "(real)"]
    assert [names[number] for number in LEXICON.mend(words, LEXICON.exact(words))] == list(meant.values())
