"""What an export knows of its training data: hashes of the rows, and counts to measure drift from. No text is kept."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfmodels.data.corpus import Corpus
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel, read_metadata
from tfmodels.exports.revising import amend
from tfmodels.upkeep import drift
from tfmodels.upkeep.learned import LEARNED_FILE, Learned, text_hashes

PROFILE_FORMAT = 1
PROFILE_FILE = "assets.extra/profile.json"

_PROFILED_TEXTS = 3000
_PROFILED_CHARACTERS = 500_000


def attach_profile(folder: Path, corpus: Corpus, records: str, metrics: Mapping[str, Any]) -> None:
    """Adds both files to a classifier that has just been written from this split corpus and these records."""
    from tfmodels.topics.preprocessor import Preprocessor

    metadata, preprocessor = read_metadata(folder), Preprocessor.load(records)
    copies = Counter([*corpus.train.texts, *corpus.validation.texts, *corpus.unlabeled])
    texts = _sample([text for text in dict.fromkeys([*corpus.train.texts, *corpus.validation.texts]) if text])
    counts = drift.count_texts(preprocessor, texts)
    counts["unknown_words"] = drift.foreseen_unknown(preprocessor, texts, map(copies.__getitem__, texts))
    # On rows that it trained on, a model is always right and always sure. So these two come from held-out rows.
    if held_out := metadata["calibration"].get("held_out"):
        counts["labels"] = dict(zip(metadata["labels"], held_out["chosen"], strict=True))
    if scores := metrics.get("validation"):
        counts["abstention"] = abstention(scores["coverage"], scores["rows"])
    learned = Learned.of(corpus, trained_on_validation=metadata.get("learned_validation", False))
    amend(folder, {}, {PROFILE_FILE: profile_bytes(counts), LEARNED_FILE: learned.to_bytes()})


def abstention(coverage: float, rows: int) -> dict[str, int]:
    """Returns the counts of that measure."""
    return {"answered": round(coverage * rows), "abstained": rows - round(coverage * rows)}


def profile_bytes(counts: drift.Counts) -> bytes:
    """Returns the contents of profile.json."""
    return json.dumps({"format_version": PROFILE_FORMAT, "counts": counts}, sort_keys=True).encode()


def read_profile(model: ServedModel) -> drift.Counts | None:
    """Returns an export's counts, or None if it is too old to have any."""
    if PROFILE_FILE not in model.metadata["files"]:
        return None
    profile = json.loads((model.folder / PROFILE_FILE).read_bytes())
    if profile["format_version"] > PROFILE_FORMAT:
        raise TfmodelsError(f"The profile in {model.folder} was written by a newer tfmodels. Upgrade it.")
    return profile["counts"]


def measure_drift(
    model: ServedModel, before: drift.Counts, texts: Sequence[str], outputs: Mapping[str, Any], new: np.ndarray
) -> dict[str, Any]:
    """Returns `drift.compare` of the model's profile with texts, given its answers and flags for the new ones."""
    rows = np.flatnonzero(new) if new.sum() >= drift.FEWEST_NEW_ROWS else np.arange(len(texts))
    # Topics come as rows by topics, so the fewer texts are read the more topics there are.
    top_words = model.metadata.get("top_words") or ()
    most = min(drift.MOST_TEXTS, 100 * drift.MOST_TEXTS // max(len(top_words), 1))
    sampled = [texts[row] for row in np.random.default_rng(0).permutation(rows)[:most]]
    after = drift.count_features(model.run([*sampled, ""], "features"), top_words)
    after["labels"] = Counter(outputs["label"][rows])
    after["abstention"] = abstention(1 - outputs["abstain"][rows].mean(), len(rows))
    return {"rows": len(rows), **drift.compare(before, after)}


def _sample(texts: Sequence[str]) -> list[str]:
    """Returns a random part that does not depend on the rows' order, and takes a bounded time to read."""
    chosen = [texts[row] for row in np.argsort(text_hashes(texts), kind="stable")[:_PROFILED_TEXTS]]
    affordable = int(np.searchsorted(np.cumsum(list(map(len, chosen))), _PROFILED_CHARACTERS))
    return chosen[: max(affordable, _PROFILED_TEXTS // 6)]
