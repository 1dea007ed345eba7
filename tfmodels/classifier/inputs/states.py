"""Computing a frozen encoder's states once, and storing them in a second set of records."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.data.corpus import Corpus
from tfmodels.data.splits import bucket, shuffled
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.progress import progress_bar
from tfmodels.records import manifest, schema, shards
from tfmodels.settings import ClassifierSettings
from tfmodels.text.tokenizer import to_strings, tokenize
from tfmodels.topics.records import records_key
from tfmodels.training.run_folder import RunFolder

_CENTRE_ROWS = 500
_ROWS_AT_ONCE = 512


class EncodedTexts:
    """An encoder's states on the local disk. Runs that share the folder encode each text once.

    Args:
        contextual: The encoder.
        settings: How texts are read, and how far.
        folder: Where the states are kept.
    """

    def __init__(self, contextual: ContextualVectors, settings: ClassifierSettings, folder: str):
        self.contextual = contextual
        self._settings = settings
        reading = (contextual.name, settings.max_tokens, settings.opening, settings.clean_mail)
        self._path = Path(folder, f"states-{bucket(str(reading))}")
        self._index = Path(f"{self._path}.json")
        self._spans = json.loads(self._index.read_bytes()) if self._index.exists() else {}

    def add(self, texts: Iterable[str]) -> None:
        """Encodes the texts that are not here yet."""
        if not (new := sorted(set(texts) - self._spans.keys(), key=lambda text: (len(text), text))):
            return

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
        def encode(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tokens = tokenize(strings, self._settings.max_tokens, self._settings.clean_mail).ragged
            tokens = tokens[:, : self._settings.opening]
            return tf.cast(self.contextual.states(tokens)[0], tf.float16), tokens.row_splits

        with self._path.open("ab") as file, progress_bar("Encoding", len(new), unit="text") as bar:
            for start in range(0, len(new), _ROWS_AT_ONCE):
                chunk = new[start : start + _ROWS_AT_ONCE]
                states, bounds = encode(to_strings(chunk))
                bounds = bounds.numpy() + file.tell() // (2 * self.contextual.width)
                self._spans.update(zip(chunk, itertools.pairwise(bounds.tolist()), strict=True))
                file.write(states.numpy().tobytes())
                bar.update(len(chunk))
        self._index.write_text(json.dumps(self._spans))

    def read(self, texts: Iterable[str]) -> list[np.ndarray]:
        """Returns the `[tokens, width]` states of texts that have been added."""
        states = np.memmap(self._path, np.float16, "r").reshape(-1, self.contextual.width)
        return [states[slice(*self._spans[text])].astype(np.float32) for text in texts]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns `[texts, width]`, the direction of each text's mean state, encoding those that are new."""
        self.add(texts)
        chunks = (self.read(texts[start : start + _ROWS_AT_ONCE]) for start in range(0, len(texts), _ROWS_AT_ONCE))
        sums = np.array([states.sum(axis=0) for chunk in chunks for states in chunk])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)


def write_states(corpus: Corpus, settings: ClassifierSettings, encoded: EncodedTexts, run: RunFolder) -> None:
    """Centres the encoder, and copies the training and validation records to states/ with their vectors added."""
    records, folder, contextual = run.records, run.file("states"), encoded.contextual
    key = f"{records_key(corpus, settings)} {contextual.name}"
    if manifest.reuse_or_clear(folder, key):
        contextual.centre.assign(manifest.read_manifest(folder)["centre"])
        return

    encoded.add([*corpus.train.texts, *corpus.validation.texts])
    sample = corpus.train.take(shuffled(corpus.train, settings.seed)[:_CENTRE_ROWS]).texts
    states = np.concatenate(encoded.read(sample))
    contextual.centre.assign(states.sum(axis=0) / max(int(states.any(axis=1).sum()), 1))

    def with_vectors(split: str, texts: Sequence[str]) -> Iterator[bytes]:
        for batch in shards.read_shards(records, split).batch(_ROWS_AT_ONCE):
            rows = schema.parse(batch)["row"].numpy()
            each = encoded.read(texts[row] for row in rows)
            vectors = contextual.vectors(np.concatenate(each)).numpy()
            yield from map(schema.add_states, batch.numpy(), np.split(vectors, np.cumsum(list(map(len, each)))))

    for split, rows in (("train", corpus.train), ("validation", corpus.validation)):
        shards.write_shards(folder, split, with_vectors(split, rows.texts))
    manifest.write_manifest(folder, key, {"centre": contextual.centre.numpy().tolist()})
