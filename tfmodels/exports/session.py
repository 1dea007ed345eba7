"""Runs a SavedModel through TensorFlow's C library, whose loader is the one TF Serving uses.

Going round TensorFlow's Python package saves its import, several seconds, and most of the cost of each call. This
file imports nothing of tfmodels, because the export check also runs it as a program: see `_report_shapes`.
"""

import contextlib
import ctypes
import functools
import importlib.util
import json
import math
import os
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import cast

import numpy as np

Columns = Mapping[str, Sequence[bytes]]

# The tensorflow-text kernels that every server since 2.14 links. A model that needs others must fail here too.
_TEXT_LIBRARIES = (
    "normalize_ops",
    "regex_split_ops",
    "sentencepiece_tokenizer",
    "unicode_script_tokenizer",
    "whitespace_tokenizer",
    "whitespace_tokenizer_v2",
    "wordpiece_tokenizer",
)
_CONFIG = (  # a serialized ConfigProto
    b"\x0a\x07\x0a\x03GPU\x10\x00"  # device_count {"GPU": 0}
    b"\x10\x01"  # intra_op_parallelism_threads 1: for one text, waking another thread costs more than the work
    b"\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"  # inter_op_parallelism_threads -1: small ops skip the thread pool
    b"\x52\x04\x52\x02\x20\x01"  # memory_optimization NO_MEM_OPT: that pass is for training, and prints warnings
)
_UNOPTIMIZED = (
    b"\x52\x05\x52\x03\x98\x01\x01"  # disable_meta_optimizer true
    b"\x52\x04\x1a\x02\x20\x01"  # do_function_inlining true: a call that is left is optimised apart, at great cost
)
_NUMBER_TYPES = {
    code: np.dtype(name)
    for code, name in {1: "f4", 2: "f8", 3: "i4", 4: "u1", 5: "i2", 6: "i1", 9: "i8", 10: "?", 19: "f2"}.items()
}
_STRING = 7
_STRING_BYTES = 24  # the size of a TF_TString
_FEW_STRINGS = 24
_EMPTY = ctypes.create_string_buffer(1)


class SessionError(RuntimeError):
    """TensorFlow's own account of why a model did not load or run."""


class _Port(ctypes.Structure):
    """A TF_Output."""

    _fields_ = (("operation", c_void_p), ("index", c_int))


_FUNCTIONS: dict[str, tuple] = {  # result type, then argument types
    "TF_AllocateTensor": (c_void_p, c_int, c_void_p, c_int, c_size_t),
    "TF_DeleteGraph": (None, c_void_p),
    "TF_DeleteSession": (None, c_void_p, c_void_p),
    "TF_DeleteSessionOptions": (None, c_void_p),
    "TF_DeleteStatus": (None, c_void_p),
    "TF_DeleteTensor": (None, c_void_p),
    "TF_Dim": (c_int64, c_void_p, c_int),
    "TF_GetCode": (c_int, c_void_p),
    "TF_GraphOperationByName": (c_void_p, c_void_p, c_char_p),
    "TF_LoadLibrary": (c_void_p, c_char_p, c_void_p),
    "TF_LoadSessionFromSavedModel": (c_void_p, c_void_p, c_void_p, c_char_p, c_void_p, c_int, *[c_void_p] * 3),
    "TF_Message": (c_char_p, c_void_p),
    "TF_NewGraph": (c_void_p,),
    "TF_NewSessionOptions": (c_void_p,),
    "TF_NewStatus": (c_void_p,),
    "TF_NumDims": (c_int, c_void_p),
    "TF_OperationOutputType": (c_int, _Port),
    "TF_SessionRun": (None, *[c_void_p] * 4, c_int, c_void_p, c_void_p, c_int, c_void_p, c_int, c_void_p, c_void_p),
    "TF_SetConfig": (None, c_void_p, c_char_p, c_size_t, c_void_p),
    "TF_StringAssignView": (None, c_void_p, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (c_void_p, c_void_p),
    "TF_StringGetSize": (c_size_t, c_void_p),
    "TF_TensorData": (c_void_p, c_void_p),
}
_SLOW_FUNCTIONS = ("TF_LoadSessionFromSavedModel", "TF_SessionRun")


class _Library:
    """The C functions above, as attributes. Only the slow ones release the GIL: winning it back is costly."""

    def __init__(self) -> None:
        name = "libtensorflow_cc.2.dylib" if sys.platform == "darwin" else "libtensorflow_cc.so.2"
        path = str(_package_folder("tensorflow") / name)
        quick, slow = ctypes.PyDLL(path), ctypes.CDLL(path)
        for name, (result, *arguments) in _FUNCTIONS.items():
            function = getattr(slow if name in _SLOW_FUNCTIONS else quick, name)
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)
        for name in _TEXT_LIBRARIES:
            for file in (_package_folder("tensorflow_text") / "python" / "ops").glob(f"_{name}.*"):
                with self.status() as status:
                    self.TF_LoadLibrary(os.fsencode(file), status)

    def __getattr__(self, name: str) -> "ctypes._NamedFuncPointer":
        raise AttributeError(f"{name} is not declared in _FUNCTIONS")

    @contextlib.contextmanager
    def status(self) -> Iterator[int]:
        """Yields a TF_Status, and raises the error that it holds afterwards."""
        status = self.TF_NewStatus()
        try:
            yield status
            self.check(status)
        finally:
            self.TF_DeleteStatus(status)

    def check(self, status: int) -> None:
        """Raises the error that a TF_Status holds."""
        if self.TF_GetCode(status):
            raise SessionError(self.TF_Message(status).decode(errors="replace"))


