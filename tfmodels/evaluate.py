"""Score an exported model: on a named set's test rows, on --test, or else on every row of --data."""

import argparse
import json
import sys
from collections.abc import Sequence

from tfmodels.commandline import console, summaries
from tfmodels.commandline.flags import add_data_flags, source
from tfmodels.errors import TfmodelsError


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("evaluate", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
    add_data_flags(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table", help="how to print the scores")
    return console.run(_evaluate, parser.parse_args(argv))


def _evaluate(flags: argparse.Namespace) -> None:
    from tfmodels.serving.loading import ServedModel

    if flags.test and not (flags.data or flags.dataset):
        flags.data, flags.test = flags.test, None
    model, where = ServedModel(flags.model), source(flags)
    if model.kind == "classifier":
        from tfmodels.classifier.evaluation import evaluate_source

        scores = evaluate_source(model, where)
    elif model.kind == "bhsg":
        from tfmodels.bhsg.evaluation import evaluate_bhsg
        from tfmodels.data.loading import load_corpus

        scores = evaluate_bhsg(model, load_corpus(where, labels="optional"))
    else:
        raise TfmodelsError("A topic model has no labels to be scored against. Its coherence is in its run's report.")
    print(json.dumps(scores, indent=2) if flags.format == "json" else summaries.scores(scores))


if __name__ == "__main__":
    sys.exit(main())
