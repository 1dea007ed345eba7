"""Every stored format's version, and the steps from each older form to today's. No other file knows an older form."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfmodels.data.copies import normalize
from tfmodels.errors import TfmodelsError
from tfmodels.settings import setting_names
from tfmodels.system.storage import read_arrays

Document = dict[str, Any]

# Settings that version 1 may lack, with the values under which it worked; and those that only it had.
_IMPLIED_SETTINGS = {
    **dict.fromkeys(("clean_mail", "label_names", "check_words", "distill"), False),
    **dict.fromkeys(("rank", "opening", "topic_length")),
    "min_validation_rows": 0,
    "stop_words": (),
}
# The description of an index, as far as version 1 may lack it. Its graph can read vectors only as they are.
_IMPLIED_INDEX = {"rows": 0, "columns": [], "numbered": False, "formats": {}, "date_column": None, "next_number": 0}
_IMPLIED_INDEX |= {"removed": [], "restored": [], "exact_rows": 2**31}
_RETIRED_SETTINGS = ("linear_min_rows", "skip_empty")


def stamp(form: str) -> Document:
    """Returns the entry by which a new document records its format's version."""
    return {"format_version": len(_STEPS[form]) + 1}


def upgrade(form: str, document: Mapping[str, Any], place: str | Path) -> Document:
    """Returns a document that was read from `place` in today's form. One without a version is of version 1."""
    found, steps = int(document.get("format_version", 1)), _STEPS[form]
    if found > len(steps) + 1:
        raise TfmodelsError(
            f"{place} has format version {found}, and this tfmodels reads up to {len(steps) + 1}. Upgrade tfmodels."
        )
    upgraded = dict(document)
    for step in steps[found - 1 :]:
        upgraded = step(upgraded, place)
    return upgraded | stamp(form)


def _without_retired(settings: Mapping[str, Any]) -> Document:
    return {name: value for name, value in settings.items() if name not in _RETIRED_SETTINGS}


def _settings_2(settings: Document, _: object = None) -> Document:
    names = setting_names(settings.get("model", "topcnn"))
    return {name: value for name, value in _IMPLIED_SETTINGS.items() if name in names} | _without_retired(settings)


def _run_2(config: Document, _: object) -> Document:
    # Rows are split and numbered differently, so without a fingerprint the records and checkpoints are made again.
    return {**config, "settings": _settings_2(config["settings"]), "fingerprint": None, "leftovers": ["lessons"]}


def _tokenizer_2(reading: Document) -> Document:
    return {"max_tokens": reading.get("max_tokens"), "clean_mail": reading.get("clean_mail", False), "boilerplate": []}


def _records_2(manifest: Document, _: object) -> Document:
    manifest = {**manifest, "classes": [manifest.get("labels", [])], "features": []}
    return {"opening": None, **manifest, "tokenizer": _tokenizer_2(manifest)}


def _layer_2(config: Document, _: object) -> Document:
    tokenizer = _tokenizer_2(config)
    return {name: value for name, value in config.items() if name not in tokenizer} | {"tokenizer": tokenizer}


def _estimator_2(state: Document, _: object) -> Document:
    return {**state, "settings": state["settings"] and _without_retired(state["settings"])}


def _learned_2(arrays: Document, _: object) -> Document:
    hashes = arrays["texts"]
    backtest = {"backtested": hashes[:0], "right": hashes[:0]}
    return {"hashes": hashes, "trained": arrays.get("trained", hashes >= 0), "key": normalize, **backtest}


def _export_2(metadata: Document, folder: Any) -> Document:
    metadata = {
        "columns": {},
        "top_words": [],
        "metrics": {},
        **metadata,
        "settings": _settings_2(metadata.get("settings", {})),
    }
    metadata["tokenizer"] = _tokenizer_2(metadata["settings"])
    if metadata["kind"] == "btm":
        metadata["vocabulary"] = "vocabulary.txt" if "assets.extra/vocabulary.txt" in metadata["files"] else "words.txt"
    if metadata["kind"] == "bhsg":  # Its `search` scored by vectors alone, and its rows may be out of reach.
        metadata["index"] = {**_IMPLIED_INDEX, **metadata.get("index", {})}
        metadata["signatures"] = {"search_vectors": metadata["signatures"]["search"], **metadata["signatures"]}
    if "calibration" in metadata:
        metadata |= _calibration_2(metadata, Path(folder, "assets.extra/profile.json"))
    return metadata


