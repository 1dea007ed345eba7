"""Computing a frozen encoder's states once, and storing them in a second set of records."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfmodels.classifier.contextual import ContextualVectors
from tfmodels.classifier.preprocessing import records_key, shuffled
from tfmodels.data.corpus import Corpus
from tfmodels.records import manifest, schema, shards
from tfmodels.reports.progress import progress_bar
from tfmodels.settings import ClassifierSettings
from tfmodels.text.tokenizer import split_in_chunks, split_words, to_strings

_CENTRE_ROWS = 500
_ROWS_AT_ONCE = 512


class EncodedTexts:
    """The states of a corpus's training and validation texts. Folds share one, so that each text is encoded once.

    Args:
        corpus: The corpus, before any split.
        path: A local file for the states, which is written when they are first read.
    """

    def __init__(self, corpus: Corpus, path: Path):
        self._corpus, self._path = corpus, path
        self._spans: dict[str, slice] = {}

    def read(self, texts: Iterable[str], contextual: ContextualVectors, max_tokens: int) -> list[np.ndarray]:
        """Returns each text's `[tokens, width]` states."""
        if not self._spans:
            self._encode(contextual, max_tokens)
        states = np.memmap(self._path, np.float16, "r").reshape(-1, contextual.width)
        return [states[self._spans[text]].astype(np.float32) for text in texts]

    def _encode(self, contextual: ContextualVectors, max_tokens: int) -> None:
        texts = sorted({*self._corpus.train.texts, *self._corpus.validation.texts}, key=lambda text: (len(text), text))
        if not self._path.exists():
            encode = tf.function(
                lambda strings: contextual.states(split_words(strings, max_tokens)[0])[0],
                input_signature=[tf.TensorSpec([None], tf.string)],
                autograph=False,
            )
            partial = self._path.with_suffix(".partial")
            with partial.open("wb") as file, progress_bar("Encoding", len(texts), unit="text") as bar:
                for start in range(0, len(texts), _ROWS_AT_ONCE):
                    chunk = texts[start : start + _ROWS_AT_ONCE]
                    file.write(encode(to_strings(chunk)).numpy().astype(np.float16).tobytes())
                    bar.update(len(chunk))
            partial.rename(self._path)
        ends = np.cumsum(np.concatenate([tokens.row_lengths() for tokens, _ in split_in_chunks(texts, max_tokens)]))
        self._spans = dict(zip(texts, map(slice, [0, *ends], ends), strict=True))


def write_states(
    corpus: Corpus,
    settings: ClassifierSettings,
    contextual: ContextualVectors,
    encoded: EncodedTexts,
    records: str,
    folder: str,
) -> None:
    """Centres `contextual`, and copies the training and validation records to `folder` with their vectors added."""
    key = f"{records_key(corpus, settings)} {settings.vectors}"
    if manifest.reuse_or_clear(folder, key):
        contextual.centre.assign(manifest.read_manifest(folder)["centre"])
        return

    sample = corpus.train.take(shuffled(corpus.train, settings.seed)[:_CENTRE_ROWS]).texts
    states = np.concatenate(encoded.read(sample, contextual, settings.max_tokens))
    contextual.centre.assign(states.sum(axis=0) / max(int(states.any(axis=1).sum()), 1))

    def with_vectors(split: str, texts: Sequence[str]) -> Iterator[bytes]:
        for batch in shards.read_shards(records, split).batch(_ROWS_AT_ONCE):
            rows = schema.parse(batch)["row"].numpy()
            each = encoded.read((texts[row] for row in rows), contextual, settings.max_tokens)
            vectors = contextual.vectors(np.concatenate(each)).numpy()
            yield from map(schema.add_states, batch.numpy(), np.split(vectors, np.cumsum(list(map(len, each)))))

    for split, rows in (("train", corpus.train), ("validation", corpus.validation)):
        shards.write_shards(folder, split, with_vectors(split, rows.texts))
    manifest.write_manifest(folder, key, {"centre": contextual.centre.numpy().tolist()})
