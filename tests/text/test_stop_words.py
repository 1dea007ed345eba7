import collections

import numpy as np
import pytest

from tfmodels.text.documents import Documents
from tfmodels.text.stop_words import find_stop_words

ENGLISH = "the bill was wrong and i want a refund of the interest on my order or the war will die with help"
GERMAN = "es ist nicht gut dass die rechnung falsch ist und ich das geld nicht habe"


def kept(text, **options):
    counts = collections.Counter(text.split())
    flags = find_stop_words(list(counts), np.array(list(counts.values())), **options)
    return " ".join(word for word, flag in zip(counts, flags, strict=True) if not flag)


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (ENGLISH, "bill wrong want refund interest order war die help"),
        (GERMAN, "gut rechnung falsch geld"),
        ("je n ai pas reçu la facture de mon compte et les frais", "reçu facture compte frais"),
        ("no tengo el dinero de la factura en mi cuenta", "dinero factura cuenta"),
        ("não tenho o valor da fatura na minha conta", "valor fatura conta"),
        ("non ho il rimborso della carta", "rimborso carta"),
        ("ik heb de factuur van mijn rekening niet", "factuur rekening"),
        ("я не вижу деньги на карте и в банке", "вижу деньги карте банке"),
        ("nie mam karty i to jest problem dla mnie", "karty problem"),
        ("jeg har ikke fået min faktura og det er et problem", "fået faktura problem"),
        ("en ole saanut laskua ja se on ongelma", "saanut laskua ongelma"),
        ("it isn t the o ring that we ve got in ma", "o ring got ma"),
        ("xx xxxx x ray xxl", "x ray xxl"),
        ("a b c d t b", "a b c d t"),
        ("die die die cast mould", "die cast mould"),
        ("", ""),
    ],
)
def test_only_the_function_words_of_the_language_go(text, content):
    assert kept(text) == content


def test_two_languages_in_one_corpus_both_count():
    assert not {"the", "ist", "dass"} & set(kept(f"{ENGLISH} {GERMAN}").split())


def test_markup_and_numbers_do_not_hide_the_language():
    assert "the" not in kept(ENGLISH + " < br > 12 / div" * 30).split()


def test_characters_go_only_when_asked():
    assert kept("我 的 卡 丢 了") == "我 的 卡 丢 了"
    assert kept("我 的 卡 丢 了", characters=True) == "卡 丢"


def test_a_few_texts_in_another_language_lose_their_function_words_too():
    english = [f"the old {thing} is in the bin and i want it" for thing in ("cup", "pan", "pot")] * 40
    german = ["ich bin nicht mit der karte zufrieden", "es ist nicht auf der karte", "ich habe das nicht", "nicht gut"]
    texts = [text.split() for text in english + german]
    words, ids, counts = np.unique(np.concatenate(texts), return_inverse=True, return_counts=True)
    flags = find_stop_words(words.tolist(), counts, documents=Documents.from_lengths(ids, list(map(len, texts))))
    assert " ".join(words[~flags]) == "bin cup gut karte old pan pot want zufrieden"
