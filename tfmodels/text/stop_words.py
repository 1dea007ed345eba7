"""English function words, which would otherwise fill every topic."""

from collections.abc import Sequence

import numpy as np

_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could did do
    does doing for from had has have having he her here him his how i if in into is it its just me more most my no nor
    not now of off on once only or other our out over own please same she should so some still such than that the
    their them then there these they this those through to too until up us very was we were what when where which
    while who whom why will with would you your
"""
# The tokenizer splits "don't" into don, ' and t.
_FRAGMENTS = "aren couldn d didn doesn don hadn hasn haven isn ll m re s shouldn t ve wasn weren won wouldn"
_STOP_WORDS = frozenset(f"{_WORDS} {_FRAGMENTS}".split())
_ENGLISH_SHARE = 0.15


def find_stop_words(words: Sequence[str], counts: np.ndarray) -> np.ndarray:
    """Returns a flag for each word that is a stop word. None is, unless the counts are those of English prose."""
    listed = np.array([word in _STOP_WORDS for word in words])
    evidence = listed & np.array([len(word) > 1 for word in words])
    return listed & (counts[evidence].sum() >= _ENGLISH_SHARE * counts.sum())
