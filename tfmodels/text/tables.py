"""Tables and matrices in eight bits, as exports store them."""

import uuid

import numpy as np
import tensorflow as tf

_CONSTANT_BYTES = 1_000_000


def frozen(values: np.ndarray) -> tf.Tensor | tf.Variable:
    """Returns a table for a module to hold. A constant is quicker to read, but each signature has a copy of it."""
    return tf.constant(values) if values.nbytes <= _CONSTANT_BYTES else tf.Variable(values, trainable=False)


class QuantizedTable(tf.Module):
    """A `[rows, width]` table stored as int8 with a scale for each row."""

    def __init__(self, table: np.ndarray):
        super().__init__()
        scales = np.abs(table).max(axis=1, keepdims=True) / 127
        scaled = table / np.maximum(scales, 1e-30)
        self._values = frozen(np.rint(scaled, out=scaled).astype(np.int8))
        self._scales = frozen(scales.astype(np.float32))

    def __call__(self, ids: tf.Tensor, factors: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the `[ids, width]` float32 rows, times any `[ids, 1]` factors."""
        scales = tf.gather(self._scales, ids)
        return tf.cast(tf.gather(self._values, ids), tf.float32) * (scales if factors is None else scales * factors)


class ExpandedMatrices(tf.saved_model.experimental.TrackableResource):
    """`[count, rows, columns]` matrices that are stored as int8 with a scale for each column.

    Multiplying takes float32, so they are expanded once, by the same op of a SavedModel that fills its lookup tables.
    """

    def __init__(self, matrices: np.ndarray):
        super().__init__()
        scales = np.maximum(np.abs(matrices).max(axis=1, keepdims=True), 1e-30) / 127
        self._values = tf.Variable(np.rint(matrices / scales).astype(np.int8), trainable=False)
        self._scales = tf.Variable(scales.astype(np.float32), trainable=False)
        self._track_trackable(self._values, "values")
        self._track_trackable(self._scales, "scales")
        self._shape, self._name = matrices.shape, f"expanded_{uuid.uuid4().hex}"
        self._initialize()

    def _create_resource(self) -> tf.Tensor:
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=self._shape, shared_name=self._name)

    def _initialize(self) -> tf.Operation:
        expanded = tf.cast(self._values, tf.float32) * self._scales
        return tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=expanded)

    def _destroy_resource(self) -> tf.Operation:
        return tf.raw_ops.DestroyResourceOp(resource=self.resource_handle)

    def __call__(self) -> list[tf.Tensor]:
        """Returns the matrices, which share the resource's memory."""
        matrices = tf.raw_ops.ReadVariableOp(resource=self.resource_handle, dtype=tf.float32)
        matrices.set_shape(self._shape)
        return tf.unstack(matrices)
