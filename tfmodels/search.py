"""Search the texts that a BHSG model was trained on, and print the ids of the closest."""

import argparse
import json
import sys
from collections.abc import Sequence

from tfmodels.commandline import console
from tfmodels.errors import TfmodelsError, warn

_MOST_RESULTS = 100


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("search", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, one version of it, or a server's URL")
    parser.add_argument("queries", metavar="QUERY", nargs="+", help="what to look for; quote one of several words")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="results for each query (default: 10)")
    parser.add_argument("--hybrid", action="store_true", help="mix BM25 keyword scores into the embedding's")
    parser.add_argument("--format", choices=("table", "jsonl"), default="table", help="how to print results")
    return console.run(_search, parser.parse_intermixed_args(argv))


def _search(flags: argparse.Namespace) -> None:
    if not 1 <= flags.top <= _MOST_RESULTS:
        raise TfmodelsError(f"--top must be from 1 to {_MOST_RESULTS}; received {flags.top}.")
    from tfmodels.exports.loading import ServedModel
    from tfmodels.serving import Client

    model = Client(flags.model) if "://" in flags.model else ServedModel(flags.model)
    if "search" not in model.metadata["signatures"]:
        raise TfmodelsError(f"{flags.model} is a {model.kind} model, which cannot search. Train with --model bhsg.")
    outputs = model.run(flags.queries, "search_hybrid" if flags.hybrid else "search")
    for row, query in enumerate(flags.queries):
        ranked = zip(outputs["ids"][row], outputs["scores"][row].tolist(), strict=True)
        found = [(name, round(score, 6)) for name, score in ranked if name or score][: flags.top]
        truncated = bool(outputs["truncated"][row])
        if truncated:
            warn(f"Query {row + 1} has more tokens than the model reads, and only its beginning was used.")
        if flags.format == "jsonl":
            ids, scores = [name for name, _ in found], [score for _, score in found]
            print(json.dumps({"text": query, "ids": ids, "scores": scores, "truncated": truncated}))
        else:
            print("\n" * bool(row) + _table(query, found))


def _table(query: str, found: Sequence[tuple[str, float]]) -> str:
    lines = [f"{rank:4}  {score:6.3f}  {name}" for rank, (name, score) in enumerate(found, 1)]
    lines = ["rank   score  id", *lines] if found else ["No results: the model knows none of its words."]
    return "\n".join(map(console.printable, [f"Query: {query[:200]}", *lines]))


if __name__ == "__main__":
    sys.exit(main())
