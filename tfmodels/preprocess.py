"""Fit the vocabulary and the topic model, write the TFRecords, and stop."""

import argparse
import sys
from collections.abc import Sequence

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_data_flags
from tfmodels.commandline.settings_flags import add_settings_flags, read_job
from tfmodels.quiet import load_tensorflow


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("preprocess", __doc__)
    add_data_flags(parser)
    add_settings_flags(parser)
    parser.add_argument("--run-dir", metavar="DIR", help="the records go in DIR/records (default: under runs/)")
    return console.run(_preprocess, parser.parse_args(argv))


def _preprocess(flags: argparse.Namespace) -> None:
    source, corpus, settings = read_job(flags)
    load_tensorflow()
    from tfmodels.runs import jobs

    run = jobs.preprocess(jobs.Job(source, corpus, settings, flags.run_dir))
    print(f"Records  {run.records}\nNext     train with the same flags, which will reuse them.")


if __name__ == "__main__":
    sys.exit(main())
