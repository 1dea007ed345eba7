"""Function words of a corpus's languages, which would otherwise fill every topic."""

import functools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from stop_words import get_stop_words
from whoosh.lang.stopwords import stoplists

# Whoosh has Snowball's short lists. For those languages the other library's hold words such as "bill" and "cuenta".
_FURTHER_LANGUAGES = ("ar", "bg", "ca", "cs", "he", "hi", "id", "ko", "pl", "ro", "sk", "uk")
_ADDITIONS = {
    # Modal verbs, what the tokenizer leaves of contractions, quantifiers and greetings.
    "en": "also could please still us would aren couldn d didn doesn hadn hasn haven isn ll m re shouldn ve wasn weren "
    "won wouldn many much dear hello hi regards thank thanks",
    "de": "bitte dass schon seit worden wurde wurden",
    "fr": "cet cette ils les plus",
}
_HIRAGANA = set(map(chr, range(0x3041, 0x3097)))  # in which Japanese writes its particles and endings
_LEAST_SHARE = 0.05
_REDACTED = re.compile("xx+")


def find_stop_words(words: Sequence[str], counts: np.ndarray, *, characters: bool = False) -> np.ndarray:
    """Returns a flag for each word that is a redaction mark, or a stop word of a language that the counts show.

    A list counts only where its words are frequent, so "die" and "war" stay in English, and "a" among codes.

    Args:
        words: The vocabulary.
        counts: How often each word occurs.
        characters: Whether to flag Chinese and Japanese characters too, though they are also parts of other words.
    """
    places = {word: place for place, word in enumerate(words)}
    flags = np.array([bool(_REDACTED.fullmatch(word)) for word in words], bool)
    spelled = np.array([word[:1].isalpha() for word in words], bool) & ~flags
    evidence = counts * (spelled & np.array([len(word) > 1 or not word.isascii() for word in words], bool))
    languages = [*_lists(), *([_HIRAGANA, set(get_stop_words("zh"))] if characters else [])]
    lists = [np.array([places[word] for word in listed if word in places], int) for listed in languages]
    # Languages share words, so the likeliest takes its own first. One frequent word is no sign of a language.
    while True:
        supports = [evidence[ids].sum() - evidence[ids].max(initial=0) for ids in lists]
        if max(supports) <= _LEAST_SHARE * counts[spelled].sum():
            return flags
        found = lists[int(np.argmax(supports))]
        flags[found], evidence[found] = True, 0


@functools.cache
def _lists() -> list[set[str]]:
    """Returns each language's words, spelled as the tokenizer leaves them."""
    lists = {**stoplists, **{language: get_stop_words(language) for language in _FURTHER_LANGUAGES}}
    entries = ([*lists.get(name, ()), *_ADDITIONS.get(name, "").split()] for name in sorted({*lists, *_ADDITIONS}))
    return [{unicodedata.normalize("NFKC", word.strip('",')).casefold() for word in words} for words in entries]
