"""Train under TFX, and push the model only if it passes the gate. A refused model gives exit status 1."""

import argparse
import sys
from collections.abc import Sequence

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_data_flags
from tfmodels.commandline.settings_flags import add_settings_flags, chosen_settings, chosen_source
from tfmodels.errors import warn
from tfmodels.quiet import load_tensorflow


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("pipeline", __doc__)
    add_data_flags(parser)
    add_settings_flags(parser)
    add = parser.add_argument_group("pipeline").add_argument
    add("--pipeline-root", metavar="DIR", help="for artifacts and ML Metadata (default: runs/pipeline-DATA-MODEL)")
    add("--export-dir", metavar="DIR", help="where to push (default: savedmodels/production/DATA-MODEL)")
    add("--min-accuracy", type=float, metavar="X", help="the lowest score to push (default: 0.5; for BHSG, 0.1)")
    add("--tolerance", type=float, metavar="X", help="how far it may be below the blessed model's (default: 0.02)")
    return console.run(_pipeline, parser.parse_args(argv))


def _pipeline(flags: argparse.Namespace) -> int:
    from tfmodels.orchestration import installation, plan, process, summary

    installation.require_tfx()
    settings = chosen_settings(flags)
    gate = plan.make_gate(settings, flags.min_accuracy, flags.tolerance)
    planned = plan.plan_local_run(
        chosen_source(flags), settings, gate, root=flags.pipeline_root, export_dir=flags.export_dir
    )
    with process.local_tfx(flags.verbose):
        load_tensorflow()
        from tfmodels.orchestration.local import run_locally

        result = run_locally(planned)
    if result["outcome"] == "pushed" and result["previous_version"] and "blessed" not in result["gate"]["overall"]:
        warn(f"The model was not compared with {result['previous_version']}, of which the pipeline root has no record.")
    print(*map(console.printable, summary.describe(result)), sep="\n")
    return int(result["outcome"] == "refused")


if __name__ == "__main__":
    sys.exit(main())
