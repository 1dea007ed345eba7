"""Mail as it arrives: leaving out its markup, in the graph."""

import tensorflow as tf


def strip_mail(texts: tf.Tensor) -> tf.Tensor:
    """Returns `[batch]` valid UTF-8 texts without their HTML line breaks."""
    return tf.strings.regex_replace(texts, r"(?i)<br ?/?>", " ")
