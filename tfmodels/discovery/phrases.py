"""The words and phrases of a topic's texts, and which of them might name it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfmodels.discovery.inbox import Inbox
from tfmodels.text.encoder import OPENING
from tfmodels.text.privacy import sensitive
from tfmodels.topics.description import whole_words

Phrase = tuple[str, ...]

_CANDIDATES, _SHORT_CANDIDATES = 14, 6
_LONGEST_TOKENS, _LONGEST_WORDS = 8, 3
_JOINERS = {"'", "-"}
# Function words that a name needs: "card not working", "how long", "top up", "won't turn on".
_OPENERS = {"how", "no", "not", "cannot", "kein", "keine", "nicht", "pas", "não", "non", "niet", "не", "لا", "لم"}
_PARTICLES, _LAST_PARTICLES = {"up", "off", "out", "down"}, {"on", "in"}
_CUT_OPENER, _CUT_START = 1.5, 0.3  # Beside 1 for cutting a phrase off from the content word that follows it.


@dataclass
class Use:
    """A phrase's content words, the texts of one topic that have it, and how often it is cut out of a longer one."""

    parts: tuple[str, ...]
    texts: list[int] = field(default_factory=list)
    cuts: float = 0


def count_phrases(inbox: Inbox, texts: np.ndarray) -> tuple[Counter[str], dict[Phrase, Use]]:
    """Returns how many of the texts have each content word, and the uses of their phrases."""
    counts, uses, documents = Counter[str](), dict[Phrase, Use](), inbox.documents.take(texts).first(OPENING)
    # A name may become a class of an export, so no address or long number is part of one.
    hidden = np.split(sensitive(documents, inbox.words), documents.offsets[1:-1])
    for text, ids, private in zip(texts.tolist(), documents, hidden, strict=True):
        tokens = ["" if flag else inbox.words[token] for token, flag in zip(ids, private, strict=True)]
        if inbox.copies[text] > 1:  # Its codes are those of just one of its rows.
            tokens = ["" if any(map(str.isdigit, token)) else token for token in tokens]
        words = [
            (word, start, end)
            for word, start, end in whole_words(tokens)
            if len(word) > word.isascii() and (end - start > 1 or inbox.telling[ids[start]])
        ]
        counts.update(list(dict.fromkeys(word for word, _, _ in words)))
        for phrase, (parts, cut) in dict(_phrases(tokens, words)).items():
            use = uses.setdefault(phrase, Use(parts))
            use.texts.append(text)
            use.cuts += cut
    return counts, uses


def _phrases(
    tokens: list[str], words: list[tuple[str, int, int]]
) -> Iterator[tuple[Phrase, tuple[tuple[str, ...], float]]]:
    """Yields the runs from one content word to another in a clause, with those words, and whether more adjoin."""
    tokens = [*tokens, "", "", ""]  # also what lies before the first
    starts, ends = {start for _, start, _ in words}, {end for _, _, end in words}
    for first, (_, start, _) in enumerate(words):
        opener = 3 * ((tokens[start - 2], tokens[start - 1]) == ("'", "t") and start >= 3)
        opener = opener or int(tokens[start - 1] in _OPENERS)
        for last, (_, _, end) in enumerate(words[first : first + _LONGEST_WORDS], first):
            inside = tokens[start:end]
            if len(inside) > _LONGEST_TOKENS or not all(each[:1].isalnum() or each in _JOINERS for each in inside):
                break
            dash = tokens[end] == "-"
            ends_clause = not tokens[end + dash + 1][:1].isalnum()
            if tokens[end + dash] in _PARTICLES or (tokens[end + dash] in _LAST_PARTICLES and ends_clause):
                end += dash + 1
            parts, cut = tuple(word for word, _, _ in words[first : last + 1]), end in starts or tokens[end] == "-"
            if len(set(parts)) < len(parts):
                break
            yield tuple(tokens[start:end]), (parts, cut + (_CUT_OPENER if opener else _CUT_START * (start in ends)))
            if opener:
                yield tuple(tokens[start - opener : end]), (parts, cut)


def weigh_words(counts: Sequence[Counter[str]], texts: Sequence[int]) -> list[dict[str, float]]:
    """Returns p log(1 + p / q) for each topic's words, where p is their share of its texts and q that of the rest."""
    everywhere, total, weights = Counter[str](), sum(texts), []
    for own in counts:
        everywhere.update(own)
    for own, size in zip(counts, texts, strict=True):
        shares = {word: count / size for word, count in _shared(own).items()}
        others = {word: (everywhere[word] - own[word] + 1) / (total - size + 1) for word in shares}
        weights.append({word: share * math.log1p(share / others[word]) for word, share in shares.items()})
    return weights


def _shared(counts: dict) -> dict:
    """Returns what two texts have, or all if they share nothing."""
    return {key: count for key, count in counts.items() if count > 1} or counts


def candidates(uses: dict[Phrase, Use], weights: dict[str, float]) -> list[Phrase]:
    """Returns the phrases with the most telling words, and a few short ones, which may name a broader topic."""
    counts = _shared({phrase: len(set(use.texts)) for phrase, use in uses.items()})

    def promise(phrase: Phrase) -> float:
        use = uses[phrase]
        return sum(weights.get(word, 0) ** 0.3 for word in use.parts) * (len(use.texts) / (1 + use.cuts) ** 0.5) ** 0.4

    ranked = sorted(counts, key=promise, reverse=True)
    short = [phrase for phrase in ranked if len(phrase) <= 2]
    return list(dict.fromkeys(ranked[:_CANDIDATES] + short[:_SHORT_CANDIDATES]))


def spell(phrase: Phrase, texts: Sequence[str]) -> str:
    """Returns a phrase as most of these texts write it."""
    pattern = re.compile(r"\s*".join(map(re.escape, phrase)), re.IGNORECASE)
    found = (pattern.search(unicodedata.normalize("NFKC", text).replace("’", "'")) for text in texts)
    forms = Counter(" ".join(match.group().split()) for match in found if match)
    name = max(forms, key=lambda form: (forms[form], form), default=" ".join(phrase))
    return name[:1].upper() + name[1:] if name.partition(" ")[0].islower() else name
