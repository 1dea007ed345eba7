"""Reading an encoder's WordPiece vocabulary and weights, from the Hugging Face hub or a folder."""

import json
import logging
import os
import re
import zlib
from pathlib import Path
from typing import Any

import huggingface_hub.errors
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 type of some checkpoints)
import numpy as np
import safetensors

from tfmodels.errors import TfmodelsError
from tfmodels.settings import ACCURATE_VECTORS, DEFAULT_VECTORS, MULTILINGUAL_VECTORS

_log = logging.getLogger(__name__)

# A change on the hub must not change what the same command trains. Other models are read at their main branch.
_REVISIONS = {
    DEFAULT_VECTORS: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_VECTORS: "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    ACCURATE_VECTORS: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
# The CRC-32s of embeddings.LayerNorm.bias, as float16, in e5-small-v2 and e5-base-v2.
_E5_CHECKSUMS = (0x63E52B25, 0xC74FF602)
_NEEDED = "An encoder must be BERT-style, with a WordPiece vocab.txt and all its weights in one model.safetensors."


def read_pieces(encoder: str) -> list[str]:
    """Returns the encoder's word pieces, in the order of its token table."""
    pieces = _locate(encoder, "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    if "[UNK]" not in pieces:
        raise TfmodelsError(f"The vocab.txt of {encoder} is not a WordPiece vocabulary: it has no [UNK].")
    return pieces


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
            return {_modern_name(name): weights.get_tensor(name).astype(np.float32) for name in names}
    except safetensors.SafetensorError as error:
        raise TfmodelsError(f"{path} is damaged ({error}). Delete it and run again.") from None


def read_config(encoder: str) -> dict[str, Any]:
    """Returns the config.json of a plain BERT."""
    try:
        config = json.loads(_locate(encoder, "config.json").read_bytes())
    except json.JSONDecodeError as error:
        raise TfmodelsError(f"The config.json of {encoder} is damaged: {error}.") from None
    for name, wanted in (("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if config.get(name, wanted) != wanted:
            raise TfmodelsError(f"Contextual vectors need a plain BERT, but {encoder} has {name} {config[name]!r}.")
    return config


def text_prefix(encoder: str) -> tuple[str, ...]:
    """Returns the word pieces that the encoder was trained to find before every text: "query:" for the E5 family.

    A folder may have any name, so E5 is known there by its weights, or by a model card that asks for the prefix.
    """
    if folder := _folder(encoder):
        card, biases = folder / "README.md", read_weights(encoder, "embeddings.LayerNorm.bias").values()
        is_e5 = any(zlib.crc32(bias.astype("<f2").tobytes()) in _E5_CHECKSUMS for bias in biases)
        is_e5 = is_e5 or (card.is_file() and b'"query: "' in card.read_bytes())
    else:
        is_e5 = bool(re.search(r"\be5-", encoder))
    return ("query", ":") if is_e5 else ()


def _modern_name(name: str) -> str:
    return (
        name.removeprefix("bert.")
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
    )


def _folder(encoder: str) -> Path | None:
    path = os.path.expanduser(encoder)
    return Path(path) if os.path.isdir(path) else None


def _locate(encoder: str, name: str) -> Path:
    if folder := _folder(encoder):
        if not (folder / name).is_file():
            raise TfmodelsError(f"The encoder folder {encoder} has no {name}. {_NEEDED}")
        return folder / name
    revision = _REVISIONS.get(encoder)
    try:
        # A cached copy is used without asking the hub, so that runs start at once and work offline.
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(encoder, name, revision=revision), str):
            return Path(cached)
        _log.info("Fetching %s of %s from the Hugging Face hub.", name, encoder)
        return Path(huggingface_hub.hf_hub_download(encoder, name, revision=revision))
    except Exception as error:  # the hub's client raises a different family of errors in each major version
        raise TfmodelsError(
            f"No word vectors: {_explain(error, encoder, name)} Or pass --vectors a folder with vocab.txt and "
            "model.safetensors, a word2vec file, or none (less accurate)."
        ) from error


def _explain(error: Exception, encoder: str, name: str) -> str:
    # The client wraps a mirror's plain 404 in the error that it also raises when it is offline.
    statuses = [getattr(getattr(each, "response", None), "status_code", None) for each in (error, error.__cause__)]
    if isinstance(error, huggingface_hub.errors.RepositoryNotFoundError):
        return f"{encoder} is not a file or folder here, nor a model that the Hugging Face hub lets you read."
    if 404 in statuses:
        return f"the Hugging Face hub has no {name} for {encoder}. {_NEEDED} Choose another."
    return (
        f"{encoder} is not a file or folder here, and its {name} could not be fetched from the Hugging Face hub "
        f"({type(error).__name__}). Check the name and the network."
    )
