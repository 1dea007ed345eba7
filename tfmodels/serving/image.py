"""The release of TF Serving that exports are made for, and what is wrong with later ones."""

import re

IMAGE = "tensorflow/serving:2.19.1"

LACKS_ICU_DATA = f"lacks the Unicode (ICU) data with which an export normalises its texts. Use {IMAGE}"


def is_later(versions: str) -> bool:
    """Whether a text, such as a server's answer to --version, names a later minor release than the image's."""
    return max(_releases(versions), default=(0, 0)) > _releases(IMAGE)[0]


def shows_missing_icu_data(message: str) -> bool:
    """Whether a server's error or log line is that of tensorflow-text's normalising ops without their data."""
    return "Could not retrieve ICU" in message


def _releases(text: str) -> list[tuple[int, int]]:
    return [(int(major), int(minor)) for major, minor in re.findall(r": ?(\d+)\.(\d+)\.\d", text)]
