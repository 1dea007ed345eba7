"""The `tfmodels` command, which hands over to one of the others."""

import argparse
import importlib
import sys
from collections.abc import Sequence

_COMMANDS = {
    "discover": "find and name the topics of an inbox that has no labels",
    "train": "train a model and export it",
    "predict": "answer texts with an exported or served model",
    "evaluate": "score an exported model on labelled data",
    "calibrate": "publish a version with a new threshold for abstaining",
    "versions": "list an export folder's versions, and say which is live",
    "promote": "release a held model, or roll back to an earlier version",
    "review": "list rows that are probably mislabelled, or most worth labelling",
    "index": "add rows to a BHSG model's corpus without training",
    "search": "search the corpus of a BHSG model",
    "serve": "serve an exported model over HTTP",
    "pipeline": "train under TFX, and push the model only if it is good",
    "preprocess": "fit the topic model and write the TFRecords",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command that the first argument names, and returns its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="tfmodels", description="From a file of texts to a model in TF Serving.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(arguments[:1]).command
    return importlib.import_module(f"tfmodels.{command}").main(arguments[1:])


if __name__ == "__main__":
    sys.exit(main())
