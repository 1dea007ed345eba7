"""A pipeline whose steps Beam orders, and whose data work runs on the Beam runner of your choice."""

import os

os.environ.setdefault("NO_GCE_CHECK", "true")  # remove this line on Google Cloud

from apache_beam.options.pipeline_options import StandardOptions
from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner

from tfmodels.orchestration import make_pipeline

# For a cluster, name its runner and an image with tfmodels and its tfx extra, and use a root that the workers share:
# ["--runner=FlinkRunner", "--flink_master=HOST:8081", "--environment_config=IMAGE", "--sdk_container_image=IMAGE"]
BEAM_ARGUMENTS = [
    "--runner=FnApiRunner",
    "--direct_running_mode=multi_threading",
    "--direct_num_workers=2",
    "--sdk_container_image=unused",  # without an image, TFX packs a copy of itself in every step
]

if __name__ == "__main__":
    pipeline = make_pipeline(
        data={"dataset": "sample"},
        settings={"model": "topcnn"},
        root="runs/pipeline-sample-topcnn",
        export_dir="savedmodels/production/sample-topcnn",
        min_accuracy=0.7,
        beam_arguments=BEAM_ARGUMENTS,
    )
    # BeamDagRunner takes no options, and Beam's default runner would download a program to order the steps with.
    StandardOptions.DEFAULT_RUNNER = "FnApiRunner"
    BeamDagRunner().run(pipeline)
