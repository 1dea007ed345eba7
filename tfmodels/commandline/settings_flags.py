"""The SETTINGS flags, and how they combine with an earlier run's config.json."""

import argparse
import contextlib
import glob
import json
import typing
from pathlib import Path
from typing import Any

from tfmodels import settings
from tfmodels.commandline.data_flags import source
from tfmodels.data.corpus import Corpus
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError
from tfmodels.kinds import KINDS

_SETTING_FLAGS: dict[str, dict[str, Any]] = {
    "model": {"choices": settings.MODELS, "help": "what to train (default: topcnn)"},
    "preset": {"choices": typing.get_args(settings.Preset), "help": "a group of settings, which other flags override"},
    "topic_level": {"choices": typing.get_args(settings.TopicLevel), "help": "where topics enter a classifier"},
    "topics": {"type": int, "metavar": "N", "help": "the number of topics"},
    "topic_embedding": {"choices": typing.get_args(settings.TopicEmbedding), "help": "how topic vectors start"},
    "vectors": {"metavar": "HUB_ID|PATH|none", "help": "pretrained word vectors (default: chosen by language)"},
    "teacher": {"metavar": "MODEL", "help": "also learn from this export's answers to unlabelled and varied texts"},
    "target_precision": {"type": float, "metavar": "X", "help": "abstain so that this share of answers is right"},
    "coverage": {"type": float, "metavar": "X", "help": "abstain so that this share of texts is answered"},
    "epochs": {"type": int, "metavar": "N", "help": "the most epochs to train for"},
    "seed": {"type": int, "metavar": "N", "help": "the same seed gives the same model (default: 0)"},
}


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the SETTINGS flags."""
    group = parser.add_argument_group("settings")
    for name, options in _SETTING_FLAGS.items():
        group.add_argument("--" + name.replace("_", "-"), **options)
    group.add_argument("--unlabeled", metavar="FILE", help="more texts for the topics, the embeddings or a teacher")
    group.add_argument("--config", metavar="FILE", help="start from an earlier run's config.json")
    group.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="any other setting")


def chosen_source(flags: argparse.Namespace) -> Source:
    """Returns what the DATA and FILES flags say; with neither --dataset nor --data, on top of --config's data."""
    return source(flags, {} if flags.dataset or flags.data else _config(flags).get("data", {}))


def chosen_settings(flags: argparse.Namespace) -> settings.Settings:
    """Returns the settings: the preset's, then --config's, then those of the other flags."""
    values, stored = _named_settings(flags), _config(flags).get("settings", {})
    if any(name in stored and values.get(name, stored[name]) != stored[name] for name in ("model", "preset")):
        stored = _departures(stored)  # or the old preset's values would hide the new one's
    if values.keys() & {"coverage", "target_precision"}:  # either one replaces the other
        stored = {name: value for name, value in stored.items() if name not in ("coverage", "target_precision")}
    return settings.make_settings({**stored, **values})


def read_job(flags: argparse.Namespace) -> tuple[Source, Corpus, settings.Settings]:
    """Returns the source, its rows and the settings. It needs no TensorFlow, so mistakes are reported at once.

    With --resume, it fills in the flags that the stopped run had.
    """
    from tfmodels.data.loading import load_corpus

    chosen, where = chosen_settings(flags), chosen_source(flags)
    corpus = load_corpus(where, labels=KINDS[chosen.kind].labels)
    if getattr(flags, "resume", False):
        flags.run_dir = flags.run_dir or _stopped_run(flags, corpus, chosen)
        for name in ("folds", "export_dir"):
            setattr(flags, name, getattr(flags, name) or _config(flags).get(name))
    return where, corpus, chosen_settings(flags)


def _named_settings(flags: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(flags, name) for name in _SETTING_FLAGS if getattr(flags, name) is not None}
    for assignment in flags.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise TfmodelsError(f"--set takes KEY=VALUE; received {assignment!r}.")
        values[name.strip().replace("-", "_")] = value.strip()
    return values


def _stopped_run(flags: argparse.Namespace, corpus: Corpus, chosen: settings.Settings) -> str | None:
    """Returns the default run folder of these rows that agrees with the command line, whatever the defaults were then.

    Of several, it is the one whose settings are nearest to those that the command would have without it.
    """
    named, fingerprint = {"preset", *_named_settings(flags), *_config(flags).get("settings", {})}, corpus.fingerprint()
    found = []
    for path in Path("runs").glob(f"{glob.escape(corpus.name)}-{chosen.model}-*/config.json"):
        with contextlib.suppress(TfmodelsError):
            config = _read_config(path)
            if (config.get("fingerprint"), config.get("folds")) == (fingerprint, flags.folds):
                stored = vars(settings.make_settings(config["settings"]))
                changed = {name for name, value in vars(chosen).items() if value != stored.get(name)}
                found += [] if changed & named else [(len(changed), str(path.parent))]
    return min(found)[1] if found else None


def _departures(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the model and preset of stored settings, and those values that differ from that preset's."""
    choice: dict[str, Any] = {name: stored[name] for name in ("model", "preset") if name in stored}
    preset, actual = (vars(settings.make_settings(values)) for values in (choice, stored))
    return {**choice, **{name: value for name, value in actual.items() if value != preset[name]}}


def _config(flags: argparse.Namespace) -> dict[str, Any]:
    """Returns the contents of --config, or of the config.json of the --run-dir that is being resumed."""
    if flags.config is not None:
        return _read_config(Path(flags.config))
    resumed = getattr(flags, "resume", False) and flags.run_dir and Path(flags.run_dir, "config.json").expanduser()
    return _read_config(resumed) if resumed and resumed.is_file() else {}


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise TfmodelsError(f"Cannot read the configuration {path}: {error}.") from None
    if isinstance(config, dict) and "settings" not in config:
        config = {"settings": config}
    if not isinstance(config, dict) or not all(isinstance(config.get(key, {}), dict) for key in ("settings", "data")):
        raise TfmodelsError(f"{path} must be a run's config.json, or a JSON object of settings.")
    # A run wrote down every setting that there was. Someone's own file names just those that matter to them.
    return {**config, "settings": settings.completed(config["settings"])} if "format_version" in config else config
