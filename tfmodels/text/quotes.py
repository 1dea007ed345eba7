"""The shapes by which a mail shows where its sender's own words end, as regular expressions.

They go by dates, addresses and punctuation, and so hold in any language. A few words add what no shape can tell.
"""

import tensorflow as tf

from tfmodels.text.markup import OPEN
from tfmodels.text.patterns import either, replace

ATTRIBUTION, HEADER, MARKER = "\x04", "\x05", "\x06"
"""What `mark_quotes` puts before "On Monday, Ann wrote:", before a header block, and before a line to reply above."""

_COLON = r" ?[:：]"
_LETTER = r"[A-Za-z\x{C0}-\x{1FFF}\x{3040}-\x{D7AF}]"
_CAPITAL = r"[A-ZÀ-Þ\x{100}-\x{24F}\x{391}-\x{3A9}\x{400}-\x{42F}\x{531}-\x{1FFF}\x{3040}-\x{D7AF}]"
_ADDRESS = r"[\w.+-]+@[\w-]+\.[\w.-]+"
_BRACKETED = rf"[<\[(] ?(?:mailto:)?{_ADDRESS} ?(?:<[^\s>]*> ?)?[>\])]"
_TIME = r"\d(?:[:.時]|시 )\d\d"
_DAY = r"(?:(?:19|20)\d\d|\d[/.-]\d\d?[/.-]\d\d)"
_STAMP = rf"(?:{_DAY}[^\n:]*{_TIME}|\d:\d\d[^\n]*{_DAY})"
_NAME = rf"{_CAPITAL}\S+(?: {_CAPITAL}\S*)*"

# Without an address, an English line must end in "wrote": "On 3/3/2025 at 10:42, Amazon charged me:" is prose.
_ON_ABROAD = "Am|Le|El|Il|Op|Em|Den|Dne|W dniu"
_SIGNED = either(
    rf".*{_STAMP}.*{_BRACKETED}\S*(?: \S+){{0,3}}",
    rf".*{_BRACKETED}.*{_STAMP}\S*(?: \S+){{0,4}}",
    rf"(?:{_ON_ABROAD})(?: \S+){{0,5}} \S*{_STAMP}(?: \S+)?(?:,| [a-z]+) (?:{_NAME}|{_ADDRESS})(?: \S+){{0,2}}",
    rf"On .*(?:, {_NAME}|{_BRACKETED}|{_STAMP}.*) wrote",
)
_ATTRIBUTION = either(
    rf"{_SIGNED}{_COLON}\n",
    rf"---+ ?\S.*{_STAMP}.* wrote ?---+\n",
    rf"(?:{_NAME} )?(?:{_NAME}|{_BRACKETED}|{_ADDRESS}) wrote:\n[>{OPEN}]",
)

KEY = rf"\*?{_LETTER}+(?:[ -]{_LETTER}+){{0,2}}\*?{_COLON}"
ENVELOPE = rf"{KEY}.*(?:{_ADDRESS}|{_STAMP})\S*(?: \S+){{0,2}}"
"""A header's line that gives addresses or a date."""

_FIELD = rf"(?:>*{KEY}.*\n)"
_DATE = rf">*{KEY}.*{_STAMP}.*\n"
_WORDED = rf">*{KEY}\*? ?[\[#\"]?{_LETTER}"
_SUBJECT = rf">*{KEY}\*? ?{_LETTER}{{1,4}}{_COLON} ?\S"  # one with a prefix, such as "Re:"
# In most languages the word for "from" is the shortest that a field can have.
_FROM = rf">*\*?(?:From|Från|Fra|[A-EG-QS-Z][a-z]{{1,2}}|[^\x00-\x7f]{{1,6}}|보낸 사람)\*?{_COLON}"
_ADDRESSED = either(rf">*{KEY}[^\n:：]*{_BRACKETED}.*\n", rf"{_FROM}.*{_ADDRESS}.*\n")
_SENDER = either(_ADDRESSED, rf"{_FROM}\*? ?\"?{_CAPITAL}[^\n\d]*\n")
_TITLE = r"--+ ?[^\n\d -][^\n\d-]*(?:-[^\n\d-]+)?--+"
_OUTLOOK_TITLE = rf"-----{_LETTER}[^\n\d]*{_LETTER}-----"
_RULE = rf"(?:>*(?:[-_=]{{4,}}|{_TITLE})\n)"
_HEADER = either(
    # Apple Mail announces a forward with a sentence, which in any language ends in a colon.
    rf">*[^\n:：]+{_COLON}\n(?:{OPEN}\n)?{_SENDER}{_FIELD}{{0,2}}>*{KEY}.*{_DAY}",
    rf"{_RULE}?{_ADDRESSED}(?:{_DATE}{_FIELD}|{_FIELD}{{1,3}}{_DATE})",
    rf"{_RULE}?{_SENDER}(?:{_DATE}{_FIELD}{_WORDED}|{_FIELD}{{1,4}}{_SUBJECT})",
    rf"{_RULE}{_FIELD}{{0,2}}(?:{_SENDER}{_FIELD}{{0,2}}{_DATE}|{_DATE}{_ADDRESSED})",
    rf">*(?:{_TITLE}\n{_ADDRESSED}|{_OUTLOOK_TITLE}\n{_SENDER})",
)

