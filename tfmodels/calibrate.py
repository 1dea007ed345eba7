"""Publish the next version of a classifier, with the same weights and a new threshold for abstaining."""

import argparse
import dataclasses

from tfmodels.commandline import console, summaries
from tfmodels.commandline.flags import add_file_flags, file_options
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.source import FileOptions, input_name
from tfmodels.exports import versions
from tfmodels.exports.loading import read_metadata, require_model, resolve_version

parser = console.make_parser("calibrate", __doc__)
parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
parser.add_argument("--data", metavar="FILE", help="recent labelled rows; an unknown label means out of scope")
parser.add_argument("--out-of-scope", metavar="FILE", help="texts that belong to no class")
either = parser.add_mutually_exclusive_group()
either.add_argument("--target-precision", type=float, metavar="X", help="the share of answers that must be right")
either.add_argument("--coverage", type=float, metavar="X", help="the share of texts to answer")
either.add_argument("--threshold", type=float, metavar="X", help="the confidence below which to abstain")
parser.add_argument("--export-dir", metavar="DIR", help="for the new version (default: the model's own folder)")
add_file_flags(parser)


def _calibrate(flags: argparse.Namespace) -> None:
    from tfmodels.classifier.calibration import Goal
    from tfmodels.data.loading import stream_texts, with_trained_columns
    from tfmodels.upkeep import gate
    from tfmodels.upkeep.assessment import read_traffic
    from tfmodels.upkeep.objections import Evidence
    from tfmodels.upkeep.recalibration import recalibrate

    goal, source = Goal(flags.target_precision, flags.coverage, flags.threshold), resolve_version(flags.model)
    metadata, options = read_metadata(source), file_options(flags)
    require_model(metadata, "classifier", "calibrate")
    export_dir = versions.home_of(source, flags.export_dir)
    traffic = read_traffic(flags.data, options, metadata) if flags.data else Corpus.of("", Rows())
    if flags.out_of_scope:
        if flags.data and flags.out_of_scope.lower().endswith(".txt"):  # the flags describe the other file
            options = FileOptions(encoding=options.encoding)
        options = dataclasses.replace(
            options, label_column=None, targets=(), id_column=None, group_column=None, weight_column=None
        )
        _, rows = stream_texts(
            flags.out_of_scope, with_trained_columns(options, {"columns": {**metadata["columns"], "feature": []}})
        )
        traffic = dataclasses.replace(traffic, out_of_scope=[text for text, _ in rows])
    has_own_goal = metadata["calibration"]["goal"] and source.resolve().parent == export_dir.resolve()
    if not (goal.given or has_own_goal) and (flags.data or flags.out_of_scope):
        goal = Goal(**gate.live_goal(export_dir))
    origin = f"calibrate {versions.describe(source, export_dir)}" + (f" on {traffic.name}" if flags.data else "")
    with versions.staging(export_dir, "classifier") as staged:
        found = recalibrate(source, staged, traffic, goal, list(map(input_name, flags.targets or ())))
        verdict = gate.submit(staged, origin, Evidence(traffic, traffic.numbers(Part.TEST)), parent=source)
    print(summaries.calibration(found, verdict.version))
    verdict.require_live()


main = console.command(parser, _calibrate)

if __name__ == "__main__":
    raise SystemExit(main())
