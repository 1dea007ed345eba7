"""The DATA and FILES flags, and the source that they describe."""

import argparse
import dataclasses
from collections.abc import Mapping
from typing import Any

from tfmodels.data.source import FileOptions, Source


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
    group.add_argument("--label-column", metavar="C", action="append", help="the class; repeat it for several")
    group.add_argument("--id-column", metavar="C", help="the ids that search returns")
    group.add_argument("--group-column", metavar="C", help="rows of one group stay on one side of a split")
    group.add_argument("--weight-column", metavar="C", help="sample weights")
    group.add_argument(
        "--keep-column", metavar="C", action="append", dest="keep_columns", help="BHSG: store it, to show and filter by"
    )
    group.add_argument("--label-separator", metavar="S", help="what separates the labels of multi-label data")
    group.add_argument("--encoding", metavar="E", help="such as utf-8 or cp1252")
    group.add_argument("--separator", metavar="S", help="what separates the columns")


def file_options(flags: argparse.Namespace) -> FileOptions:
    """Returns what the FILES flags say."""
    return _file_options(vars(flags))


def source(flags: argparse.Namespace, stored: Mapping[str, Any] | None = None) -> Source:
    """Returns what the DATA and FILES flags say, on top of the `stored` data of a config.json."""
    given = {name: value for name, value in vars(flags).items() if value is not None}
    values = {**(stored or {}), **(stored or {}).get("files", {}), **given}
    names = (field.name for field in dataclasses.fields(Source) if field.name != "files")
    return Source(**{name: values.get(name) for name in names}, files=_file_options(values))


def _file_options(values: dict[str, Any]) -> FileOptions:
    return FileOptions(
        **{field.name: values[field.name] for field in dataclasses.fields(FileOptions) if field.name in values}
    )
