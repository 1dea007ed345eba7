"""Function words of a corpus's languages, which would otherwise fill every topic."""

import functools
import importlib.metadata
import re
import runpy
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from stop_words import get_stop_words

from tfmodels.text.documents import Documents

# bm25s has short lists, nearly all Snowball's. The stop-words package's for these hold words such as "bill".
_SHORT_LISTS = {
    "de": "STOPWORDS_GERMAN",
    "en": "STOPWORDS_EN_PLUS",
    "es": "STOPWORDS_SPANISH",
    "fr": "STOPWORDS_FRENCH",
    "it": "STOPWORDS_ITALIAN",
    "nl": "STOPWORDS_DUTCH",
    "no": "STOPWORDS_NORWEGIAN",
    "pt": "STOPWORDS_PORTUGUESE",
    "ru": "STOPWORDS_RUSSIAN",
    "sv": "STOPWORDS_SWEDISH",
    "tr": "STOPWORDS_TURKISH",
}
_FURTHER_LANGUAGES = ("ar", "bg", "ca", "cs", "da", "fi", "he", "hi", "hu", "id", "ko", "pl", "ro", "sk", "uk")
_ADDITIONS = {
    "ar": "أن إن إلى أين أنا لقد هل كيف لماذا يجب يمكنني يمكنك أريد الرجاء",
    "en": "also could please still us would many much dear hello hi regards thank thanks",
    "de": "bitte schon seit worden wurde wurden",
    "fr": "cet cette plus",
}
_NOT_ENGLISH = {"ma", "o", "y"}  # Listed for "ma'am", "o'clock" and "y'all", but more often a code or a name.
_HIRAGANA = set(map(chr, range(0x3041, 0x3097)))  # in which Japanese writes its particles and endings
_LEAST_SHARE = 0.05
_FEWEST_SIGNS, _LEAST_TEXT_SHARE = 3, 0.2  # So many texts, each with so many of its words, show a rarer language.
_REDACTED = re.compile("xx+")


def find_stop_words(
    words: Sequence[str], counts: np.ndarray, *, characters: bool = False, documents: Documents | None = None
) -> np.ndarray:
    """Returns a flag for each word that is a redaction mark, or a stop word of a language that the counts show.

    A list counts only where its words are frequent, so "die" and "war" stay in English, and "a" among codes.

    Args:
        words: The vocabulary.
        counts: How often each word occurs.
        characters: Whether to flag Chinese and Japanese characters too, though they are also parts of other words.
        documents: The texts. With them, a language counts even if only a few are written in it.
    """
    places = {word: place for place, word in enumerate(words)}
    flags = np.array([bool(_REDACTED.fullmatch(word)) for word in words], bool)
    spelled = np.array([word[:1].isalpha() for word in words], bool) & ~flags
    evidence = counts * (spelled & np.array([len(word) > 1 or not word.isascii() for word in words], bool))
    languages = [*_lists(), *([_HIRAGANA, set(get_stop_words("zh"))] if characters else [])]
    lists = [np.array([places[word] for word in listed if word in places], int) for listed in languages]
    if documents is not None:
        flags |= _of_own_language(documents, [ids[evidence[ids] > 0] for ids in lists], spelled)
    # Languages share words, so the likeliest takes its own first. One frequent word is no sign of a language.
    while True:
        supports = [evidence[ids].sum() - evidence[ids].max(initial=0) for ids in lists]
        if max(supports) <= _LEAST_SHARE * counts[spelled].sum():
            return flags
        found = lists[int(np.argmax(supports))]
        flags[found], evidence[found] = True, 0


def _of_own_language(documents: Documents, lists: Sequence[np.ndarray], spelled: np.ndarray) -> np.ndarray:
    """Flags the listed words that stand mostly in texts of their list's language."""
    cells = (np.ones(len(documents.ids), bool), documents.ids, documents.offsets)
    holds = sparse.csr_matrix(cells, (len(documents), len(spelled)), copy=True)
    holds.sum_duplicates()
    listed = np.zeros((len(spelled), len(lists)), np.float32)
    for language, ids in enumerate(lists):
        listed[ids, language] = 1
    hits = holds @ listed
    evident = hits.max(axis=1) >= np.maximum(_FEWEST_SIGNS, _LEAST_TEXT_SHARE * (holds @ spelled.astype(np.float32)))
    # Of languages that fit a text equally well, the one that is commoner in the corpus takes it.
    ranks = hits + hits.sum(axis=0) / (hits.sum() + 1)
    present = np.bincount(ranks[evident].argmax(axis=1), minlength=len(lists)) >= _FEWEST_SIGNS
    written_in = np.eye(len(lists), dtype=np.float32)[(ranks * present).argmax(axis=1)] * present
    return 2 * (holds.T @ written_in * listed).sum(axis=1) > holds.getnnz(axis=0)


@functools.cache
def _lists() -> list[set[str]]:
    """Returns each language's words, spelled as the tokenizer leaves them."""
    # Importing bm25s would start JAX where that is installed, and JAX takes most of a GPU's memory.
    short = runpy.run_path(str(importlib.metadata.distribution("bm25s").locate_file("bm25s/stopwords.py")))
    lists = {language: set(short[name]) for language, name in _SHORT_LISTS.items()}
    lists |= {language: set(get_stop_words(language)) for language in _FURTHER_LANGUAGES}
    lists["en"] -= _NOT_ENGLISH
    entries = ([*lists[language], *_ADDITIONS.get(language, "").split()] for language in sorted(lists))
    return [{unicodedata.normalize("NFKC", word.strip('",')).casefold() for word in words} for words in entries]
