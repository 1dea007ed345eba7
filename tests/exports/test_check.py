import subprocess
import sys

import pytest
import tensorflow as tf
import tensorflow_text

from tfmodels.errors import TfmodelsError
from tfmodels.exports import session, versions
from tfmodels.exports.writing import Servable, write_model
from tfmodels.upkeep import gate


def lengths(text):
    return tf.cast(tf.strings.length(text), tf.float32)


def python_callback(module, text):
    return tf.numpy_function(lambda values: values, [lengths(text)], tf.float32)


def cudnn(module, text):
    state = tf.zeros([1, 1, 1])
    return tf.raw_ops.CudnnRNN(input=lengths(text)[None, :, None], input_h=state, input_c=state, params=[0.0])[0]


def newer_text_op(module, text):
    return tensorflow_text.utf8_binarize(text)


def random_draw_in_a_rare_branch(module, text):
    return tf.cond(tf.size(text) > 1000, lambda: tf.nn.dropout(lengths(text), 0.5), lambda: lengths(text))


def write_in_a_loop(module, text):
    tf.while_loop(lambda step: step < 2, lambda step: [step + module.count.assign_add(1)], [0])
    return lengths(text)


def no_batch_dimension(module, text):
    return tf.constant(["yes", "no"])


def padded_to_the_longest_text(module, text):
    return tf.strings.split(text).to_tensor()


def failing_on_an_empty_text(module, text):
    return tf.debugging.check_numerics(1 / lengths(text), "no length")


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        (python_callback, "PyFunc calls back into Python"),
        (cudnn, "CudnnRNN needs cuDNN"),
        (newer_text_op, "Utf8Binarize is not one that every stock server has"),
        (random_draw_in_a_rare_branch, "other draws random numbers"),
        (write_in_a_loop, "other writes while it answers"),
        (no_batch_dimension, "value of other has no batch dimension"),
        (padded_to_the_longest_text, "the width of value of other depends on the batch"),
        (failing_on_an_empty_text, "could not load and run it.*no length"),
    ],
)
def test_a_flawed_model_is_never_published(flaw, message, tmp_path):
    module = tf.Module()
    module.count = tf.Variable(0)
    signatures = {
        "serving_default": lambda text: {"value": lengths(text)},
        "other": lambda text: {"value": flaw(module, text)},
    }
    with versions.staging(tmp_path, "btm") as staged:
        write_model(Servable("btm", module, signatures, {}), staged)
        with pytest.raises(TfmodelsError, match=message):
            gate.submit(staged, "a test")
    assert list(tmp_path.iterdir()) == []


def test_the_checking_process_imports_neither_tfmodels_nor_tensorflow(written):
    command = [sys.executable, "-P", "-X", "importtime", session.__file__, str(written())]
    child = subprocess.run(command, input="[{}, {}, []]", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in child.stderr.splitlines()}
    assert child.stdout.strip() == '{"shapes": []}'
    assert "numpy" in imported
    assert not imported & {"tfmodels", "tensorflow", "keras"}
