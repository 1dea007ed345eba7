"""Reading an encoder's WordPiece vocabulary and weights, from the Hugging Face hub or a folder."""

import json
import logging
from pathlib import Path
from typing import Any

import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 type of some checkpoints)
import numpy as np
import safetensors

from tfmodels.errors import TfmodelsError

_log = logging.getLogger(__name__)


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


def _modern_name(name: str) -> str:
    return (
        name.removeprefix("bert.")
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
    )


def _locate(encoder: str, name: str) -> Path:
    if Path(encoder).is_dir():
        if not Path(encoder, name).is_file():
            raise TfmodelsError(f"The encoder folder {encoder} has no {name}.")
        return Path(encoder, name)
    try:
        # A cached copy is used without asking the hub, so that runs start at once and work offline.
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(encoder, name), str):
            return Path(cached)
        _log.info("Fetching %s of %s from the Hugging Face hub.", name, encoder)
        return Path(huggingface_hub.hf_hub_download(encoder, name))
    except Exception as error:  # the hub's client raises a different family of errors in each major version
        raise TfmodelsError(
            f"No word vectors: {encoder} is not a file or folder here, and its {name} could not be fetched from the "
            f"Hugging Face hub ({type(error).__name__}). Check the name and the network, or pass --vectors a folder "
            "with vocab.txt and model.safetensors, a word2vec file, or none (less accurate)."
        ) from error
