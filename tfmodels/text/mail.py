"""Mail as it arrives: telling its sender's own words from what it quotes, in the graph.

Each line gets a level: 0 for the sender's own, 1 for the message that they quote, 2 for the one before it, and so on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfmodels.text import quotes
from tfmodels.text.boilerplate import strip_banner, strip_boilerplate
from tfmodels.text.markup import CLOSE, DIVISION, OPEN, strip_images, strip_markup
from tfmodels.text.patterns import Pieces, begins, either, has, replace
from tfmodels.text.quotes import ATTRIBUTION, HEADER, MARKER

RAW_BYTES, MARKUP_BYTES = 2**24, 2**20
"""Where a mail is cut with its inline images, and then without them."""

SIGNS = either(
    r"[<>]|&#?\w+;|;base64,|\[cid:|[A-Za-z0-9+/]{60}",
    r"[-—–_=#]{2}|[:：](?s:.*)[\n\r]|[\n\r].*[:：]|:.*\d:\d\d|\d:\d\d.*:",
    r"(?i:extern|outside|this line|sent from)|[A-Z]{4}.*[:!\]]",
)
"""A text with none of these is plain, and is left as it is."""

CLAUSE, SENTENCE, ENOUGH = 3, 5, 6
"""The fewest words that say something: above a reply's quote, above any quote, and so that they are no mere note."""

_LEVELS = 6
_WORD = either(r"[^\s,.;:!?]*[A-Za-z\x{C0}-\x{1FFF}\x{AC00}-\x{D7AF}][^\s,.;:!?]* ", r"[\x{3040}-\x{9FFF}]{2}")
_WORD = either(_WORD, r"[\x{E00}-\x{EFF}]{4}", r"\d\S* ")


class Mail(NamedTuple):
    """The parts of a batch of mails; all `[batch]`.

    Attributes:
        own: The sender's own lines.
        quote: The quoted lines, back to the first message that says something.
        both: The lines of those two, in their order.
        words: About how many words the own lines have, without greetings, names and other scraps.
        answered: Whether the quote is certainly what the sender answers.
        forwarded: Whether it is announced as a forward.
        shown: Whether it is there to be read: a forward, or a quotation in the sender's text.
        cut: Whether the mail was too long.
    """

    own: tf.Tensor
    quote: tf.Tensor
    both: tf.Tensor
    words: tf.Tensor
    answered: tf.Tensor
    forwarded: tf.Tensor
    shown: tf.Tensor
    cut: tf.Tensor

    @property
    def message(self) -> tf.Tensor:
        """What the mail is about, as far as its shape tells."""
        return tf.where(self.shown | (self.words < tf.where(self.answered, CLAUSE, SENTENCE)), self.both, self.own)

    @property
    def widest(self) -> tf.Tensor:
        """All that it may be about. A note that is the same above every forward is boilerplate only next to those."""
        return tf.where(self.answered, self.message, self.both)


class _Trail(NamedTuple):
    """How the lines of a batch lie in their mails.

    Attributes:
        levels: Each line's level.
        frame: Whether it only introduces a quote, or gives that one's addresses or date.
        announces: Whether it begins a quote that is there to be read.
        answered: For each mail, whether its first quote is certainly what the sender answers.
        quotation: For each mail, whether nothing but marks sets a quote apart, as in Markdown.
    """

    levels: tf.Tensor
    frame: tf.Tensor
    announces: tf.Tensor
    answered: tf.Tensor
    quotation: tf.Tensor


