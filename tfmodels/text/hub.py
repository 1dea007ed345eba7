"""Reading an encoder's vocabulary and weights, from the Hugging Face hub or a folder."""

import json
import logging
import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub.errors
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 type of some checkpoints)
import numpy as np
import safetensors

from tfmodels.errors import TfmodelsError
from tfmodels.settings import ACCURATE_VECTORS, DEFAULT_VECTORS, MULTILINGUAL_VECTORS

_log = logging.getLogger(__name__)

VOCABULARY = ("vocab.txt", "tokenizer.json")
"""The files that may hold an encoder's pieces."""

# A change on the hub must not change what the same command trains. Other models are read at their main branch.
_REVISIONS = {
    DEFAULT_VECTORS: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_VECTORS: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ACCURATE_VECTORS: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
# The CRC-32s of embeddings.LayerNorm.bias, as float16, in e5-small-v2 and e5-base-v2.
_E5_CHECKSUMS = (0x63E52B25, 0xC74FF602)
_NEEDED = "An encoder must be a BERT, with a vocab.txt or a tokenizer.json, and all its weights in model.safetensors."
_POOLINGS = {"cls": "cls", "cls_token": "cls", "max": "max", "max_tokens": "max", "mean": "mean", "mean_tokens": "mean"}
_POOLINGS["mean_sqrt_len_tokens"] = "mean"  # which has the same direction


class _MissingFileError(TfmodelsError):
    """The encoder is there, but lacks a file."""


def read_vocabulary(encoder: str) -> tuple[list[str], list[float]]:
    """Returns the encoder's word pieces, in the order of its token table; and their scores, if they have any."""
    path, scores = _locate(encoder, *VOCABULARY), []
    if path.name == "vocab.txt":
        pieces = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    elif (model := _read_json(path).get("model", {})).get("type") == "Unigram":
        pieces, scores = map(list, zip(*model["vocab"], strict=True))
    else:
        pieces = sorted(model.get("vocab", {}), key=lambda piece: model["vocab"][piece])
    if not set(pieces).issuperset(("<s>", "</s>", "<unk>", "▁") if scores else ("[UNK]",)):
        raise TfmodelsError(
            f"The {path.name} of {encoder} is neither a WordPiece vocabulary with [UNK], nor a SentencePiece unigram "
            "vocabulary with <s>, </s> and <unk>."
        )
    return pieces, scores


def read_token_table(encoder: str) -> np.ndarray:
    """Returns the encoder's `[pieces, width]` input embeddings."""
    for table in read_weights(encoder, "word_embeddings.weight").values():
        return table
    raise TfmodelsError(f"{encoder} has no BERT-style token table (word_embeddings.weight) in model.safetensors.")


def read_weights(encoder: str, ending: str = "") -> dict[str, np.ndarray]:
    """Returns the float32 tensors whose names have this ending, named as in today's `BertModel`."""
    path = _locate(encoder, "model.safetensors")
    try:
        with safetensors.safe_open(path, framework="numpy") as weights:
            names = [name for name in weights.keys() if name.endswith(ending)]  # noqa: SIM118  (it is not a dict)
            return {_modern_name(name): weights.get_tensor(name).astype(np.float32, copy=False) for name in names}
    except safetensors.SafetensorError as error:
        raise TfmodelsError(f"{path} is damaged ({error}). Delete it and run again.") from None


def read_config(encoder: str) -> dict[str, Any]:
    """Returns the config.json of a plain BERT."""
    config = _read_json(_locate(encoder, "config.json"))
    for name, wanted in (("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if config.get(name, wanted) != wanted:
            raise TfmodelsError(f"Contextual vectors need a plain BERT, but {encoder} has {name} {config[name]!r}.")
    if "hidden_size" not in config:
        raise TfmodelsError(f"The config.json of {encoder} is not a BERT's: it has no hidden_size.")
    return config


def read_pooling(encoder: str) -> str:
    """Returns how the encoder makes one embedding of a text's states: "cls", "max", or by default "mean"."""
    if encoder in _REVISIONS:  # known, so that an earlier download still works offline
        return "mean"
    try:
        config = _read_json(_locate(encoder, "1_Pooling/config.json"))
    except _MissingFileError:
        return "mean"
    modes = [name.removeprefix("pooling_mode_") for name, on in config.items() if on and "pooling_mode_" in name]
    if (mode := str(config.get("pooling_mode") or " and ".join(modes))) not in _POOLINGS:
        raise TfmodelsError(f"{encoder} pools its states by {mode!r}. Choose an encoder that uses mean, max or cls.")
    return _POOLINGS[mode]


def fingerprint(encoder: str, names: Sequence[str] = ("model.safetensors",)) -> str:
    """Returns a text that changes when a file of the encoder does; by default, its weights."""
    path = _locate(encoder, *names).resolve()
    return f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"


def is_e5(encoder: str) -> bool:
    """Whether the encoder is of the E5 family, which was trained to find "query:" or "passage:" before every text.

    A folder may have any name, so E5 is known there by its weights, or by a model card that asks for the prefix.
    """
    if folder := _folder(encoder):
        card, biases = folder / "README.md", read_weights(encoder, "embeddings.LayerNorm.bias").values()
        known = any(zlib.crc32(bias.astype("<f2").tobytes()) in _E5_CHECKSUMS for bias in biases)
        return known or (card.is_file() and b'"query: "' in card.read_bytes())
    return bool(re.search(r"\be5-", encoder))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise TfmodelsError(f"{path} is damaged ({error}). Delete it and run again.") from None


def _modern_name(name: str) -> str:
    return (
        name.removeprefix("bert.")
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
    )


def _folder(encoder: str) -> Path | None:
    path = os.path.expanduser(encoder)
    return Path(path) if os.path.isdir(path) else None


def _locate(encoder: str, *names: str) -> Path:
    """Returns the first of these files that the encoder has."""
    if folder := _folder(encoder):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise _MissingFileError(f"The encoder folder {encoder} has no {' or '.join(names)}. {_NEEDED}")
    revision = _REVISIONS.get(encoder)
    instead = "Or pass --vectors an encoder's folder, a word2vec file, or none (less accurate)."
    for name in names:
        try:
            # A cached copy is used without asking the hub, so that runs start at once and work offline.
            for each in names:
                if isinstance(cached := huggingface_hub.try_to_load_from_cache(encoder, each, revision=revision), str):
                    return Path(cached)
            _log.info("Fetching %s of %s from the Hugging Face hub.", name, encoder)
            return Path(huggingface_hub.hf_hub_download(encoder, name, revision=revision))
        except huggingface_hub.errors.RepositoryNotFoundError as error:
            cause = f"{encoder} is not a file or folder here, nor a model that the Hugging Face hub lets you read."
            raise TfmodelsError(f"No word vectors: {cause} {instead}") from error
        except Exception as error:  # the hub's client raises a different family of errors in each major version
            # It wraps a mirror's plain 404 in the error that it also raises when it is offline.
            responses = [getattr(each, "response", None) for each in (error, error.__cause__)]
            if 404 not in [getattr(response, "status_code", None) for response in responses]:
                raise TfmodelsError(
                    f"No word vectors: {encoder} is not a file or folder here, and its {name} could not be fetched "
                    f"from the Hugging Face hub ({type(error).__name__}). Check the name and the network. {instead}"
                ) from error
    cause = f"the Hugging Face hub has no {' or '.join(names)} for {encoder}. {_NEEDED} Choose another."
    raise _MissingFileError(f"No word vectors: {cause} {instead}")
