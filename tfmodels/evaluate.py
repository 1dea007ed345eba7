"""Score an exported model: on a named set's test rows, on --test, or else on every row of --data."""

import argparse
import json
import sys
from collections.abc import Sequence

from tfmodels.commandline import console, summaries
from tfmodels.commandline.data_flags import add_data_flags, source
from tfmodels.kinds import kind_of


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("evaluate", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
    add_data_flags(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table", help="how to print the scores")
    return console.run(_evaluate, parser.parse_args(argv))


def _evaluate(flags: argparse.Namespace) -> None:
    from tfmodels.exports.loading import ServedModel

    if flags.test and not (flags.data or flags.dataset):
        flags.data, flags.test = flags.test, None
    model = ServedModel(flags.model)
    scores = kind_of(model.metadata).evaluation.evaluate(model, source(flags))
    print(json.dumps(scores, indent=2) if flags.format == "json" else summaries.scores(scores))


if __name__ == "__main__":
    sys.exit(main())
