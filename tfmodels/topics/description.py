"""The words that a topic is shown by. Chinese and Japanese are modelled by character, and shown by word."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from tfmodels.text.documents import Documents
from tfmodels.text.privacy import Spread
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.model import TopicModel

_SHOWN = 10
_SEGMENTED_TOKENS = 200_000

_HAN, _HIRAGANA, _KATAKANA = "々\u3400-\u9fff\U00020000-\U0003ffff", "\u3041-\u309f", "\u30a1-\u30fa\u30fc"
_CHARACTER = re.compile(f"[{_HAN}{_HIRAGANA}{_KATAKANA}]")
_KANA = re.compile(f"[{_HIRAGANA}{_KATAKANA}]")
# A change of script ends a Japanese word. A lone kanji keeps its ending, up to a particle.
_JAPANESE_WORD = re.compile(f"[{_KATAKANA}]{{2,}}|[{_HAN}]{{2,}}|[{_HAN}](?:(?![がのはを])[{_HIRAGANA}])+")
_FUNCTION_TAGS = tuple("cdefmopqruy")  # jieba's conjunctions, adverbs, numerals, prepositions, pronouns and particles


def describe(model: TopicModel, documents: Documents, families: np.ndarray, words: Sequence[str]) -> dict[str, Any]:
    """Returns each topic's "top_words", which tell it from the others, and their "coherence" in the documents."""
    best = model.telling_words(_SHOWN)
    if any(_CHARACTER.fullmatch(words[word]) for word in best.ravel()):
        sample = documents.head(int(np.searchsorted(documents.offsets[:-1], _SEGMENTED_TOKENS)))
        segmented, longer_words, counts = _count_whole_words(model, sample, words)
        # A name that only one text has may be spelt with characters that many have.
        if (shared := Spread.of([segmented], longer_words, families[: len(sample)]).shared).any():
            counts *= shared[:, None]
            by_word = TopicModel(counts.sum(axis=0) / counts.sum(), counts / counts.sum(axis=0), model.window)
            best, documents, words = by_word.telling_words(_SHOWN), segmented, longer_words
    return {
        "top_words": [[words[word] for word in topic if words[word]] for topic in best],
        "coherence": coherence(best, documents).round(4).tolist(),
    }


def _count_whole_words(
    model: TopicModel, documents: Documents, words: Sequence[str]
) -> tuple[Documents, list[str], np.ndarray]:
    """Returns the documents as whole words, those words, and `[words, topics]` how often each topic has each.

    A word takes the mean of its characters' p(z|w,d).
    """
    numbers = {"": UNKNOWN}
    ids, lengths, parts = [], np.zeros(len(documents), int), []
    known = model.known[documents.ids]
    for row, (offset, document) in enumerate(zip(documents.offsets[:-1].tolist(), documents, strict=True)):
        for word, start, end in whole_words([words[token] for token in document]):
            if places := [place for place in range(offset + start, offset + end) if known[place]]:
                ids.append(numbers.setdefault(word, len(numbers)))
                lengths[row] += 1
                parts += [(1 / len(places), ids[-1], place, row) for place in places]
    table = np.array(parts).reshape(-1, 4)
    whole, tokens, rows = table[:, 1:].astype(int).T
    shares = model.phi[documents.ids[tokens]] * model.transform(documents)[rows]
    weights = scipy.sparse.csr_matrix((table[:, 0], (whole, np.arange(len(whole)))), (len(numbers), len(whole)))
    counts = weights @ (shares / shares.sum(axis=1, keepdims=True))
    return Documents.from_lengths(np.array(ids), lengths), list(numbers), counts + 1e-9


def whole_words(tokens: list[str]) -> Iterator[tuple[str, int, int]]:
    """Yields a text's words, each with the range of its tokens. Function words and lone characters are left out."""
    japanese, start = any(map(_KANA.match, tokens)), 0
    for unspaced, group in itertools.groupby(tokens, lambda token: bool(_CHARACTER.fullmatch(token))):
        run = list(group)
        if not unspaced:
            yield from ((word, place, place + 1) for place, word in enumerate(run, start))
        elif japanese:
            found = _JAPANESE_WORD.finditer("".join(run))
            yield from ((word.group(), start + word.start(), start + word.end()) for word in found)
        else:
            import rjieba  # here, since it takes a quarter of a second to read its dictionary

            end = start
            for word, tag in rjieba.tag("".join(run)):
                end += len(word)
                if len(word) > 1 and not tag.startswith(_FUNCTION_TAGS):
                    yield word, end - len(word), end
        start += len(run)


def coherence(top_words: np.ndarray, documents: Documents) -> np.ndarray:
    """Returns each topic's mean NPMI over pairs of its words: 1 if they always share a document, -1 if never.

    Args:
        top_words: `[topics, count]` word ids.
        documents: The texts in which co-occurrence is counted.
    """
    shape = (len(documents), max(documents.ids.max(), top_words.max()) + 1)
    counts = scipy.sparse.csr_matrix((np.ones(len(documents.ids)), documents.ids, documents.offsets), shape, copy=True)
    present = (counts > 0).astype(np.float64).tocsc()
    first, second = np.triu_indices(top_words.shape[1], 1)
    scores = np.zeros(len(top_words))
    for topic, words in enumerate(top_words if len(first) else ()):
        shares = (present[:, words].T @ present[:, words]).toarray() / len(documents)
        together, apart = shares[first, second], shares[first, first] * shares[second, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(together / apart) / -np.log(together)
        scores[topic] = np.select([together == 0, together == 1], [-1, 1], npmi).mean()
    return scores
