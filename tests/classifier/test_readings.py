import pytest
import tensorflow as tf

from tfmodels.classifier.readings import Readings
from tfmodels.text.tokenizer import Tokenizer

CLASSES = ["fee", "stolen", "password", "other"]
HEADER = "From: Ann <ann@example.org>\nSent: 4 March 2025 09:12\nTo: Branch\nSubject: Question\n"
FORWARD, REPLY = f"---------- Forwarded message ---------\n{HEADER}", "On Monday, Ann wrote:\n>"
REPORT = "my wallet was stolen, and the stolen card was in it"

CASES = [
    # What is sent, then the answer, whether it abstains, and whether the quote was read.
    ("why is there a fee", "fee", False, False),
    (f"why is there a fee\n{REPLY} {REPORT}", "fee", False, False),
    (f"fee\n{REPLY} {REPORT}", "fee", False, False),
    (f"is there any news\n{REPLY} {REPORT}", "stolen", False, True),
    (f"why is there a monthly fee on my statement\n{HEADER}\n{REPORT}", "fee", False, False),
    (f"one of our customers sent this to the branch\n{HEADER}\n{REPORT}", "stolen", False, True),
    (f"can you check this fee\n{HEADER}\n{REPORT}", "fee", True, False),
    (f"can you check this fee\n{HEADER}\nI do not know this fee", "fee", False, False),
    (f"one of our customers sent this to the branch\n{FORWARD}\n{REPORT}", "stolen", False, True),
    (f"can you check this fee\n{FORWARD}\n{REPORT}", "stolen", True, True),
    (f"this fee, that fee and a third fee\n{FORWARD}\n{REPORT}", "stolen", True, True),
    (f"{FORWARD}\n{REPORT}", "stolen", False, True),
]


@pytest.fixture(scope="module")
def classify():
    """A classifier that counts its classes' names, and gives back one number of its input."""

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)], autograph=False)
    def answer(texts, numbers):
        readings = Readings.of(texts, Tokenizer(64, clean_mail=True))
        words, layout, _ = readings.tokens
        named = tf.cast(tf.equal(words[:, None], CLASSES), tf.float32)
        logits = 6 * tf.math.unsorted_segment_sum(named, layout.rows, layout.batch)
        outputs = {"label": tf.gather(CLASSES, tf.argmax(logits, 1)), "abstain": layout.lengths < 1}
        outputs |= {"read": logits[:, 1] > 0, "number": readings.for_each(numbers)}
        return readings.choose(outputs, lambda: tf.nn.softmax(logits))

    def run(texts):
        outputs = answer(tf.constant(texts), tf.range(len(texts)))
        assert outputs["number"].numpy().tolist() == list(range(len(texts)))
        columns = (outputs[name].numpy().tolist() for name in ("label", "abstain", "read"))
        return [(label.decode(), *flags) for label, *flags in zip(*columns, strict=True)]

    return run


def test_the_part_that_is_meant_decides_alone_and_in_a_batch(classify):
    texts, expected = [case[0] for case in CASES], [case[1:] for case in CASES]
    assert classify(texts) == expected
    assert [classify([text])[0] for text in texts] == expected
