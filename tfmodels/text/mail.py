"""Mail as it arrives: leaving out its markup and its quoted trail, in the graph.

This runs on every request, so it is a few regular expressions that seldom match. None counts repeats, which would
multiply the states of RE2's automaton.
"""

from html.entities import name2codepoint

import tensorflow as tf


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _tag(names: str) -> str:
    """Matches the tags of these names, in one case and with real attributes: not `List<Table>` or `a<b and c>d`."""
    value = r"""\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>"']+)"""
    attributes = rf"\s+(?:[\w:-]+{value}|nowrap|noshade|hidden|open)(?:\s*[\w:-]+(?:{value})?)*"
    return rf"</?{_any(*names.split(), *names.upper().split())}(?:{attributes})?\s*/?>"


_CODE = r"```(?s:.*?)```|`[^`\n]*<[^`\n]*`"
_INLINE = _any(
    _tag("a abbr b big code del em font i ins kbd mark s small span strike strong sub sup tt u wbr"),
    r"&(?:shy|zwn?j|#173|#820[345]);",
)
_ACCENTED = r"&([A-Za-z])(?:acute|caron|cedil|circ|grave|ring|slash|tilde|uml|zlig);"
_BLOCK = _any(
    *(rf"(?is:<{name}(?:\s[^<>]*)?>.*?</{name}\s*>)" for name in ("head", "script", "style")),
    _tag(
        "article body br caption center col colgroup dd details div dl dt figcaption figure footer h[1-6] head header "
        "hr html img li link main meta nav ol p picture pre section summary table tbody td tfoot th thead tr ul"
    ),
    r"</?(?:[movwx]|st1):\w+(?:\s[^<>]*)?/?>",  # Microsoft Office's own tags
    r"<!--(?s:.*?)-->|<!(?i:doctype|\[if|\[endif)[^<>]*>|<\?xml[^<>]*>",
)
_APOSTROPHE = r"&(?:apos|[lr]squo|#0*39|#821[67]|#[xX]0*27|#[xX]201[89]);"
# Greek letters and mathematics are left out: `&sum;` and `&alpha;` are more often C.
_NAMES = sorted(name for name, code in name2codepoint.items() if code < 0x300 or 0x2000 <= code < 0x2200)
_ENTITY = rf"&{_any(*_NAMES, '#[0-9]+', '#[xX][0-9A-Fa-f]+')};"

_SPACE = r"(?:[ \t\r\x{A0}\x{202F}]|&nbsp;)"
_BLANK = rf"(?:\n|{_SPACE})*"
_QUOTE_DIVISION = r"<div\s[^<>]*(?:gmail_quote|yahoo_quoted)[^<>]*>"
_QUOTE_TAG = _any(r"(?i:</?blockquote(?:\s[^<>]*)?>)", _QUOTE_DIVISION)
# Up to the first closing tag, and on to every further one that comes before the next opening tag.
_BLOCKQUOTE = r"(?is:<blockquote[\s>].*?(?:</blockquote>|\z)(?:(?:[^<]|</?(?:[^b/]|b[^l]))*</blockquote>)*)"
_QUOTED = _any(rf"(?:{_BLANK}(?:>|&gt;).*)+", _BLANK + _BLOCKQUOTE)

_ON = r"(?:On|Am|Le|El|Il|Op|Em|No dia|Den|På|W dniu|Dne|În) "
_WROTE = _any(
    _any("wrote", "a [ée]crit", "escribi[óo]", "va escriure", "ha scritto", "escreveu", "geschreven", "a scris"),
    _any("kirjoitti", "pisze", "пишет", "yazdı", "έγραψε", "写道", "寫道"),
    r"(?:napisał|napsal|написал)(?:\(?[aа]\)?)?",
    r"(?:schrieb|schreef|skrev)\s.*",
)
_WROTE += rf"{_SPACE}*[:：]{_SPACE}*"
_DATE = r"(?:\d:\d\d|\d/\d|(?:19|20)\d\d|day,)"
# "On Monday, Ann wrote:", perhaps wrapped. Without a date it may be prose, and counts only above a marked quote.
_DATED = _any(
    rf"{_ON}.*{_DATE}(?:.*[^.!?\s])?(?:{_SPACE}*\n)?.*{_WROTE}",
    rf"{_ON}.*(?:schrieb|schreef|skrev) .*\n.*@.*:{_SPACE}*",
    rf".*\d:\d\d.*@.*{_WROTE}",
)
_UNDATED = _any(
    rf"{_ON}.*\n?{_WROTE}",
    rf"(?:.*@.*|(?:[A-Z]\S+ )+){_WROTE}",
    rf".*\d:\d\d.*@.*:{_SPACE}*",
    "Begin forwarded message:",
)
_ORIGINAL = _any(
    *("original message", "ursprüngliche nachricht", "original-nachricht", "message d.origine", "mensaje original"),
    *("messaggio originale", "oorspronkelijk bericht", "mensagem original", "исходное сообщение", "原始邮件"),
)
_FROM = rf"{_SPACE}*\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От){_SPACE}*:.*\n{_BLANK}\*?"
_SENT = "(?:Sent|Gesendet|Envoy[ée]|Enviad[oa](?: el| em)?|Inviato|Verzonden|Skickat|Sendt|Wysłano|Отправлено)"
# "From:" and "Date:" also begin a mail's own headers, and patches, so they count only above a reply's subject.
_HEADERS = _FROM + _any(rf"{_SENT}{_SPACE}*:", rf"Date:.*\n(?:{_BLANK}(?:To|Cc):.*\n)*{_BLANK}Subject: *R[Ee]:")
_ABOVE_QUOTE = rf"(?:{_QUOTE_DIVISION}{_BLANK})*^{_SPACE}*{_any(_DATED, _UNDATED)}"
# The first that fits wins. A marked quote ends where its marks do, which spares a reply below it.
_TRAIL = "(?m)" + _any(
    _ABOVE_QUOTE + _QUOTED,
    _BLOCKQUOTE,
    _any(
        rf"^{_SPACE}*{_DATED}$",
        rf"--+ ?(?i:{_ORIGINAL}) ?--",
        rf"^(?:--+ ?(?i:forwarded message).*\n{_BLANK}|__+{_BLANK})?{_HEADERS}",
        rf"{_QUOTE_DIVISION}{_BLANK}[^-&\s]",  # dashes announce a forwarded message
    )
    + "(?s:.*)",
    r"\bOn (?:[^\n.!?]|\.\S)* wrote: *>.*",  # a mail whose line breaks were lost
    rf"^Sent from my \w+{_SPACE}*$",
)
_WORDLESS = _any(r"[^\pL\pN]", _ENTITY, _QUOTE_TAG) + "*"


def strip_mail(texts: tf.Tensor) -> tf.Tensor:
    """Returns texts without their HTML, and without their quoted trail unless it holds all their words.

    Markdown's code keeps its tags, and its `>` lines stay unless a line such as "On Monday, Ann wrote:" leads them.

    Args:
        texts: `[batch]` strings of valid UTF-8, with their case and line breaks.
    """
    replace = tf.strings.regex_replace
    texts = replace(texts, rf"({_CODE})|{_ACCENTED}|(&)amp;|{_INLINE}", r"\1\2\3")
    texts = replace(texts, rf"({_CODE}|{_QUOTE_DIVISION})|{_BLOCK}", "\\1\n")
    message = replace(texts, _TRAIL, "\n")
    texts = tf.where(tf.strings.regex_full_match(message, _WORDLESS), texts, message)
    return replace(replace(texts, _APOSTROPHE, "'"), _any(_ENTITY, _QUOTE_TAG), " ")
