"""The DATA, FILES and SETTINGS flags, and how they combine with an earlier run's config.json."""

import argparse
import dataclasses
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfmodels import settings
from tfmodels.data.corpus import Corpus
from tfmodels.data.source import FileOptions, Source
from tfmodels.errors import TfmodelsError
from tfmodels.exports import migrations
from tfmodels.runs.kinds import KINDS

if typing.TYPE_CHECKING:
    from tfmodels.data.files import Labels
    from tfmodels.data.loading import LabelledFile


class _Data(argparse.Action):
    """Takes the first --data for the file, and any others for review sheets that were filled in."""

    def __call__(self, parser: Any, flags: argparse.Namespace, path: Any, option: str | None = None) -> None:
        if flags.data is None:
            flags.data = path
        else:
            flags.sheets = [*getattr(flags, "sheets", ()), path]


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the DATA and FILES flags."""
    group = parser.add_argument_group("data (with none of these, the bundled sample)")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--dataset", metavar="NAME", help="a named set, such as trec or banking77")
    either.add_argument(
        "--data", metavar="FILE", action=_Data, help="your texts: a file or a folder; repeat it for review's sheets"
    )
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
    group.add_argument("--label-column", metavar="C", action="append", help="the class; repeat it for tags")
    group.add_argument(
        "--target", metavar="C", action="append", dest="targets", help="a column to answer; repeat it for several"
    )
    group.add_argument(
        "--feature-column", metavar="C", action="append", dest="feature_columns", help="a category or number to read"
    )
    group.add_argument("--date-column", metavar="C|none", help="when each row was created")
    group.add_argument("--id-column", metavar="C", help="the ids that search returns")
    group.add_argument("--group-column", metavar="C", help="rows of one group stay on one side of a split")
    group.add_argument("--weight-column", metavar="C", help="sample weights")
    group.add_argument(
        "--keep-column", metavar="C", action="append", dest="keep_columns", help="BHSG: store it, to show and filter by"
    )
    group.add_argument("--label-map", metavar="FILE", help="a table of labels and their new names")
    group.add_argument("--label-separator", metavar="S", help="what separates the labels of multi-label data")
    group.add_argument("--encoding", metavar="E", help="such as utf-8 or cp1252")
    group.add_argument("--separator", metavar="S", help="what separates the columns")


def file_options(flags: argparse.Namespace) -> FileOptions:
    """Returns what the FILES flags say."""
    return source(flags).files


def source(flags: argparse.Namespace, stored: Mapping[str, Any] | None = None) -> Source:
    """Returns what the DATA and FILES flags say, on top of the `stored` data of a config.json."""
    given = {name: value for name, value in vars(flags).items() if value is not None}
    values: Any = {**(stored or {}), **(stored or {}).get("files", {}), **given}
    values["files"] = FileOptions(**{field.name: values.get(field.name) for field in dataclasses.fields(FileOptions)})
    return Source(**{field.name: values.get(field.name) for field in dataclasses.fields(Source)})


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


def read_data_and_settings(flags: argparse.Namespace) -> tuple[Source, Corpus, settings.Settings]:
    """Returns the source, its rows and the settings. It needs no TensorFlow, so mistakes are reported at once."""
    from tfmodels.data.loading import load_corpus

    chosen, where = chosen_settings(flags), chosen_source(flags)
    return where, load_corpus(where, labels=KINDS[chosen.kind].labels), chosen


def read_one_file(flags: argparse.Namespace, labels: "Labels") -> "LabelledFile":
    """Returns every row of --data with its cells, or the training rows of a named set as such a file."""
    from tfmodels.data.loading import LabelledFile, load_corpus, load_labelled_file

    if flags.validation or flags.test:
        raise TfmodelsError(
            "This command reads one file. Drop --validation and --test, and give each as --data in turn."
        )
    given = source(flags)
    if given.data is not None:
        return load_labelled_file(given.data, given.files, labels)
    corpus = load_corpus(given, labels="optional")
    rows = corpus.train
    cells = [(text, "|".join(names)) for text, names in zip(rows.texts, rows.labels, strict=True)]
    corpus = Corpus.of(corpus.name, rows, multi_label=corpus.multi_label)
    return LabelledFile(("text", "label"), cells, corpus.set_aside_blanks([bool(rows.classes)] * len(rows)))


def stopped_run(flags: argparse.Namespace) -> dict[str, Any]:
    """Returns the config.json of the run that --resume goes on with, or nothing."""
    return _config(flags) if flags.resume else {}


def _named_settings(flags: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(flags, name) for name in _SETTING_FLAGS if getattr(flags, name) is not None}
    for assignment in flags.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise TfmodelsError(f"--set takes KEY=VALUE; received {assignment!r}.")
        values[name.strip().replace("-", "_")] = value.strip()
    return values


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
    return migrations.upgrade("run", config, path) if "format_version" in config else config
