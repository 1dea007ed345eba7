import tensorflow as tf

from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model


def test_strings_of_every_form_come_back_whole(tmp_path):
    def echo(text):
        return {
            "same": text,
            "copied": tf.strings.substr(text, 0, 1000),
            "doubled": tf.strings.join([text, text]),
            "none": tf.fill([tf.size(text), 0], ""),
        }

    write_model(Servable("btm", tf.Module(), {"serving_default": echo}, {}), tmp_path)
    texts = [letter * length for letter in ("a", "é", "\0", "b\0") for length in range(70)]
    outputs = ServedModel(tmp_path).run([*texts, b"\xff"])
    assert outputs["same"].tolist() == outputs["copied"].tolist() == [*texts, "\ufffd"]
    assert outputs["doubled"].tolist()[:-1] == [2 * text for text in texts]
    assert outputs["none"].shape == (len(texts) + 1, 0)
