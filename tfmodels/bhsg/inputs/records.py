"""The vocabulary and the TFRecords that BHSG learns from."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfmodels.bhsg.inputs.holding_back import choose_held_back, cut_passage
from tfmodels.errors import TfmodelsError
from tfmodels.records import schema
from tfmodels.records.manifest import read_manifest, reuse_or_clear, write_manifest
from tfmodels.records.shards import write_shards
from tfmodels.settings import BHSGSettings
from tfmodels.storage import read_arrays, write_arrays
from tfmodels.text.documents import Documents
from tfmodels.text.vocabulary import UNKNOWN, Vocabulary, index_texts

SPLIT = "train"

_STATISTICS_FILE = "statistics.npz"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Records:
    """A folder of finished records.

    Attributes:
        folder: Where they are.
        vocabulary: Their words.
        document_counts: `[vocabulary]` how many documents hold each word.
        burstiness: `[vocabulary]` about the mean of 1 + log(occurrences) in those documents. A text repeats the
            words that it is about, so this is near 1 for the others.
        documents: How many records there are, which is one for each text with a known word.
        held_back: The positions of the texts of which a passage was left out.
    """

    folder: str
    vocabulary: Vocabulary
    document_counts: np.ndarray
    burstiness: np.ndarray
    documents: int
    held_back: Sequence[int] = ()

    @property
    def tokens(self) -> int:
        """The number of tokens in all the records."""
        return int(self.vocabulary.counts.sum())


def write_records(texts: Sequence[str], settings: BHSGSettings, folder: str, *, hold_back: bool = False) -> None:
    """Writes the texts' vocabulary and records, unless the folder already holds them.

    Args:
        texts: The texts to learn from.
        settings: The settings.
        folder: Where to write.
        hold_back: Whether to leave out a passage of a few texts.
    """
    limits = {name: getattr(settings, name) for name in ("max_tokens", "max_vocabulary", "min_count")}
    digest = hashlib.sha256(json.dumps(["bhsg", limits]).encode())
    for text in texts:
        digest.update(json.dumps(text).encode())
    if reuse_or_clear(folder, digest.hexdigest()):
        _log.info("Reusing the records in %s.", folder)
        return
    held_back, texts = choose_held_back(texts) if hold_back else [], list(texts)
    for place in held_back:
        texts[place] = cut_passage(texts[place])[1]
    vocabulary, encoded = index_texts(texts, **limits)
    encoded = encoded.keep_words(np.arange(len(vocabulary)) != UNKNOWN)
    documents = [ids for ids in encoded if len(ids)]
    if not documents:
        hint = f" that occurs {settings.min_count} times. Lower min_count" if settings.min_count > 1 else ""
        raise TfmodelsError(f"There is nothing to learn from: the {len(texts):,} texts hold no word{hint}.")
    statistics = {"tokens": vocabulary.counts, **_count_by_document(encoded, len(vocabulary))}
    # A batch supplies its own negatives, so even a file sorted by topic must give mixed batches.
    order = np.random.default_rng(0).permutation(len(documents)).tolist()
    write_shards(folder, SPLIT, (schema.serialize(row, documents[row]) for row in order))
    write_arrays(os.path.join(folder, _STATISTICS_FILE), statistics)
    manifest = {"documents": len(documents), "words": list(vocabulary.words), "held_back": held_back}
    write_manifest(folder, digest.hexdigest(), manifest)


def read_records(folder: str) -> Records:
    """Returns what `write_records` wrote."""
    manifest = read_manifest(folder)
    counts = read_arrays(os.path.join(folder, _STATISTICS_FILE))
    vocabulary = Vocabulary(manifest["words"], counts["tokens"])
    held_back = manifest.get("held_back", ())
    return Records(folder, vocabulary, counts["documents"], counts["burstiness"], manifest["documents"], held_back)


def _count_by_document(documents: Documents, words: int) -> dict[str, np.ndarray]:
    owners = np.repeat(np.arange(len(documents)), documents.lengths)
    cells, counts = np.unique(owners * words + documents.ids, return_counts=True)
    holders = np.bincount(cells % words, minlength=words)
    return {"documents": holders, "burstiness": 1 + np.bincount(cells % words, np.log(counts), words) / (holders + 1)}