_library = functools.cache(_Library)


def _package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return Path(spec.origin).parent


class Session:
    """One SavedModel, wholly in memory, on the CPU. Any number of threads may use it at once."""

    def __init__(self, folder: str | os.PathLike[str], *, optimize: bool = True) -> None:
        library, config = _library(), _CONFIG if optimize else _CONFIG + _UNOPTIMIZED
        options, self._graph = library.TF_NewSessionOptions(), library.TF_NewGraph()
        try:
            with library.status() as status:
                library.TF_SetConfig(options, config, len(config), status)
                self._session = library.TF_LoadSessionFromSavedModel(
                    options, None, os.fsencode(folder), (c_char_p * 1)(b"serve"), 1, self._graph, None, status
                )
        except SessionError:
            library.TF_DeleteGraph(self._graph)
            raise
        finally:
            library.TF_DeleteSessionOptions(options)
        weakref.finalize(self, _delete, self._session, self._graph).atexit = False

    def function(
        self, feeds: Mapping[str, str], fetches: Mapping[str, str]
    ) -> Callable[[Columns], dict[str, np.ndarray]]:
        """Returns a function from strings, for the tensors that `feeds` names, to the tensors that `fetches` names.

        The graph leaves the processor's caches cold, so all that can be done beforehand is done here.
        """
        library, size, count = _library(), _STRING_BYTES, len(fetches)
        sources, targets = self._find(list(feeds.values())), self._find(list(fetches.values()))
        readers = [(name, _reader(library, port)) for name, port in zip(fetches, targets, strict=True)]
        one_size, all_inputs, all_results = c_int64 * 1, c_void_p * len(feeds), c_void_p * count

        def run(columns: Columns) -> dict[str, np.ndarray]:
            inputs, results, status = all_inputs(), all_results(), library.TF_NewStatus()
            try:
                for place, name in enumerate(feeds):
                    texts = columns[name]
                    inputs[place] = library.TF_AllocateTensor(_STRING, one_size(len(texts)), 1, size * len(texts))
                    cells = library.TF_TensorData(inputs[place])
                    ctypes.memset(cells, 0, size * len(texts))
                    for row, text in enumerate(texts):
                        library.TF_StringAssignView(cells + size * row, text, len(text))
                library.TF_SessionRun(
                    self._session, None, sources, inputs, len(feeds), targets, results, count, None, 0, None, status
                )
                library.check(status)
                return {name: read(results[place]) for place, (name, read) in enumerate(readers)}
            finally:
                library.TF_DeleteStatus(status)
                for owned in (*inputs[:], *results[:]):
                    library.TF_DeleteTensor(owned)  # which passes over a null

        return run

    def _find(self, names: Sequence[str]) -> "ctypes.Array[_Port]":
        ports = (_Port * len(names))()
        for port, name in zip(ports, names, strict=True):
            operation, _, index = name.partition(":")
            port.operation = _library().TF_GraphOperationByName(self._graph, operation.encode())
            port.index = int(index or 0)
            if not port.operation:
                raise SessionError(f"the graph has no tensor named {name}")
        return ports


