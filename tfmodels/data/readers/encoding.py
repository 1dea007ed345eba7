"""Works out a text file's encoding."""

import codecs
import re

UTF_8, WESTERN = "UTF-8", "Windows-1252"
BAD_BYTE = re.compile("[\udc80-\udcff]")  # As surrogateescape leaves one.

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKED = ("UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE", UTF_8)
# What spreadsheets save in each part of the world. Rarer encodings only make the guess worse.
_LATIN = (WESTERN, "Windows-1250", "Windows-1254", "Windows-1257", "Mac-Roman")
_OTHER = ("Windows-1251", "GB18030", "CP932", "CP949", "Big5", "Windows-1253", "Windows-1255", "Windows-1256", "CP874")
# charset_normalizer confuses the Latin code pages, so each language's accented letters choose among those.
_ALPHABETS = (
    *("àâçéèêëîïôùûüœ", "äöüßé", "áéíóúñü¿¡", "áàâãçéêíóôõú", "àèéìòù", "åæøé", "åäöé", "áéíóúýþðæö"),
    *("ąćęłńóśźż", "áčďéěíňóřšťúůýžäôľ", "áéíóöőúüű", "ăâîşţ", "čćđšž", "çğıöşüâİ", "ąčęėįšųūž", "āčēģīķļņšūž"),
)
_SYMBOLS = "‘’“”„‚–—…•€£¥©®™°ºª«»§·×÷±µ²½´\u00a0"


def marked_encoding(head: bytes) -> str | None:
    """Returns the encoding that a file's first bytes prove: by a byte order mark, or by the zeros of UTF-16."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    is_utf_16 = len(head) > 3 and max(even, odd) > max(len(head) / 20, 10 * min(even, odd), 1)
    unmarked = ("UTF-16-LE" if odd > even else "UTF-16-BE") if is_utf_16 else None
    return next((encoding for encoding in _MARKED if head.startswith("\ufeff".encode(encoding))), unmarked)


def guess_encoding(start: bytes) -> str:
    """Returns the likeliest encoding of a file that begins with `start` and has no mark."""
    lines = [line for line in start.splitlines() if not line.isascii()][:1000]
    # Other encodings seldom pass for UTF-8, so a fifth of the lines is proof; the rest were pasted in or cut short.
    decoded = (codecs.utf_8_decode(line, "surrogateescape")[0] for line in lines)
    if 5 * sum(not text.isascii() and not BAD_BYTE.search(text) for text in decoded) >= len(lines):
        return UTF_8
    content = b"\n".join(lines)[: 2**17]
    latin = max(_LATIN, key=lambda encoding: _fit(content, encoding) + 0.1 * (encoding == WESTERN))
    runs = list(map(len, re.findall(rb"[\x80-\xff]+", content)))
    if _fit(content, latin) > 0.7 and 4 * sum(run for run in runs if run > 3) <= sum(runs):
        return latin

    import charset_normalizer

    names = {codecs.lookup(encoding).name: encoding for encoding in (WESTERN, *_OTHER)}
    best = charset_normalizer.from_bytes(content, cp_isolation=list(names), preemptive_behaviour=False).best()
    return latin if best is None else names.get(codecs.lookup(best.encoding).name, latin)


def _fit(content: bytes, encoding: str) -> float:
    """Returns the share of high bytes that decode to common symbols or to the letters of a single language."""
    text = content.decode(encoding, "replace")
    # Inside a word, a capital or a symbol other than an apostrophe or a dash betrays the wrong encoding.
    misplaced = sum(not c.islower() for c in re.findall(r"(?<=[a-z])[^\x00-\x7f’‘´–—…\u00a0](?=[a-z])", text))
    known = max(sum(map(text.count, set(letters + letters.upper() + _SYMBOLS) - {"S", "I"})) for letters in _ALPHABETS)
    return (known - misplaced) / max(len(re.findall(r"[^\x00-\x7f]", text)), 1)
