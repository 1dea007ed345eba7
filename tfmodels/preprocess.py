"""Fit the vocabulary and the topic model, write the TFRecords, and stop."""

import argparse

from tfmodels.commandline import console
from tfmodels.commandline.flags import add_data_flags, add_settings_flags, read_data_and_settings
from tfmodels.system.quiet import load_tensorflow

parser = console.make_parser("preprocess", __doc__)
add_data_flags(parser)
add_settings_flags(parser)
parser.add_argument("--run-dir", metavar="DIR", help="the records go in DIR/records (default: under runs/)")


def _preprocess(flags: argparse.Namespace) -> None:
    source, corpus, settings = read_data_and_settings(flags)
    load_tensorflow()
    from tfmodels.runs import jobs

    run = jobs.preprocess(jobs.Job(source, corpus, settings, flags.run_dir))
    print(f"Records  {run.records}\nNext     train with the same flags, which will reuse them.")


main = console.command(parser, _preprocess)

if __name__ == "__main__":
    raise SystemExit(main())
