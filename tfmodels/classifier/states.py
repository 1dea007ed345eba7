"""Computing a frozen encoder's states once, and storing them in a second set of records."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfmodels.classifier.contextual import ContextualVectors
from tfmodels.classifier.preprocessing import records_key, shuffled
from tfmodels.data.corpus import Corpus
from tfmodels.records import manifest, schema, shards
from tfmodels.reports.progress import progress_bar
from tfmodels.settings import ClassifierSettings
from tfmodels.text.tokenizer import split_words, to_strings

_CENTRE_ROWS = 200
_ROWS_AT_ONCE = 512


def write_states(
    corpus: Corpus, settings: ClassifierSettings, contextual: ContextualVectors, records: str, folder: str
) -> None:
    """Centres `contextual`, and copies the training and validation records to `folder` with their states added."""
    key = f"{records_key(corpus, settings)} {settings.vectors}"
    if manifest.reuse_or_clear(folder, key):
        contextual.centre.assign(manifest.read_manifest(folder)["centre"])
        return

    sample = corpus.train.take(shuffled(corpus.train, settings.seed)[:_CENTRE_ROWS]).texts
    states, read, _ = contextual.states(split_words(to_strings(sample), settings.max_tokens)[0])
    contextual.centre.assign(states.numpy().sum(axis=0) / max(read.numpy().sum(), 1))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def encode(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        tokens, _ = split_words(texts, settings.max_tokens)
        return contextual(tokens)[0], tokens.row_splits

    def with_states(split: str, texts: Sequence[str]) -> Iterator[bytes]:
        for batch in shards.read_shards(records, split).batch(_ROWS_AT_ONCE):
            vectors, splits = encode(to_strings([texts[row] for row in schema.parse(batch)["row"].numpy()]))
            yield from map(schema.add_states, batch.numpy(), np.split(vectors.numpy(), splits.numpy()[1:-1]))
            bar.update(len(batch))

    with progress_bar("Encoding", len(corpus.train) + len(corpus.validation), unit="text") as bar:
        for split, rows in (("train", corpus.train), ("validation", corpus.validation)):
            shards.write_shards(folder, split, with_states(split, rows.texts))
    manifest.write_manifest(folder, key, {"centre": contextual.centre.numpy().tolist()})
