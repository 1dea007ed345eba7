"""The DATA, FILES and SETTINGS flags, and the objects that they describe."""

import argparse
import dataclasses
import json
import os
import typing
from pathlib import Path
from typing import Any

from tfmodels import settings
from tfmodels.data.corpus import Corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError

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


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the DATA and FILES flags."""
    group = parser.add_argument_group("data (with none of these, the bundled sample)")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--dataset", metavar="NAME", help="a named set, such as trec or banking77")
    either.add_argument("--data", metavar="FILE", help="your texts and labels: a file, or a folder for each class")
    group.add_argument("--validation", metavar="FILE", help="validation rows (default: split from --data)")
    group.add_argument("--test", metavar="FILE", help="test rows (default: split from --data)")
    group.add_argument("--data-dir", metavar="DIR", help="where to look for named sets first")
    add_file_flags(parser)


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the FILES flags."""
    group = parser.add_argument_group("files (detected unless given; a column is a name or a number)")
    group.add_argument(
        "--text-column", metavar="C", action="append", dest="text_columns", help="repeat it to join several"
    )
    group.add_argument("--label-column", metavar="C", help="the class of each text")
    group.add_argument("--id-column", metavar="C", help="the ids that search returns")
    group.add_argument("--group-column", metavar="C", help="rows of one group stay on one side of a split")
    group.add_argument("--weight-column", metavar="C", help="sample weights")
    group.add_argument("--label-separator", metavar="S", help="what separates the labels of multi-label data")
    group.add_argument("--encoding", metavar="E", help="such as utf-8 or cp1252")
    group.add_argument("--separator", metavar="S", help="what separates the columns")


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the SETTINGS flags."""
    group = parser.add_argument_group("settings")
    for name, options in _SETTING_FLAGS.items():
        group.add_argument("--" + name.replace("_", "-"), **options)
    group.add_argument("--unlabeled", metavar="FILE", help="more texts for the topics, the embeddings or a teacher")
    group.add_argument("--config", metavar="FILE", help="start from an earlier run's config.json")
    group.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="any other setting")


def file_options(flags: argparse.Namespace) -> FileOptions:
    """Returns what the FILES flags say."""
    return _file_options(vars(flags))


def source(flags: argparse.Namespace) -> Source:
    """Returns what the DATA and FILES flags say; with neither --dataset nor --data, on top of --config's data."""
    given = {name: value for name, value in vars(flags).items() if value is not None}
    stored = {} if flags.dataset or flags.data else _config(flags).get("data", {})
    values = {**stored, **stored.get("files", {}), **given}
    names = (field.name for field in dataclasses.fields(Source) if field.name != "files")
    return Source(**{name: values.get(name) for name in names}, files=_file_options(values))


def chosen_settings(flags: argparse.Namespace) -> settings.Settings:
    """Returns the settings: the preset's, then --config's, then those of the other flags."""
    values = {name: getattr(flags, name) for name in _SETTING_FLAGS if getattr(flags, name) is not None}
    for assignment in flags.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise TfmodelsError(f"--set takes KEY=VALUE; received {assignment!r}.")
        values[name.strip().replace("-", "_")] = value.strip()
    stored = _config(flags).get("settings", {})
    if any(name in stored and values.get(name, stored[name]) != stored[name] for name in ("model", "preset")):
        stored = _departures(stored)  # or the old preset's values would hide the new one's
    if values.keys() & {"coverage", "target_precision"}:  # either one replaces the other
        stored = {name: value for name, value in stored.items() if name not in ("coverage", "target_precision")}
    return settings.make_settings({**stored, **values})


def read_job(flags: argparse.Namespace) -> tuple[Source, Corpus, settings.Settings]:
    """Returns the source, its rows and the settings. It needs no TensorFlow, so mistakes are reported at once."""
    from tfmodels.data.loading import load_corpus

    chosen, where = chosen_settings(flags), source(flags)
    labels: Any = {"classifier": "required", "bhsg": "optional", "btm": "ignored"}[chosen.kind]
    return where, load_corpus(where, labels=labels), chosen


def restore_run_flags(flags: argparse.Namespace) -> None:
    """Fills in the --folds and --export-dir of a run that is being resumed."""
    config = _config(flags) if flags.resume else {}
    for name in ("folds", "export_dir"):
        if getattr(flags, name) is None:
            setattr(flags, name, config.get(name))


def _departures(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the model and preset of stored settings, and those values that differ from that preset's."""
    choice: dict[str, Any] = {name: stored[name] for name in ("model", "preset") if name in stored}
    preset, actual = (vars(settings.make_settings(values)) for values in (choice, stored))
    return {**choice, **{name: value for name, value in actual.items() if value != preset[name]}}


def _file_options(values: dict[str, Any]) -> FileOptions:
    options = {field.name: values.get(field.name) for field in dataclasses.fields(FileOptions)}
    return FileOptions(**{**options, "text_columns": tuple(values.get("text_columns") or ())})  # type: ignore[arg-type]


def _config(flags: argparse.Namespace) -> dict[str, Any]:
    """Returns the contents of --config, or of the config.json of the --run-dir that is being resumed."""
    path = getattr(flags, "config", None)
    if path is None and getattr(flags, "resume", False) and flags.run_dir:
        path = os.path.join(flags.run_dir, "config.json")
        path = path if os.path.isfile(path) else None
    if path is None:
        return {}
    try:
        config = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise TfmodelsError(f"Cannot read the configuration {path}: {error}.") from None
    if isinstance(config, dict) and "settings" not in config:
        config = {"settings": config}
    if not isinstance(config, dict) or not all(isinstance(config.get(key, {}), dict) for key in ("settings", "data")):
        raise TfmodelsError(f"{path} must be a run's config.json, or a JSON object of settings.")
    return config
