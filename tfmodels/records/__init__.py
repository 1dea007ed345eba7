"""The TFRecord schema, its writer and its tf.data reader."""
