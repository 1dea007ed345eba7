"""A pipeline that runs step by step in this process. Copy it, and put in your own data and settings."""

import os

os.environ.setdefault("NO_GCE_CHECK", "true")  # off Google Cloud, there is no metadata server to look for

from tfx import v1 as tfx

from tfmodels.orchestration import make_pipeline

if __name__ == "__main__":
    pipeline = make_pipeline(
        data={"dataset": "sample"},  # or {"data": "tickets.csv", "label_column": "intent"}
        settings={"model": "topcnn"},  # or "toplstm", or "bhsg"
        root="runs/pipeline-sample-topcnn",
        export_dir="savedmodels/production/sample-topcnn",
        min_accuracy=0.7,
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)
