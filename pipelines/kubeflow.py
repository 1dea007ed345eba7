"""Compiles a pipeline to pipeline.json, the spec to submit to Vertex AI Pipelines. It needs no network.

The format is Kubeflow's, but Kubeflow Pipelines cannot run it: it rejects the resolver that finds earlier data.
"""

import os

os.environ.setdefault("NO_GCE_CHECK", "true")  # compiling needs no credentials

from tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner import KubeflowV2DagRunner, KubeflowV2DagRunnerConfig

from tfmodels.orchestration import make_pipeline

BUCKET = "your-bucket"
IMAGE = "your-registry/tfmodels:latest"  # for the steps and Beam's workers; see the Dockerfile beside this file

if __name__ == "__main__":
    pipeline = make_pipeline(
        data={"data": f"/gcs/{BUCKET}/tickets.csv"},  # data is read as a file; Vertex AI mounts buckets under /gcs
        settings={"model": "topcnn"},
        root=f"gs://{BUCKET}/pipelines/tickets",
        export_dir=f"gs://{BUCKET}/production/tickets",
        min_accuracy=0.7,
        # To scale out: "--runner=DataflowRunner", with --project, --region and --temp_location.
        beam_arguments=["--runner=FnApiRunner", f"--sdk_container_image={IMAGE}"],
        cache=False,  # a compiled spec cannot know whether the file has changed since
    )
    config = KubeflowV2DagRunnerConfig(default_image=IMAGE, use_pipeline_spec_2_1=True)
    KubeflowV2DagRunner(config, output_filename="pipeline.json").run(pipeline)
