"""Tells by their first bytes the files that are not text."""

import re

from tfmodels.data.readers.encoding import marked_encoding

PARQUET, ZIP = "a Parquet file", "a zip archive"

_KINDS = {
    rb"PAR1[\x00-\x1f]": PARQUET,
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    rb"%PDF-": "a PDF",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, but not with gzip",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"ARROW1\x00": "an Arrow file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
}


def binary_kind(head: bytes) -> str | None:
    """Returns what a file is, in words that follow "it is", or None if it is text."""
    for signature, kind in _KINDS.items():
        if re.match(signature, head):
            return kind
    # Exports do hold the odd NUL or escape character, so those are not counted.
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x1a]", head))
    return "a binary file" if controls > max(8, len(head) / 25) and not marked_encoding(head) else None
