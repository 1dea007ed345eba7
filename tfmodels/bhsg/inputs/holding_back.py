"""Keeping a passage of a few texts out of training, as queries by which to choose the search's mix.

Word vectors memorise the texts that they learn from, so a learned passage would find its text far too easily.
"""

from collections.abc import Sequence

import numpy as np

_LEAST_WORDS = 24
_PASSAGE_WORDS = 32
_LEAST_TEXTS, _MOST_TEXTS = 50, 200
_MOST_SHARE = 1 / 8


def choose_held_back(texts: Sequence[str]) -> list[int]:
    """Returns the positions of the texts to cut a passage from; none if too few are long enough."""
    order = np.random.default_rng(0).permutation(len(texts))[: 50 * _MOST_TEXTS].tolist()
    long = [place for place in order if len(texts[place].split(maxsplit=_LEAST_WORDS)) >= _LEAST_WORDS]
    chosen = long[: min(_MOST_TEXTS, int(_MOST_SHARE * len(texts)))]
    return chosen if len(chosen) >= _LEAST_TEXTS else []


def cut_passage(text: str) -> tuple[str, str]:
    """Returns a passage from inside a text, and the rest, which keeps the title."""
    words = text.split()
    start = min(len(words) // 3, _PASSAGE_WORDS)
    return " ".join(words[start : 2 * start]), " ".join(words[:start] + words[2 * start :])
