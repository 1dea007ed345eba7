"""Score an exported model: on a named set's test rows, on --test, or else on every row of --data.

For a classifier it also reports drift, for which the rows need no labels.
"""

import argparse
import json

from tfmodels.commandline import console, summaries
from tfmodels.commandline.flags import add_data_flags, source
from tfmodels.exports.loading import ServedModel, require_model
from tfmodels.runs.kinds import kind_of

parser = console.make_parser("evaluate", __doc__)
parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
add_data_flags(parser)
parser.add_argument("--against", metavar="MODEL", help="an older classifier, to compare with on the same rows")
parser.add_argument("--format", choices=("table", "json"), default="table", help="how to print the scores")


def _evaluate(flags: argparse.Namespace) -> None:
    if flags.test and not (flags.data or flags.dataset):
        flags.data, flags.test = flags.test, None
    model, *against = (ServedModel(path, optimize=False) for path in (flags.model, flags.against) if path is not None)
    for each in (model, *against) if against else ():
        require_model(each.metadata, "classifier", "--against")
    scores = kind_of(model.metadata).evaluation.evaluate(model, source(flags), *against)
    print(json.dumps(scores, indent=2) if flags.format == "json" else summaries.scores(scores))


main = console.command(parser, _evaluate)

if __name__ == "__main__":
    raise SystemExit(main())
