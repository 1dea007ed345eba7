"""Train a model, score it, and export it for TF Serving."""

import argparse
import sys
from collections.abc import Sequence

from tfmodels.commandline import console, summaries
from tfmodels.commandline.data_flags import add_data_flags
from tfmodels.commandline.settings_flags import add_settings_flags, read_job
from tfmodels.quiet import load_tensorflow


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("train", __doc__)
    add_data_flags(parser)
    add_settings_flags(parser)
    group = parser.add_argument_group("run")
    group.add_argument("--folds", type=int, metavar="N", help="cross-validate, then export a model of all the rows")
    group.add_argument("--devices", type=int, metavar="N", help="logical CPU devices to use (default: all GPUs)")
    group.add_argument("--resume", action="store_true", help="go on with a run that was stopped")
    group.add_argument("--run-dir", metavar="DIR", help="for records, logs and the report (default: under runs/)")
    group.add_argument("--export-dir", metavar="DIR", help="for the model (default: savedmodels/DATA-MODEL)")
    return console.run(_train, parser.parse_args(argv))


def _train(flags: argparse.Namespace) -> None:
    source, corpus, settings = read_job(flags)
    load_tensorflow()
    from tfmodels.runs import jobs

    job = jobs.Job(source, corpus, settings, flags.run_dir, flags.export_dir, flags.folds, flags.devices, flags.resume)
    if outcome := jobs.train(job):
        sample = source.data is None and corpus.name == "sample"
        print(summaries.training(outcome.metrics, outcome.run.path, outcome.version, sample=sample))


if __name__ == "__main__":
    sys.exit(main())
