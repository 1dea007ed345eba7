"""The vocabulary, topic model and labels of a corpus, which turn its rows into records."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfmodels import storage
from tfmodels.btm.parameters import TopicModel
from tfmodels.data.corpus import Rows
from tfmodels.records import manifest, schema
from tfmodels.text.documents import Documents
from tfmodels.text.tokenizer import split_words
from tfmodels.text.vocabulary import Vocabulary

_CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class Preprocessor:
    """All that is fitted before the network, and that turns rows into records.

    Attributes:
        vocabulary: The words of the training, unlabelled and validation texts. Validation words are there only so
            that they can have their pretrained vectors, as new words do when served.
        topic_model: Fitted on the training and unlabelled texts; None if the network uses no topics.
        labels: The names of the training classes, in the order of their ids.
        max_tokens: Where texts are cut.
        topics: For people to read: each topic's "top_words" and "coherence", and the "log_likelihood" by sweep.
        clean_mail: Whether HTML and quoted replies are left out.
        opening: How many of a text's first tokens the topic model was fitted on, and a record holds; None for all.
    """

    vocabulary: Vocabulary
    topic_model: TopicModel | None
    labels: Sequence[str]
    max_tokens: int
    topics: dict[str, Any]
    clean_mail: bool = False
    opening: int | None = None

    def split(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Returns `split_words` of raw texts, in the graph."""
        return split_words(texts, self.max_tokens, self.clean_mail)

    def with_words(self, words: Sequence[str]) -> "Preprocessor":
        """Returns a copy whose vocabulary ends with some further words, which no text had."""
        vocabulary = Vocabulary([*self.vocabulary.words, *words], np.pad(self.vocabulary.counts, (0, len(words))))
        if (model := self.topic_model) is not None:
            model = dataclasses.replace(model, phi=np.pad(model.phi, [(0, len(words)), (0, 0)]))
        return dataclasses.replace(self, vocabulary=vocabulary, topic_model=model)

    def encode(self, texts: Sequence[str]) -> Documents:
        """Returns texts as the ids of their words."""
        return self.vocabulary.encode(texts, self.max_tokens, self.clean_mail)

    def records(self, rows: Rows, documents: Documents, numbers: Sequence[int]) -> Iterator[bytes]:
        """Yields a record for each row, given its words and its number. A label unseen in training gets no id."""
        label_ids = {label: position for position, label in enumerate(self.labels)}
        for start in range(0, len(rows), _CHUNK_ROWS):
            places = range(start, min(start + _CHUNK_ROWS, len(rows)))
            chunk = documents.take(places).first(self.opening)
            mixtures = self.topic_model.transform(chunk) if self.topic_model else [None] * len(chunk)
            for place, ids, topics in zip(places, chunk, mixtures, strict=True):
                labels = [label_ids[name] for name in rows.labels[place] if name in label_ids] if rows.labels else []
                yield schema.serialize(numbers[place], ids, labels, topics, rows.weights[place] if rows.weights else 1)

    def save(self, folder: str, key: str = "") -> None:
        """Writes the preprocessor beside finished records, and so marks them as whole. `key` is for `prepare`."""
        arrays = {
            "counts": self.vocabulary.counts,
            **(dataclasses.asdict(self.topic_model) if self.topic_model else {}),
        }
        storage.write_arrays(os.path.join(folder, "topic_model.npz"), arrays)
        storage.write_bytes(os.path.join(folder, "words.txt"), "\n".join(self.vocabulary.words).encode())
        reading = {"max_tokens": self.max_tokens, "clean_mail": self.clean_mail, "opening": self.opening}
        manifest.write_manifest(folder, key, {"labels": self.labels, **reading, **self.topics})

    @classmethod
    def load(cls, folder: str) -> "Preprocessor":
        """Reads what `save` wrote."""
        content, arrays = manifest.read_manifest(folder), storage.read_arrays(os.path.join(folder, "topic_model.npz"))
        words = storage.read_bytes(os.path.join(folder, "words.txt")).decode().split("\n")
        model = TopicModel(arrays["theta"], arrays["phi"], int(arrays["window"])) if "phi" in arrays else None
        topics = {name: content[name] for name in ("top_words", "coherence", "log_likelihood") if model}
        vocabulary, clean_mail = Vocabulary(words, arrays["counts"]), content.get("clean_mail", False)
        return cls(
            vocabulary, model, content["labels"], content["max_tokens"], topics, clean_mail, content.get("opening")
        )