def read_mail(texts: tf.Tensor, boilerplate: Sequence[int] = ()) -> Mail:
    """Splits `[batch]` strings, which need not be valid UTF-8, and leaves out their markup and their boilerplate."""
    bare = strip_images(tf.strings.substr(texts, 0, RAW_BYTES))
    cut = (tf.strings.length(texts) > RAW_BYTES) | (tf.strings.length(bare) > MARKUP_BYTES)
    bare = strip_markup(tf.strings.unicode_transcode(tf.strings.substr(bare, 0, MARKUP_BYTES), "UTF-8", "UTF-8"))
    lines = Pieces.between(quotes.mark_quotes(strip_banner(quotes.tidy(bare))), "\n")
    content = replace(lines.values, rf"\A[{OPEN}-{MARKER}>]+", "")
    levels, frame, announces, answered, quotation = _find_trail(lines, content)

    field = begins(content, quotes.KEY) & (levels > 0)
    subject = tf.where(field, replace(content, rf"\A{quotes.KEY}\*? ?", ""), tf.where(lines.first, content, ""))
    answered |= lines.any(begins(subject, quotes.REPLY_PREFIX))
    content = strip_boilerplate(lines, tf.where(frame, "", content), boilerplate)

    def by_level(numbers: tf.Tensor, levels: tf.Tensor) -> tf.Tensor:
        cells = lines.rows * _LEVELS + tf.clip_by_value(levels, 0, _LEVELS - 1)
        sums = tf.math.unsorted_segment_sum(tf.cast(numbers, tf.int32), cells, lines.batch * _LEVELS)
        return tf.reshape(sums, [-1, _LEVELS])

    words = by_level(tf.where(field | begins(lines.values, ATTRIBUTION), 0, _count_words(content)), levels)
    passes_on = by_level(begins(subject, quotes.FORWARD_PREFIX), levels) + by_level(announces, levels - 1) > 0
    says = tf.cast((words >= CLAUSE) & ~passes_on & (tf.range(_LEVELS) > 0), tf.int32)
    deepest = tf.reduce_sum(tf.cast(tf.cumsum(says, axis=1) < 1, tf.int32), axis=1)
    read = (tf.minimum(levels, _LEVELS) <= lines.spread(deepest)) | lines.spread(quotation)
    content = tf.where(tf.equal(content, ""), "", content + "\n")
    own, quote, both = (lines.join(tf.where(part, content, "")) for part in (levels < 1, read & (levels > 0), read))
    form = ~lines.any((levels > 0) & ~field & ~frame & tf.not_equal(lines.values, CLOSE))  # no message below the fields
    forwarded = tf.gather(passes_on, 0, axis=1)
    return Mail(own, quote, both, tf.gather(words, 0, axis=1), answered, forwarded, forwarded | quotation | form, cut)


def _find_trail(lines: Pieces, content: tf.Tensor) -> _Trail:
    prose = lines.so_far(begins(content, "```") & ~has(content, "```.+```")) % 2 < 1
    opens, closes, division, attribution, header, marker = (
        begins(lines.values, mark) & prose for mark in (OPEN, CLOSE, DIVISION, ATTRIBUTION, HEADER, MARKER)
    )
    marks = tf.strings.length(lines.values) - tf.strings.length(content)
    marks -= tf.cast(begins(lines.values, f"[{OPEN}-{MARKER}]"), tf.int32)
    depth = tf.maximum(lines.so_far(opens) - lines.so_far(closes), 0) + tf.where(prose, marks, 0)
    named, introduces = attribution | header | marker, has(content, "[:：]$")

    # A quote with marks ends where those do. Any other runs to the end of the text, or of the marks around it.
    marked = attribution & (tf.roll(depth, -1, 0) > depth) & ~tf.roll(lines.first, -1, 0)
    says = (depth < 1) & (_count_words(content) > 0)
    trailing = opens & tf.equal(lines.so_far(says), lines.spread(lines.total(says)))
    trailing &= lines.first | ~tf.roll(introduces, 1, 0)
    starts = (named & ~marked) | (lines.spread(~lines.any(named)) & (division | trailing))
    outer, quotation = depth - tf.cast(opens, tf.int32) < 1, ~lines.any(starts | named)
    inside = (depth > 0) & ((lines.so_far(starts | named) > 0) | lines.spread(quotation))
    levels = lines.so_far(starts & outer) + tf.where(inside, depth + lines.so_far(starts & ~outer), 0)

    sure = marker & has(content, quotes.ABOVE)
    announces = (header & (introduces | has(content, quotes.FORWARD_TITLE))) | (marker & ~sure)
    envelope = tf.strings.regex_full_match(content, quotes.ENVELOPE) & lines.spread(lines.any(header)) & (levels > 0)
    joined = lines.first & ~begins(content, rf"{quotes.ON}|On \w+, ")  # to a subject, which must stay
    frame = (attribution & ~joined) | sure | envelope | (header & begins(content, "[-_=]"))
    sender = attribution | (header & begins(content, quotes.KEY))
    sender |= tf.roll(header & ~sender, 1, 0)
    answered = (marked | sure | (sender & has(content, quotes.DESK))) & (lines.so_far(named) < 2)
    return _Trail(levels, frame, announces, lines.any(answered), quotation)


def _count_words(lines: tf.Tensor) -> tf.Tensor:
    """Counts each line's words up to `ENOUGH`, if they make a clause. Those of "Hi Ann," or "FYI, see below" do not."""
    lines, counts = replace(lines, r"[,.;:!?]+(?: |$)|$", " ."), tf.constant(0)
    for least in (CLAUSE, SENTENCE, ENOUGH):
        counts = tf.where(has(lines, rf"{_WORD}{{{least}}}|{_WORD}{{{CLAUSE}}}.*{_WORD}{{{CLAUSE}}}"), least, counts)
    return counts