def _calibration_2(metadata: Document, profile: Path) -> Document:
    """Version 1 kept its goal beside its settings, and did not say whose texts it was last calibrated on."""
    calibration = {"held_out": None, "coverage": None, **metadata["calibration"]}
    given, held_out = metadata.pop("calibrated_for", metadata["settings"]), calibration["held_out"]
    goal = {name: given[name] for name in ("target_precision", "coverage") if given.get(name) is not None}
    validation, on_traffic = None, False
    if held_out:
        counts, rows = json.loads(profile.read_bytes())["counts"], sum(held_out["rows"])
        as_trained = [counts["labels"][name] for name in metadata["labels"]] == held_out["chosen"]
        if as_trained and not metadata["multi_label"]:  # For several labels, "right" is not the accuracy.
            validation = {"accuracy": sum(held_out["right"]) / rows, "rows": rows, "commonest_class": 0}
        answered, texts = counts["abstention"]["answered"], sum(counts["abstention"].values())
        calibration["coverage"] = answered / texts
        goal = {"coverage": max(answered / texts, 0.001)} if "threshold" in given else goal
        on_traffic = not as_trained or (texts != rows and "threshold" not in given)
    return {"calibration": {**calibration, "goal": goal, "on_traffic": on_traffic}, "validation": validation}


def _index_2(index: Document, _: object) -> Document:
    """Version 1 had no dates, and counted words. Its graph is kept, so its own variables stay as they are."""
    rows, columns, counts = len(index["ids"]), index["columns"], np.arange(256, dtype=np.float32)
    text_keys = index["cell_keys"][:, columns.index("text")] if "text" in columns else index["id_keys"]
    table = {"text_keys": text_keys * index["embedded"], "dates": np.full(rows, np.nan)}
    table["cell_values"] = np.full((rows, len(columns)), np.nan)
    unused = dict.fromkeys(("signs", "multiples", "steps", "dated_cut", "undated_cut"), np.zeros(0))
    return {**index, **table, **unused, "levels": counts / (counts + 2)}


def _examples_2(description: Document, uri: Any) -> Document:
    """Version 1 held no unused rows, and did not say in what order the rows of its splits had been."""
    import tensorflow as tf

    parts = ""
    for part, split in enumerate(("train", "validation", "test", "unlabeled")):
        if split in description["columns"]:
            records = tf.data.TFRecordDataset(tf.io.gfile.glob(f"{uri}/Split-{split}/*"), "GZIP")
            parts += str(part) * sum(1 for _ in records)
    added = {"data": {}, "other_targets": {}, "learned_later": [], "parts": parts}
    return {**description, **added, "columns": description.get("file_columns", {})}


def _drift_2(profile: Document, uri: Any) -> Document:
    """Version 1 knew every word, so that as many new ones are to be expected as it had words that occur once."""
    counts = read_arrays(f"{uri}/topic_model.npz")["counts"]
    expected = {"unknown": int((counts == 1).sum()), "known": int(counts[counts > 1].sum())}
    return {**profile, "counts": {**profile["counts"], "unknown_words": expected}}


_STEPS: dict[str, tuple[Callable[[Document, Any], Document], ...]] = {
    "export": (_export_2,),  # assets.extra/tfmodels.json
    "index": (_index_2,),  # a search index's variables, with its description from tfmodels.json
    "learned": (_learned_2,),  # assets.extra/learned.npz
    "profile": (),  # assets.extra/profile.json
    "history": (),  # an export folder's .versions.json
    "run": (_run_2,),  # a run folder's config.json
    "records": (_records_2,),  # manifest.json
    "settings": (_settings_2,),  # those in a pipeline's compiled spec
    "examples": (_examples_2,),  # corpus.json in ExampleGen's output
    "drift": (_drift_2,),  # profile.json in DriftCheck's output
    "backtest": (),  # backtest.json in the Trainer's output
    "summary": (),  # a pipeline root's summary.json
    "estimator": (_estimator_2,),  # a pickle's state
    "layer": (_layer_2,),  # the configuration of TextTopics in a .keras file
}
