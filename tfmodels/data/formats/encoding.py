"""Works out a text file's encoding."""

import codecs
import re

UTF_8 = "UTF-8"
WESTERN = "Windows-1252"

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: UTF_8,
}
# What spreadsheets save in each part of the world. Rarer encodings only make the guess worse.
_LATIN = (WESTERN, "Windows-1250", "Windows-1254", "Windows-1257", "Mac-Roman")
_OTHER = ("Windows-1251", "GB18030", "CP932", "CP949", "Big5", "Windows-1253", "Windows-1255", "Windows-1256", "CP874")
# The accented letters of each language. The right encoding turns nearly every high byte into one language's.
_ALPHABETS = (
    *("àâçéèêëîïôùûüœ", "äöüßé", "áéíóúñü¿¡", "áàâãçéêíóôõú", "àèéìòù", "åæøé", "åäöé", "áéíóúýþðæö"),
    *("ąćęłńóśźż", "áčďéěíňóřšťúůýžäôľ", "áéíóöőúüű", "ăâîşţ", "čćđšž", "çğıöşüâİ", "ąčęėįšųūž", "āčēģīķļņšūž"),
)
_SYMBOLS = "‘’“”„‚–—…•€£¥©®™°ºª«»§·×÷±µ²½´\u00a0"


def marked_encoding(head: bytes) -> str | None:
    """Returns the encoding that a file's first bytes prove: by a byte order mark, or by the zeros of UTF-16."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if len(head) > 3 and max(even, odd) > max(len(head) / 20, 10 * min(even, odd), 1):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    return None


def guess_encoding(lines: list[bytes]) -> str:
    """Returns the likeliest encoding of lines that are not ASCII."""
    # Other encodings seldom pass for UTF-8, so a fifth of the lines is proof; the rest were pasted in or cut short.
    if 5 * sum(map(_is_utf_8, lines)) >= len(lines):
        return UTF_8
    content = b"\n".join(lines)
    fits = {encoding: _fit(content, encoding) for encoding in _LATIN}
    latin = max(fits, key=lambda encoding: fits[encoding] + 0.1 * (encoding == WESTERN))
    runs = re.findall(rb"[\x80-\xff]+", content)
    if fits[latin] > 0.7 and sum(len(run) for run in runs if len(run) > 3) < sum(map(len, runs)) / 4:
        return latin

    import charset_normalizer

    names = {codecs.lookup(encoding).name: encoding for encoding in (WESTERN, *_OTHER)}
    best = charset_normalizer.from_bytes(content, cp_isolation=list(names), preemptive_behaviour=False).best()
    return latin if best is None else names.get(codecs.lookup(best.encoding).name, latin)


def _is_utf_8(line: bytes) -> bool:
    # A line that was cut inside a character counts if the rest of it is evidence.
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(line).isascii()
    except UnicodeDecodeError:
        return False


def _fit(content: bytes, encoding: str) -> float:
    """Returns the share of high bytes that decode to common symbols or to the letters of a single language."""
    text = content.decode(encoding, "replace")
    high = len(re.findall(r"[^\x00-\x7f]", text))
    # Inside a word, a capital or a symbol other than an apostrophe or a dash betrays the wrong encoding.
    inner = re.findall(r"(?<=[a-z])[^\x00-\x7f’‘´–—…\u00a0](?=[a-z])", text)
    misplaced = sum(not character.islower() for character in inner)
    known = max(sum(map(text.count, set(letters + letters.upper() + _SYMBOLS) - {"S", "I"})) for letters in _ALPHABETS)
    return (known - misplaced) / high
