"""Search the corpus of a BHSG model: by a query, by one of its rows, by each row of a file, or for duplicates."""

import argparse
import itertools
import logging
from collections.abc import Iterable
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.flags import add_file_flags, file_options
from tfmodels.commandline.results import print_groups, print_matches, print_results
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, read_metadata, require_model, resolve_version, verify_files
from tfmodels.retrieval.requests import RESULTS
from tfmodels.retrieval.results import find_rows
from tfmodels.system.quiet import load_tensorflow

_DEFAULT_RESULTS = 10

_log = logging.getLogger("tfmodels.search")

parser = console.make_parser("search", __doc__)
parser.add_argument("model", metavar="MODEL", help="an export folder, one version of it, or a server's URL")
parser.add_argument("queries", metavar="QUERY", nargs="*", default=[], help="words in quotes, or a row's id")
parser.add_argument("--input", metavar="FILE", help="look for each row of this file among the earlier ones")
parser.add_argument("--like", metavar="ID", help="look for what is like this indexed row")
parser.add_argument("--duplicates", action="store_true", help="list the groups of likely duplicates, best first")
parser.add_argument(
    "--where",
    metavar="COLUMN=VALUE",
    action="append",
    default=[],
    help="only rows with this cell; for dates and numbers also >=, <=, > and <; repeatable",
)
parser.add_argument("--top", type=int, metavar="N", help="results for each query (default: 10), or groups")
scoring = parser.add_mutually_exclusive_group()
scoring.add_argument("--hybrid", action="store_true", help="score by vectors and keywords, which is the default")
scoring.add_argument("--no-keywords", action="store_true", help="score by the cosine of the vectors alone")
parser.add_argument("--format", choices=("table", "jsonl", "csv"), default="table", help="how to print results")
add_file_flags(parser)


def _search(flags: argparse.Namespace) -> None:
    if bool(flags.queries) + bool(flags.input) + (flags.like is not None) + flags.duplicates != 1:
        raise TfmodelsError("Give one of: a QUERY or several, --input FILE, --like ID, or --duplicates.")
    if flags.top is not None and not (flags.top >= 1 and (flags.duplicates or flags.top <= RESULTS)):
        allowed = "at least 1" if flags.duplicates else f"from 1 to {RESULTS}"
        raise TfmodelsError(f"--top must be {allowed}; received {flags.top}.")
    if flags.duplicates:
        print_groups(flags.format, _groups(flags))
        return
    from tfmodels.serving import Client

    model = Client(flags.model) if "://" in flags.model else ServedModel(flags.model, optimize=False)
    require_model(model.metadata, "bhsg", "search")
    if flags.input:
        _search_file(model, flags)
        return
    asked = [{"text": query} for query in flags.queries] or [{"like": flags.like}]
    found = _find(model, flags.queries, flags, like=[] if flags.queries else [flags.like])
    print_results(flags.format, [query | each for query, each in zip(asked, found, strict=True)], flags.where)


def _find(model: Any, queries: Iterable[str], flags: argparse.Namespace, **options: Any) -> list[dict[str, Any]]:
    top, hybrid = flags.top or _DEFAULT_RESULTS, not flags.no_keywords
    found = find_rows(model, list(queries), top, where=flags.where, hybrid=hybrid, **options)
    return [each | {"scores": [round(score, 6) for score in each["scores"]]} for each in found]


def _search_file(model: Any, flags: argparse.Namespace) -> None:
    from tfmodels.data.loading import load_labelled_file, with_trained_columns

    options, index = file_options(flags), model.metadata.get("index")  # A server does not tell its columns.
    file = load_labelled_file(
        flags.input, with_trained_columns(options, model.metadata) if index else options, "ignored"
    )
    rows, has_ids = file.corpus.rows, "id" in file.corpus.columns
    own_ids = rows.ids if has_ids or (index and index["numbered"]) else ()
    print_matches(flags.format, file, _find(model, rows.texts, flags, own_ids=own_ids, dates=rows.dates))


def _groups(flags: argparse.Namespace) -> list[dict[str, Any]]:
    if "://" in flags.model:
        raise TfmodelsError("--duplicates reads the whole index, so it needs the model's folder and not a server.")
    metadata = read_metadata(folder := resolve_version(flags.model))
    require_model(metadata, "bhsg", "search")
    verify_files(folder, metadata)
    load_tensorflow()
    from tfmodels.retrieval.duplicates import find_duplicates
    from tfmodels.retrieval.index import Index

    cut, groups, others = find_duplicates(Index.read(folder), metadata, flags.where, hybrid=not flags.no_keywords)
    rows = counted(sum(len(group["ids"]) for group in groups), "row")
    _log.info(
        "In this corpus, a score of %.2f is a likely duplicate: %s in %s.", cut, rows, counted(len(groups), "group")
    )
    if flags.top and flags.top < len(groups):
        warn(f"These are the best {flags.top:,} of {len(groups):,} likely groups. Without --top, all are listed.")
    return list(itertools.islice(itertools.chain(groups, others), flags.top or len(groups)))


main = console.command(parser, _search)

if __name__ == "__main__":
    raise SystemExit(main())
