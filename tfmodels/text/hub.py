"""Reading an encoder's WordPiece vocabulary and token table, from the Hugging Face hub or a folder."""

import logging
from pathlib import Path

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
    path = _locate(encoder, "model.safetensors")
    try:
        with safetensors.safe_open(path, framework="numpy") as weights:
            for name in weights.keys():  # noqa: SIM118  (it is not a dict)
                if name.endswith("word_embeddings.weight") or name == "embeddings":
                    return weights.get_tensor(name).astype(np.float32)
    except safetensors.SafetensorError as error:
        raise TfmodelsError(f"{path} is damaged ({error}). Delete it and run again.") from None
    raise TfmodelsError(f"{encoder} has no BERT-style token table (word_embeddings.weight) in model.safetensors.")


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
