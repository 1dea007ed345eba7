"""Search the corpus of a BHSG model: by a query, by one of its rows, or for pairs of duplicates."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfmodels.bhsg.printing import pair_table, result_table
from tfmodels.bhsg.search.requests import RESULTS, SIGNATURE, make_request, require_rows
from tfmodels.commandline import console
from tfmodels.errors import TfmodelsError, warn
from tfmodels.quiet import load_tensorflow

_DEFAULT_RESULTS = 10
_DEFAULT_PAIRS = 100
_LIKELY_DUPLICATE = 0.5


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("search", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, one version of it, or a server's URL")
    parser.add_argument("queries", metavar="QUERY", nargs="*", default=[], help="what to look for; quote several words")
    parser.add_argument("--like", metavar="ID", help="look for what is like this indexed row")
    parser.add_argument("--duplicates", action="store_true", help="list the likely pairs in the corpus, best first")
    parser.add_argument(
        "--where", metavar="COLUMN=VALUE", action="append", default=[], help="only rows with this cell; repeatable"
    )
    parser.add_argument("--top", type=int, metavar="N", help="results for each query (default: 10), or pairs")
    parser.add_argument("--hybrid", action="store_true", help="mix keyword scores into a query's, which finds more")
    parser.add_argument("--format", choices=("table", "jsonl"), default="table", help="how to print results")
    return console.run(_search, parser.parse_intermixed_args(argv))


def _search(flags: argparse.Namespace) -> None:
    if bool(flags.queries) + (flags.like is not None) + flags.duplicates != 1:
        raise TfmodelsError("Give one of: a QUERY or several, --like ID, or --duplicates.")
    if flags.top is not None and not (flags.top >= 1 and (flags.duplicates or flags.top <= RESULTS)):
        allowed = "at least 1" if flags.duplicates else f"from 1 to {RESULTS}"
        raise TfmodelsError(f"--top must be {allowed}; received {flags.top}.")
    records = list(_pairs(flags) if flags.duplicates else _results(flags))
    if flags.format == "jsonl":
        lines = [json.dumps(record) for record in records]
    else:
        lines = pair_table(records) if flags.duplicates else result_table(records, flags.where)
    for line in lines:
        print(console.printable(line))


def _require_search(flags: argparse.Namespace, metadata: Mapping[str, Any]) -> None:
    if "search" not in metadata["signatures"]:
        raise TfmodelsError(
            f"{flags.model} is a {metadata['kind']} model, which cannot search. Train with --model bhsg."
        )
    for name, used in {
        "--like": flags.like is not None,
        "--duplicates": flags.duplicates,
        "--where": flags.where,
    }.items():
        if used:
            require_rows(metadata["signatures"], name)


def _results(flags: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from tfmodels.exports.loading import ServedModel
    from tfmodels.serving import Client

    requests = [make_request(query, where=flags.where, hybrid=flags.hybrid) for query in flags.queries]
    requests = requests or [make_request(where=flags.where, like=flags.like)]
    model = Client(flags.model) if "://" in flags.model else ServedModel(flags.model)
    _require_search(flags, model.metadata)
    if SIGNATURE in model.metadata["signatures"]:
        outputs = model.run(requests, SIGNATURE)
    else:
        outputs = model.run(flags.queries, "search_hybrid" if flags.hybrid else "search")
    if error := next(filter(None, outputs.get("error", ())), None):
        raise TfmodelsError(error)
    for row, asked in enumerate([{"text": query} for query in flags.queries] or [{"like": flags.like}]):
        ids, scores = outputs["ids"][row], outputs["scores"][row].tolist()
        places = [place for place in range(flags.top or _DEFAULT_RESULTS) if ids[place] or scores[place]]
        if truncated := bool(outputs["truncated"][row]):
            warn(f"Query {row + 1} has more tokens than the model reads, and only its beginning was used.")
        record = {**asked, "ids": ids[places].tolist(), "scores": [round(scores[place], 6) for place in places]}
        if "cells" in outputs:
            record["rows"] = [
                dict(zip(outputs["columns"][row], cells, strict=True)) for cells in outputs["cells"][row][places]
            ]
        yield {**record, "truncated": truncated}


def _pairs(flags: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from tfmodels.exports.loading import read_metadata, resolve_version, verify_files

    if "://" in flags.model:
        raise TfmodelsError("--duplicates reads the whole index, so it needs the model's folder and not a server.")
    metadata = read_metadata(folder := resolve_version(flags.model))
    _require_search(flags, metadata)
    verify_files(folder, metadata)
    load_tensorflow()
    from tfmodels.bhsg.search.contents import Contents
    from tfmodels.bhsg.search.duplicates import find_duplicates

    for pair in find_duplicates(Contents.read(folder, metadata), metadata, flags.top or _DEFAULT_PAIRS, flags.where):
        if flags.top or pair.score >= _LIKELY_DUPLICATE:
            yield {"ids": pair.ids, "score": round(pair.score, 6), "rows": pair.rows}


if __name__ == "__main__":
    sys.exit(main())
