"""Naming topics by phrases from their own texts, and listing the words that tell them apart."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfmodels.data.copies import WORD
from tfmodels.discovery.inbox import Inbox, unit
from tfmodels.discovery.phrases import Phrase, Use, candidates, count_phrases, spell, weigh_words

_READ_TEXTS, _COPIES, _WORDS, _SPELLINGS = 150, 10, 10, 5
_LEAST_GAIN = 0.1  # what a further phrase must add to a heading
_RARE, _SHORT_NAME = 0.2, 16  # a share of the topic's texts; characters
_LOOSE, _LEAST_WIDENING = 0.55, 0.05  # cosines of a name with its topic's centre
# What a phrase gains or loses beside its cosine with its topic's centre.
_SUPPORT, _CUT, _EXTRA_TOKEN, _LONE_WORD, _RIVAL = 0.03, 0.15, 0.02, 0.06, 0.45


class Descriptions(NamedTuple):
    """Each topic's name and most telling words, and the names of the broader topics."""

    names: list[str]
    words: list[list[str]]
    broader: list[str]


class _Offer(NamedTuple):
    """A phrase that could name a topic, with what speaks for it apart from its meaning, and if its words are rare."""

    topic: int
    name: str
    phrase: Phrase
    bonus: float
    is_rare: bool


def describe_topics(
    inbox: Inbox, members: Sequence[np.ndarray], centres: np.ndarray, given: Sequence[str], broader: np.ndarray
) -> Descriptions:
    """Returns names that all differ. Of the phrases that are common in a topic and rare elsewhere, the encoder chooses.

    Args:
        inbox: The texts.
        members: Each topic's texts, in random order.
        centres: `[topics, width]`, the direction of their meanings.
        given: The name that the user gave each topic, or "".
        broader: Each topic's broader topic.
    """
    read = [np.repeat(texts, np.minimum(inbox.copies[texts], _COPIES))[:_READ_TEXTS] for texts in members]
    counts, uses = zip(*(count_phrases(inbox, texts) for texts in read), strict=True)
    weights, offers = weigh_words(counts, list(map(len, read))), []
    for topic, phrases in enumerate(uses):
        for phrase in candidates(phrases, weights[topic]):
            use = phrases[phrase]
            support, cut = len(use.texts) / len(read[topic]), use.cuts / len(use.texts)
            length = _LONE_WORD if len(phrase) == 1 else _EXTRA_TOKEN * max(len(phrase) - 4, 0)
            name = spell(phrase, [inbox.texts[text] for text in use.texts[:_SPELLINGS]])
            is_rare = max(counts[topic][word] for word in use.parts) < _RARE * len(read[topic])
            offers.append(_Offer(topic, name, phrase, _SUPPORT * math.log(support) - _CUT * cut - length, is_rare))
    vectors = inbox.embed([offer.name for offer in offers], centred=True)
    closeness = vectors @ centres.T
    names = _choose_names(offers, vectors, centres, given)
    sizes, headings = np.array(list(map(len, members))), list[str]()
    for own in (broader == number for number in range(broader.max() + 1)):
        heading = (own.sum() > 1 and _choose_heading(offers, closeness, uses, own * sizes)) or names[own.argmax()]
        headings.append(_numbered(heading, headings))
    words = [sorted(weight, key=weight.__getitem__, reverse=True)[:_WORDS] for weight in weights]
    return Descriptions(names, words, headings)


def _choose_names(
    offers: Sequence[_Offer], vectors: np.ndarray, centres: np.ndarray, given: Sequence[str]
) -> list[str]:
    """Gives each topic the best phrase that is left: near its own centre and far from the next nearest."""
    merits = [
        near[offer.topic] - _RIVAL * np.delete(near, offer.topic).max(initial=0) + offer.bonus
        for offer, near in zip(offers, vectors @ centres.T, strict=True)
    ]
    ranked = np.argsort(np.negative(merits), kind="stable").tolist()
    names, taken = list(given), set(map(_gist, given))
    for place in ranked:
        topic, name = offers[place][:2]
        if not names[topic] and _gist(name) not in taken:
            names[topic] = _numbered(_widened(place, offers, vectors, centres[topic]), names)
            taken.add(_gist(name))
    for topic in (topic for topic, name in enumerate(names) if not name):
        names[topic] = _numbered(next((offers[at].name for at in ranked if offers[at].topic == topic), "Other"), names)
    return names


def _widened(first: int, offers: Sequence[_Offer], vectors: np.ndarray, centre: np.ndarray) -> str:
    """Returns an offer's phrase, with one or two more if it is short and stands for only a part of its topic."""
    name, total = offers[first].name, vectors[first]
    short = [at for at, offer in enumerate(offers) if offer.topic == offers[first].topic and len(offer.phrase) <= 2]
    while len(name) <= _SHORT_NAME and name.count(" · ") < 2:
        free = [at for at in short if not _gist(offers[at].name) & _gist(name)]
        near, wider = unit(total[None])[0] @ centre, unit(total + vectors[free]) @ centre
        if (near > _LOOSE and not offers[first].is_rare) or wider.max(initial=-1) < near + _LEAST_WIDENING:
            break
        name, total = f"{name} · {offers[free[wider.argmax()]].name}", total + vectors[free[wider.argmax()]]
    return name


def _choose_heading(
    offers: Sequence[_Offer], closeness: np.ndarray, uses: Sequence[dict[Phrase, Use]], sizes: np.ndarray
) -> str:
    """Returns up to three short phrases that are common in the topics that have a size, and near to all of them."""
    own = sizes > 0
    short = [place for place, offer in enumerate(offers) if own[offer.topic] and len(offer.phrase) <= 2]
    phrases, near = [offers[place].phrase for place in short], closeness[short][:, own]
    texts = np.array([[len(each[phrase].texts) if phrase in each else 0 for phrase in phrases] for each in uses])
    # A phrase is worth more the more of these texts have it, and the fewer of the others do.
    worth = texts[own].sum(axis=0) ** 0.9 / texts.sum(axis=0) ** 0.6
    covered, names = np.zeros(own.sum()), list[str]()
    while short and len(names) < 3:
        gains = np.average(np.maximum(near - covered, 0), axis=1, weights=sizes[own])
        best = int(np.argmax(gains * worth))
        if gains[best] * (worth[best] > 0) <= _LEAST_GAIN * covered.mean():
            break
        names.append(offers[short[best]].name)
        covered = np.maximum(covered, near[best])
        worth *= [not _gist(offers[place].name) & _gist(names[-1]) for place in short]
    return " · ".join(names)


def _numbered(name: str, taken: Sequence[str]) -> str:
    folded = {each.casefold() for each in taken}
    forms = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    return next(form for form in forms if form.casefold() not in folded)


def _gist(name: str) -> frozenset[str]:
    """Returns what two names share if a reader could not tell them apart: "Card payments" and "payment card"."""
    stems = {word.removesuffix("s")[:6] for word in WORD.findall(name.casefold())}
    return frozenset(stems - {"a", "an", "my", "the"})
