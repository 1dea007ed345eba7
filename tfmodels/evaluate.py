"""Score an exported model: on a named set's test rows, on --test, or else on every row of --data.

For a classifier it also reports drift, for which the rows need no labels.
"""

import argparse
import json
import sys
from collections.abc import Sequence

from tfmodels.commandline import console, summaries
from tfmodels.commandline.data_flags import add_data_flags, source
from tfmodels.errors import TfmodelsError
from tfmodels.kinds import kind_of


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("evaluate", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
    add_data_flags(parser)
    parser.add_argument("--against", metavar="MODEL", help="an older classifier, to compare with on the same rows")
    parser.add_argument("--format", choices=("table", "json"), default="table", help="how to print the scores")
    return console.run(_evaluate, parser.parse_args(argv))


def _evaluate(flags: argparse.Namespace) -> None:
    from tfmodels.exports.loading import ServedModel

    if flags.test and not (flags.data or flags.dataset):
        flags.data, flags.test = flags.test, None
    model = ServedModel(flags.model)
    if (kind := kind_of(model.metadata)).maintained:
        from tfmodels.upkeep.assessment import assess

        scores = assess(model, source(flags), ServedModel(flags.against) if flags.against else None)
    elif flags.against:
        raise TfmodelsError(f"--against is for classifiers, and this is a {model.kind} model.")
    else:
        scores = kind.evaluation.evaluate(model, source(flags))
    print(json.dumps(scores, indent=2) if flags.format == "json" else summaries.scores(scores))


if __name__ == "__main__":
    sys.exit(main())