_ORNAMENT = r"[-—–_=#~<>/\\ ]*(?:#-|-#|[-—–]{2}|==|__)[-—–_=#~<>/\\ ]*"
_SENTENCE = rf"(?:(?:{_LETTER}+(?:[-'’]{_LETTER}+)*,? ){{3,}}{_LETTER}+[.!]?|[\x{{3000}}-\x{{9FFF}}]{{8,}})"
_REPLY_ABOVE = r"[^\w\n]*(?i:(?:please )?(?:reply|write|type|respond)(?: \w+){0,3} above this line)[\w ]*[^\w\n]*"
_MARKER = either(_ORNAMENT + _SENTENCE + _ORNAMENT, _OUTLOOK_TITLE, _REPLY_ABOVE) + r"\n"

# Only words tell a forward from a reply, and a marker from a heading. Where none does, it is left to the classifier.
FORWARD_PREFIX = r"(?:\[[^\]]*\] )?(?i:fwd?|wg|tr|rv|enc|doorst|转发|轉寄|転送) ?[:：]"
REPLY_PREFIX = r"(?:\[[^\]]*\] )?(?i:re|aw|sv|antw|odp|res|答复|回复|回覆) ?[:：]"
FORWARD_TITLE = r"\A-{10} .* -{9}$"  # Gmail's, in any language
FORWARD_TITLE += r"|\A-.*(?i:forward|weitergel|transfér|reenvi|inoltr|doorgest|encaminh|пересл|转发|転送)"
ABOVE = r"\A##-|\A-----\S+ (?:Message|Nachricht|d.origine|original)"
ABOVE += r"|(?i:above this|oberhalb|über dieser|dessus|encima|sopra|acima|boven|powyżej|ovanför|выше|над |上)"
DESK = r"(?i:\b(?:support|soporte|suporte|help|service|desk|info|contact|kontakt|no-?reply|customer|kunden))"

ON = rf"(?:On|{_ON_ABROAD}) (?:[^\s:]+ ){{0,2}}\d[^\n:]{{0,28}}{_TIME}"
"""How attributions begin, which matters only where one shares a line with other words."""

_BREAKS = {
    # Lines that were wrapped.
    rf"(?m)(^>*{KEY}.*)\n>*([^\n:：]*(?:mailto:)?{_ADDRESS}[>\]][^\n:：]*$)": r"\1 \2",
    rf"(?m)(\d:\d\d[^\n.!?:]*)\n>*((?:\S+ )?<?{_ADDRESS}>(?: \S+){{0,2}}{_COLON}$)": r"\1 \2",
    rf"(?m)({_ADDRESS}>(?: \S+)?)\n>*([a-zé]+(?: [a-zé]+)?{_COLON}$)|\n>*(wrote:$)": r"\1 \2\3",
    # Mail whose line breaks were lost.
    rf" ([A-Z][a-z]{{1,3}}: [^\n:]*(?:\[mailto:[^\n:]*)?) (\S+{_COLON} [^\n:]*{_DAY}[^\n:]*(?::\d\d)+[^\n:]*)"
    rf" (\S+{_COLON} [^\n:]*) (\S+{_COLON} \S+ ?\S*)": "\n\\1\n\\2\n\\3\n\\4\n",
    rf"(?:\A| )(On \w+, {_NAME} wrote|{ON}[^\n:]*?) ?: ?>": "\n\\1:\n>",
    rf"(?:\A| )({ON}[^\n:]*(?:{_BRACKETED}[^\n:]*|wrote):) ": "\n\\1\n",
    rf"([^\n>]) (?:({_TITLE}|_{{5,}})\n|(##-[^\n#]*-##|--+[^\n-]* above this line --+) ?)": "\\1\n\\2\\3\n",
    # A subject that was joined to the first line.
    rf"\A(?:(.*?) )??((?:{ON}.*{_COLON}|On \w+, {_NAME} wrote:)\n)": "\\1\n\\2",
    rf"\A(.+) ({_LETTER}+{_COLON}.*\n{_FIELD}{{2}})": "\\1\n\\2",
}


def tidy(texts: tf.Tensor) -> tf.Tensor:
    """Returns texts with single spaces, no blank lines, and each line's first three `>` marks side by side."""
    texts = replace(replace(texts, r"\r\n?", "\n"), r"[\x{AD}\x{200E}\x{200F}\x{202A}-\x{202E}\x{FEFF}]", "")
    texts = replace(texts, r"[\t\x{A0}\x{202F}\x{3000} ]{2,}|[\t\x{A0}\x{202F}\x{3000}]", " ")
    texts = replace("\n" + texts + "\n", r" ?\n(?:[ >]*\n)* ?", "\n")
    return replace(replace(texts, r"\n(>) ?(>?) ?(>?)[> ]*", "\n\\1\\2\\3"), r"\A\n", "")


def mark_quotes(texts: tf.Tensor) -> tf.Tensor:
    """Returns tidy texts with a mark at the start of each line that begins a quote."""
    for pattern, lines in _BREAKS.items():
        texts = replace(texts, pattern, lines)
    texts = tidy(texts)
    for mark, pattern in ((HEADER, _HEADER), (MARKER, ">*" + _MARKER), (ATTRIBUTION, ">*" + _ATTRIBUTION)):
        texts = replace(texts, f"(?m:^){pattern}", rf"{mark}\0")
    return texts
