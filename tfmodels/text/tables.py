"""Tables and matrices in eight bits, as exports store them."""

import uuid

import numpy as np
import tensorflow as tf

_CONSTANT_BYTES = 1_000_000


def frozen(values: np.ndarray) -> np.ndarray | tf.Variable:
    """Returns a table for a module to hold. An array is quicker to read, but each function has a copy of it."""
    return values if values.nbytes <= _CONSTANT_BYTES else tf.Variable(values, trainable=False)


def quantize(table: np.ndarray, axis: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Returns an array as int8, and the scales that restore it, each of which holds along the axis."""
    scales = np.maximum(table.max(axis, keepdims=True), -table.min(axis, keepdims=True)) / 127
    scaled = table / np.maximum(scales, 1e-30)
    return np.rint(scaled, out=scaled).astype(np.int8), scales.astype(np.float32)


class HashTable(tf.lookup.StaticHashTable):
    """Maps strings or integers to int64 values, and all other keys to `missing`. An export must hold it.

    The parent class keeps `missing` as a tensor, which every call would hand down to the branch that needs it.
    """

    def __init__(self, keys: tf.Tensor | np.ndarray, values: np.ndarray, missing: int):
        super().__init__(tf.lookup.KeyValueTensorInitializer(keys, values), missing)
        self._missing = missing

    def lookup(self, keys: tf.Tensor, *, missing: int | None = None) -> tf.Tensor:
        """Returns the values of dense keys, perhaps with another `missing`."""
        missing = self._missing if missing is None else missing
        values = tf.raw_ops.LookupTableFindV2(
            table_handle=self.resource_handle, keys=keys, default_value=np.int64(missing)
        )
        values.set_shape(keys.shape)
        return values


class QuantizedTable(tf.Module):
    """A `[rows, width]` table stored as int8, with a scale for each row; or with `axis=0`, for each column."""

    def __init__(self, table: np.ndarray, axis: int = 1):
        super().__init__()
        (self._values, self._scales), self._by_row = map(frozen, quantize(table, axis)), axis == 1

    def __call__(self, ids: tf.Tensor, factors: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the `[ids, width]` float32 rows, times any `[ids, 1]` factors."""
        scales = tf.gather(self._scales, ids) if self._by_row else self._scales
        return tf.cast(tf.gather(self._values, ids), tf.float32) * (scales if factors is None else scales * factors)


class ExpandedMatrices(tf.saved_model.experimental.TrackableResource):
    """`[count, rows, columns]` matrices that are stored as int8 with a scale for each column.

    Multiplying takes float32, so they are expanded once, by the same op of a SavedModel that fills its lookup tables.
    """

    def __init__(self, matrices: np.ndarray):
        super().__init__()
        self._values, self._scales = (tf.Variable(each, trainable=False) for each in quantize(matrices))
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
