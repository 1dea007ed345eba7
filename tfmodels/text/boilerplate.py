"""Banners, signatures, disclaimers and forms: finding those that recur in a corpus, and leaving them out of any text.

A text is cut into segments, each about a sentence. Only the hashes of the recurring ones are kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.text.patterns import CUT, WORD, Pieces, count, either, fingerprints, has, look_up, replace

SEVERAL_SEGMENTS = r"[\n.!?:。！？：]\s*\S|\s[A-Z\[]"
"""A text without this is one segment, and keeps it."""

_LEAST_TEXTS, _LEAST_SHARE = 5, 0.01
_MOST_SEGMENTS = 2000
_LEAST_WORDS, _LONG_WORDS = 6, 15
_LEAST_BYTES = 12
_MOSTLY, _SELDOM = 0.7, 0.2
_SAYS = r"(?:(?:^| )[a-zß-\x{1FFF}\x{AC00}-\x{D7AF}].*){3}|[\x{E00}-\x{EFF}]{12}|[\x{3040}-\x{9FFF}]{6}"
_MARKS = r"\x00-\x1F!-@\[-`{-\x{BF}\x{2000}-\x{303F}\x{FF00}-\x{FF20}"
_CONTACT = r"[\w.+-]+(@)|((?:\d[ ().-]*){5})\d[\d ().-]*|(//[^/\s]+)\S*"
_CODE = r"\w\.[\w$<>]+\(|[{};]\s*$"

_PART = r"(?:[^.!?\n]|\n[a-z])*"
_OUTSIDE = r"(?i:outside|extern|extérieur|estern|außerhalb|fuera|buiten)"
_LABEL = r"[\[*]*(?:[A-ZÀ-Þ]{4,}(?: [A-ZÀ-Þ]+)*|Caution|Warning|External(?: \w+)?)(?: ?[:!\]*]+| -)"
_THIS_MAIL = r"(?i:this (?:e-?mail|message) (?:\w+ ){1,3}(?:outside|an external)(?: [^\s.]+){1,4})"
_ADVICE = rf"{_PART}(?i:cli[cq]|klic?k|open|öffn|ouvr|abr[ai]){_PART}(?i:link|lien|enlace|attachm|anhäng){_PART}"
_ADVICE += rf"(?i:sender|safe|expéditeur|remitente|mittente|afzender){_PART}[.!]?"
_BANNER = either(
    rf"{_LABEL}{_PART}{_OUTSIDE}{_PART}[.!]\s{_ADVICE}",
    rf"(?:{_LABEL}\s*)?{_THIS_MAIL}\.\s{_ADVICE}",
    rf"(?:{_LABEL}\s*|This{_PART}\n){_THIS_MAIL}\.?(?m:$)",
    rf"[\[*]*EXTERN(?:AL|E)?(?: E-?MAIL| SENDER)?[:!\]*]+(?: ?(?i:do not|don't|never){_ADVICE})?",
    # That the sender is a new one: an address, and a link to a page on senders.
    r"\[?[A-Z][a-z]+ [a-z](?:[^A-Z\n]|E-Mail)*@\S+ [^\n@]*https?://\S*(?i:sender)\S*(?: \])?",
)


def strip_banner(texts: tf.Tensor) -> tf.Tensor:
    """Returns texts without the warnings that mail gateways put on top, or the line that a phone puts below."""
    for _ in range(2):
        texts = replace(texts, rf"\A((?:.*\n)??(?:.*? )??){_BANNER}(\s+\S)", r"\1\2")
    return replace(texts, r"(?m)^Sent from my \w+$", "")


def strip_boilerplate(lines: Pieces, content: tf.Tensor, boilerplate: Sequence[int]) -> tf.Tensor:
    """Returns the content of each line without its boilerplate, unless its text has no other words."""
    if not boilerplate:
        return content
    segments, keys = _segments(lines, content)
    found = look_up(fingerprints(keys), boilerplate)[1]
    kept = segments.join(tf.where(found, "", segments.values))
    # A word or two may be a form's heading in one text, and the request in another.
    passage = lines.total(segments.total(tf.where(found, tf.strings.length(keys), 0))) >= _LEAST_BYTES
    return tf.where(lines.spread(passage & lines.any(has(kept, WORD))), kept, content)


def _segments(lines: Pieces, content: tf.Tensor) -> tuple[Pieces, tf.Tensor]:
    """Returns the segments of each line, and their keys: the words, without numbers, addresses and links."""
    marked = replace(content, r"[.!?:][\])*\"']* +|[。！？：]", rf"\0{CUT}")
    # A subject may have been joined to the first sentence, so there any capital may begin a segment.
    head, tail = replace(marked, rf"{CUT}.*", ""), replace(marked, rf"\A[^{CUT}]*", "")
    segments = Pieces.between(tf.where(lines.first, replace(head, r" ([A-Z\[])", rf" {CUT}\1") + tail, marked))
    keys = replace(segments.values, r"https?://\S+|[\w.+-]+@[\w.-]+|\w*\d\w*", " ")
    keys = replace(keys, rf"[ {_MARKS}]{{2,}}|[{_MARKS}]", " ")
    keys = tf.strings.strip(keys)
    # A signature's contact details go by their domain or their first digits, from which they cannot be found.
    contact = tf.equal(keys, "") & has(segments.values, _CONTACT)
    hints = tf.strings.strip(replace(tf.where(contact, segments.values, ""), _CONTACT, r"\1\2\3"))
    return segments, tf.strings.lower(keys + hints)


class _Occurrences(NamedTuple):
    """Every segment with words in some messages, in order; all `[segments]`.

    Attributes:
        texts: The number of its message.
        keys: The number of its key.
        lines: The number of its line.
        says: Whether it has three words that are no names.
        whole_line: Whether it begins a line and is no sentence.
        introduces: Whether it ends in a colon.
        values: A hash of all of it, as it was typed.
    """

    texts: np.ndarray
    keys: np.ndarray
    lines: np.ndarray
    says: np.ndarray
    whole_line: np.ndarray
    introduces: np.ndarray
    values: np.ndarray


def find_boilerplate(messages: Sequence[str]) -> tuple[int, ...]:
    """Returns the hashes of the segments that recur in messages, but are not what those messages are about."""
    keys, found = _find_segments(messages)
    holds = sparse.csc_matrix((np.ones(len(found.keys), bool), found[:2]), (len(messages), len(keys))).astype(int)
    holders = holds.getnnz(0)
    common = np.argsort(-holders, kind="stable")[:_MOST_SEGMENTS]
    common = common[holders[common] >= max(_LEAST_TEXTS, _LEAST_SHARE * len(messages))]
    if not len(common):
        return ()
    holds, holders, typed = holds[:, common], holders[common], ~np.isin(found.keys, common)

    def share(flags: np.ndarray) -> np.ndarray:
        return np.bincount(found.keys, flags)[common] / np.bincount(found.keys)[common]

    # Segments that come in the same texts are one passage. A short one may be a subject or a stock phrase.
    together = (holds.T @ holds).toarray() >= _MOSTLY * np.maximum.outer(holders, holders)
    words = count(keys[common], WORD).numpy()
    sizes = together @ words
    long = sizes >= _LEAST_WORDS
    places, last_said = np.arange(len(typed)), np.full(len(messages), -1)
    np.maximum.at(last_said, found.texts[typed & found.says], places[typed & found.says])
    signs_off = share(found.whole_line & (last_said[found.texts] >= 0) & (places > last_said[found.texts])) >= _MOSTLY

    # A text that says nothing else is about its rarest passage, which is then a common request or an alert.
    bare = np.bincount(found.texts, found.says & ~np.isin(found.keys, common[long | signs_off]), len(messages)) == 0
    rarity = holds[bare].toarray() * (long & ~signs_off) / holders
    alone = (rarity > _MOSTLY * rarity.max(axis=1, keepdims=True)).sum(axis=0) > _SELDOM * holders
    # An error that many people paste follows their own "it says:".
    pasted = share(np.roll(found.introduces & typed, 1) & (np.roll(found.texts, 1) == found.texts)) > _SELDOM
    # What some people type alike, others put in other ways. Boilerplate has words that are its own.
    own_words = together @ _has_own_words(keys, np.bincount(found.keys), common)
    # Nor does it speak for its sender, or share a line with their sentences, unless it is a label or runs long.
    shares_line = share(np.isin(found.lines, found.lines[typed & found.says]) & ~found.introduces) > _MOSTLY
    spoken = has(keys[common], r"\b(?:i|my)\b").numpy() | (shares_line & (sizes < _LONG_WORDS))
    # "Order 4411" is there for its number.
    variants = np.bincount(np.unique([found.keys, found.values], axis=1)[0])[common]
    numbered = (variants > np.maximum(_SELDOM * holders, 1)) & (words < _LEAST_WORDS)

    chosen = ((long & ~spoken) | signs_off) & own_words & ~(alone | numbered | together @ pasted)
    return tuple(sorted(fingerprints(keys[common[chosen]]).numpy().tolist()))


def _find_segments(messages: Sequence[str]) -> tuple[np.ndarray, _Occurrences]:
    """Returns the distinct keys of the messages' prose, and where they occur."""
    lines = Pieces.between(replace(tf.constant(messages, tf.string), rf"{CUT}|```(?s:.*?)```", " "), "\n")
    segments, keys = _segments(lines, lines.values)
    prose = tf.not_equal(keys, "") & ~has(segments.values, _CODE)
    distinct, ids = tf.unique(keys[prose])
    says, sentence, introduces = (has(segments.values, pattern) for pattern in (_SAYS, r"[.!?。]\W*$", r"[:：]\W*$"))
    texts = tf.gather(lines.rows, segments.rows)
    values = fingerprints(tf.strings.strip(segments.values))
    columns = segments.rows, says, segments.first & ~sentence, introduces, values
    return distinct.numpy(), _Occurrences(texts[prose].numpy(), ids.numpy(), *(each[prose].numpy() for each in columns))


def _has_own_words(keys: np.ndarray, counts: np.ndarray, common: np.ndarray) -> np.ndarray:
    """Returns for each common key whether it has a word that occurs mostly in common ones."""
    words = tf.strings.split(replace(keys, r"[\x{3040}-\x{9FFF}]", r" \0 "))
    spellings, ids = tf.unique(words.values)
    uses = sparse.csr_matrix((np.ones(len(ids)), (words.value_rowids(), ids)), (len(keys), len(spellings)))
    return uses[common] @ (counts[common] @ uses[common] >= _MOSTLY * (counts @ uses)) > 0
