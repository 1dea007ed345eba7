"""From HTML to the text that a reader would see, in the graph.

Every pattern that looks for a closing mark also stops at the text's end, which keeps the time linear.
"""

import html
from html.entities import html5, name2codepoint

import numpy as np
import tensorflow as tf

from tfmodels.text.patterns import Pieces, count, either, fingerprints, has, look_up, replace

OPEN, CLOSE, DIVISION = "\x01", "\x02", "\x03"
"""The lines that stand for `<blockquote>`, for its end, and for a `<div>` that is named as a quote."""

_BASE64 = "[A-Za-z0-9+/]"
_IMAGE = either(
    rf"data:[\w/+.;=-]*;base64,(?:{_BASE64}|[=%]|&#\w+;|\r?\n{_BASE64}{{16}})*",
    rf"(?m:^(?:{_BASE64}{{60,}}\r?\n)+{_BASE64}{{60,}}=*(?:\r?\n{_BASE64}+=*\r?$)?)",
    r"\[cid:[^\s\[\]]+\]",
)


def _tag(names: str) -> str:
    """Matches the tags of these names, in one case and with real attributes: not `List<Table>` or `a<b and c>d`."""
    value = r"""\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+)"""
    attributes = rf"\s+(?:[\w:-]+{value}|nowrap|noshade|hidden|open)(?:\s*[\w:-]+(?:{value})?)*"
    return rf"</?{either(*names.split(), *names.upper().split())}(?:{attributes})?\s*/?>"


_CODE = r"```(?s:.*?)```|`[^`\n]*<[^`\n]*`"
# Without one of these, a tag is a word of the sender's: "the <table> is too wide".
_HTML = r"(?im:</[\w:]+\s*>|<(?:br|hr|p)\s*/?>|<[\w:]+\s[^<>]*=|^\s*<[\w!?])"
_UNSEEN = [rf"<{name}(?:\s[^<>]*)?>" for name in ("head", "script", "style")]
_HIDDEN = either(
    *(rf"(?is:{tag}.*?</{name}\s*>)" for tag, name in zip(_UNSEEN, ("head", "script", "style"), strict=True)),
    r"<!--(?s:.*?)-->",
)
_UNCLOSED = rf"(?is:{either(*_UNSEEN, '<!--')}.*)"
_INDENT = r"(?is:<blockquote\s[^<>]*border: ?none[^<>]*>(.*?)(?:</blockquote>|\z))"
_INLINE = _tag("a abbr b big cite code del em font i ins kbd label mark q s small span strike strong sub sup tt u wbr")
_BLOCK = either(
    _tag(
        "address article body br caption center col colgroup dd details div dl dt figcaption figure footer h[1-6] head "
        "header html img li link main meta nav ol p picture pre section summary table tbody td tfoot th thead tr ul"
    ),
    r"</?(?:[movwx]|st1):\w+(?:\s[^<>]*)?/?>",  # Microsoft Office's own tags
    r"<!(?i:doctype|\[if|\[endif)[^<>]*>|<\?xml[^<>]*>",
)
_LINES = {
    OPEN: r"(?i:<blockquote(?:\s[^<>]*)?>)",
    CLOSE: r"(?i:</blockquote\s*>)",
    DIVISION: r"""<div\s[^<>]*\b(?:class|id)=["']?[\w -]*[_-]quoted?\b[^<>]*>""",
    "_____": _tag("hr"),
    "": _BLOCK,
}
_ESCAPES = {"<": "lt|#0*60|#x0*3c", ">": "gt|#0*62|#x0*3e", '"': "quot|#0*34|#x0*22", "'": "apos|#0*39|#x0*27"}
_TAG_END = r"(?:/[a-z]+\d?|br ?/?)"

# Mathematics is left out: `&sum;` and `&part;` are more often C.
_NAMED = {name: chr(code) for name, code in name2codepoint.items() if code < 0x2200} | {"apos": "'"}
_NAMED |= {name[:-1]: letter for name, letter in html5.items() if name[-1] == ";" and "\xc0" <= letter < "\u0250"}
_NUMBER = r"&#(?:[0-9]{1,7}|[xX][0-9A-Fa-f]{1,6});"
_DIGITS = np.array([max("0123456789abcdef".find(chr(byte).lower()), 0) for byte in range(128)], np.int32)
_FIRST_CODES = [ord(html.unescape(f"&#{code};") or " ") for code in range(160)]  # `&#146;` is Windows's apostrophe


def strip_images(texts: tf.Tensor) -> tf.Tensor:
    """Returns texts, which need not be valid UTF-8, without the images and attachments that are encoded in them."""
    return replace(texts, _IMAGE, "")


def strip_markup(texts: tf.Tensor) -> tf.Tensor:
    """Returns valid UTF-8 texts without their tags and with their entities decoded. A block becomes a line."""
    texts = unescaped = replace(replace(texts, r"[\x00-\x08]", " "), "&(?:amp;)+", "&")
    for character, names in _ESCAPES.items():
        unescaped = replace(unescaped, f"(?i)&(?:{names});", character)
    # HTML that quotes a few tags has more of its own. Otherwise all of it was escaped.
    ends, all_ends = (count(each, f"(?i)<{_TAG_END}>") for each in (texts, unescaped))
    texts = tf.where(all_ends > 2 * ends, unescaped, texts)
    texts = replace(texts, rf"({_CODE})|{_HIDDEN}|({_UNCLOSED})", r"\1\2")
    wrapped = has(texts, r"(?i)<br\b|</p>") & ~has(texts, r"(?i)<pre\b|pre-wrap|```|\n(?:>|&gt;|#)")
    texts = tf.where(wrapped, replace(texts, r"[\r\n]+", " "), texts)

    pieces = Pieces.around(replace(texts, _INDENT, "\n\\1\n"), either(_CODE, *_LINES.values(), _INLINE))
    values = pieces.values
    for line, pattern in _LINES.items():
        values = replace(values, rf"\A{pattern}\z", f"\n{line}\n")
    return _decode_entities(tf.where(has(texts, _HTML), pieces.join(replace(values, rf"\A{_INLINE}\z", "")), texts))


def _decode_entities(texts: tf.Tensor) -> tf.Tensor:
    pieces = Pieces.around(texts, rf"{_NUMBER}|&[A-Za-z]+\d*;")
    values = pieces.values
    digits = tf.strings.substr("0000000" + tf.strings.substr(values, 0, 10), -8, 7)
    digits = tf.gather(_DIGITS, tf.minimum(tf.cast(tf.io.decode_raw(digits, tf.uint8), tf.int32), 127))
    base = tf.where(has(values, r"\A&#[xX]"), 16, 10)
    codes = tf.reduce_sum(tf.reshape(digits, [-1, 7]) * tf.expand_dims(base, 1) ** tf.range(6, -1, -1), axis=1)
    codes = tf.where(codes < len(_FIRST_CODES), tf.gather(_FIRST_CODES, codes % len(_FIRST_CODES)), codes)
    characters = tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=tf.range(tf.size(codes) + 1), output_encoding="UTF-8"
    )
    with tf.init_scope():
        names = fingerprints(tf.constant([f"&{name};" for name in _NAMED])).numpy()
    places, named = look_up(fingerprints(values), names)
    values = tf.where(named, tf.gather(list(_NAMED.values()), places), values)
    return pieces.join(tf.where(tf.strings.regex_full_match(values, _NUMBER), characters, values))
