"""TFX pipelines that train a model, gate it and push it. They need the `tfx` or the `tfx-legacy` extra."""

import importlib
import importlib.util
import platform
from typing import Any

from tfmodels.errors import TfmodelsError

_MODULES = {
    "ClassifierScorer": "classifier_scores",
    "DriftCheck": "drift",
    "EmbeddingScorer": "embedding_scores",
    "ExampleGen": "examples",
    "Predict": "predict",
    "Pusher": "pushing",
    "ServerCheck": "pushing",
    "TopicGen": "records",
    "VocabularyGen": "records",
    "make_pipeline": "builder",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # Importing on first use lets the command report bad input before it spends seconds on TFX.
    if name not in _MODULES:
        raise AttributeError(f"module 'tfmodels.orchestration' has no attribute {name!r}")
    require_tfx()
    return getattr(importlib.import_module(f"tfmodels.orchestration.{_MODULES[name]}"), name)


def require_tfx() -> None:
    """Raises a `TfmodelsError` with this machine's install command, unless TFX is installed."""
    if importlib.util.find_spec("tfx") is not None:
        return
    system, (library, version) = f"{platform.system()} {platform.machine()}", platform.libc_ver()
    glibc = int(version.split(".")[1]) if system == "Linux x86_64" and library == "glibc" else 0
    if system == "Darwin arm64" or glibc >= 39:
        install = 'pip install ".[tfx]"'
    elif glibc >= 28:
        install = 'uv pip install ".[tfx-legacy]", on Python 3.11'
    else:
        raise TfmodelsError(
            f"Pipelines need TFX, which has no wheels for this machine ({system}). The tfx and tfx-legacy extras "
            "install on x86_64 Linux with glibc 2.28, or arm64 macOS. The other commands work without them."
        )
    raise TfmodelsError(
        "Pipelines need TFX, which is not installed. In the tfmodels checkout, `tools/run pipeline` installs it in "
        f"an environment of its own and runs this command. To install it yourself, from there: {install}"
    )
