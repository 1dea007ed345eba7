"""Train a model, score it, and export it for TF Serving."""

import argparse

from tfmodels.commandline import console, summaries
from tfmodels.commandline.flags import add_data_flags, add_settings_flags, read_data_and_settings, stopped_run
from tfmodels.system.quiet import load_tensorflow

parser = console.make_parser("train", __doc__)
add_data_flags(parser)
add_settings_flags(parser)
group = parser.add_argument_group("run")
group.add_argument("--folds", type=int, metavar="N", help="cross-validate, then export a model of all the rows")
group.add_argument("--devices", type=int, metavar="N", help="logical CPU devices to use (default: all GPUs)")
group.add_argument("--resume", action="store_true", help="go on with a run that was stopped")
group.add_argument("--run-dir", metavar="DIR", help="for records, logs and the report (default: under runs/)")
group.add_argument("--export-dir", metavar="DIR", help="for the model (default: savedmodels/DATA-MODEL)")


def _train(flags: argparse.Namespace) -> None:
    source, corpus, settings = read_data_and_settings(flags)
    load_tensorflow()
    from tfmodels.runs import jobs

    job = jobs.Job(
        source,
        corpus,
        settings,
        run_dir=flags.run_dir,
        export_dir=flags.export_dir or stopped_run(flags).get("export_dir"),
        folds=stopped_run(flags).get("folds") if flags.folds is None else flags.folds,
        devices=flags.devices,
        resume=flags.resume,
    )
    if outcome := jobs.train(job):
        sample = source.data is None and corpus.name == "sample"
        print(summaries.training(outcome.metrics, outcome.run.path, outcome.verdict.version, sample=sample))
        outcome.verdict.require_live()


main = console.command(parser, _train)

if __name__ == "__main__":
    raise SystemExit(main())