def _delete(session: int, graph: int) -> None:
    with _library().status() as status:
        _library().TF_DeleteSession(session, status)
    _library().TF_DeleteGraph(graph)


def _reader(library: _Library, port: _Port) -> Callable[[int | None], np.ndarray]:
    """Returns the function that copies the port's tensors into arrays."""
    code = library.TF_OperationOutputType(port)
    if code != _STRING and code not in _NUMBER_TYPES:
        raise SessionError(f"an output is neither text, a number nor a truth value (TensorFlow type {code})")
    kind = _NUMBER_TYPES.get(code, np.dtype(object))

    def read(tensor: int | None) -> np.ndarray:
        rank, data = library.TF_NumDims(tensor), library.TF_TensorData(tensor)
        shape = tuple(map(library.TF_Dim, (tensor,) * rank, range(rank)))
        if code == _STRING:
            return np.array(_read_strings(library, data, math.prod(shape)), kind).reshape(shape)
        return np.ndarray(shape, kind, bytearray(ctypes.string_at(data, math.prod(shape) * kind.itemsize)))

    return read


def _read_strings(library: _Library, data: int, count: int) -> list[str]:
    """Decodes TF_TStrings. Equal ones, such as the label names on every row, share one Python object.

    Two calls into the library for each string would cost more than the model, so the usual forms are read here, after
    ctstring_internal.h. The lowest two bits give the form, and the bits above them the length. A short string (0)
    follows its length byte, and the third word points to a long one (1); both end in a NUL.
    """
    raw = ctypes.string_at(data, _STRING_BYTES * count)
    if count <= _FEW_STRINGS:  # NumPy's calls below cost as much as this loop does
        few = [
            _read_string(library, data + at) if raw[at] & 3 else raw[at + 1 : at + 1 + (raw[at] >> 2)]
            for at in range(0, len(raw), _STRING_BYTES)
        ]
        return [string.decode("utf-8", "replace") for string in few]
    head, _, far = np.frombuffer(raw, np.int64).reshape(count, 3).T
    form, cells = head & 3, data + _STRING_BYTES * np.arange(count)
    lengths = np.where(form == 0, head & 0xFF, head) >> 2
    starts = np.where(form == 0, cells + 1, np.where(form == 1, far, ctypes.addressof(_EMPTY)))
    strings = cast(list[bytes], (c_char_p * count).from_buffer(starts.data)[:])
    # That leaves the other two forms, and strings with a NUL inside.
    for position in np.flatnonzero(np.fromiter(map(len, strings), np.int64, count) != lengths):
        strings[position] = _read_string(library, int(cells[position]))
    decoded = {string: string.decode(errors="replace") for string in set(strings)}
    return [decoded[string] for string in strings]


def _read_string(library: _Library, address: int) -> bytes:
    return ctypes.string_at(library.TF_StringGetDataPointer(address), library.TF_StringGetSize(address))


def _report_shapes(folder: str) -> None:
    """Reads JSON of feeds, fetches and batches of strings in hexadecimal; prints the outputs' shapes or an error."""
    feeds, fetches, batches = json.load(sys.stdin)
    try:
        # Optimising the graph would take longer than all the rest, and changes no shape.
        run, shapes = Session(folder, optimize=False).function(feeds, fetches), []
        for columns in batches:
            outputs = run({name: list(map(bytes.fromhex, cells)) for name, cells in columns.items()})
            shapes.append({name: output.shape for name, output in outputs.items()})
        print(json.dumps({"shapes": shapes}))
    except SessionError as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    _report_shapes(sys.argv[1])
    sys.stdout.flush()
    os._exit(0)  # Taking the graph apart would only cost time.
