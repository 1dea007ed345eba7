"""Train under TFX, and push the model only if it passes the gate. A held model gives exit status 1."""

import argparse

from tfmodels.commandline import console, pipelines
from tfmodels.commandline.flags import add_data_flags, add_settings_flags, chosen_settings, chosen_source
from tfmodels.system.quiet import load_tensorflow

parser = console.make_parser("pipeline", __doc__)
add_data_flags(parser)
add_settings_flags(parser)
add = parser.add_argument_group("pipeline").add_argument
add("--pipeline-root", metavar="DIR", help="for artifacts and ML Metadata (default: runs/pipeline-DATA-MODEL)")
add("--export-dir", metavar="DIR", help="where to push (default: savedmodels/production/DATA-MODEL)")
add("--min-accuracy", type=float, metavar="X", help="the lowest score to push (default: 0.5; for BHSG, 0.1)")
add("--tolerance", type=float, metavar="X", help="also hold a model that is this far below the live version")


def _pipeline(flags: argparse.Namespace) -> int:
    from tfmodels.orchestration import plan, require_tfx

    require_tfx()
    settings = chosen_settings(flags)
    bounds = plan.make_bounds(settings, flags.min_accuracy, flags.tolerance)
    planned = plan.plan_local_run(chosen_source(flags), settings, bounds, flags.pipeline_root, flags.export_dir)
    with pipelines.local_tfx(flags.verbose):
        load_tensorflow()
        from tfmodels.orchestration.local import run_locally

        summary, verdict = run_locally(planned)
    print(pipelines.describe(summary))
    if verdict:
        verdict.require_live()
    return int(summary["outcome"] == "refused")


main = console.command(parser, _pipeline)

if __name__ == "__main__":
    raise SystemExit(main())
