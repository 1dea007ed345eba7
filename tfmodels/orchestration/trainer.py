"""What TFX's Trainer runs: the same training as `train`, on the pipeline's artifacts."""

import contextlib
import dataclasses
import os
import tempfile
from pathlib import Path

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.utils import io_utils

from tfmodels.exports.versions import live_version
from tfmodels.orchestration.evidence import write_backtest
from tfmodels.orchestration.examples import read_corpus
from tfmodels.orchestration.plan import stored_settings
from tfmodels.orchestration.predict import local_export_dir
from tfmodels.runs import jobs
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, make_strategy


def run_fn(arguments: FnArgs) -> None:
    """Writes the model, and a run folder as the Trainer's `model_run`.

    The Trainer's `examples` are ExampleGen's, and its `transform_graph` is the `records` of TopicGen or VocabularyGen.
    Its `custom_config` holds the "settings", and any "export_dir" whose live version the model is to replace.
    """
    started, strategy = jobs.start_clock(), make_strategy()
    settings = stored_settings(arguments.custom_config["settings"])
    corpus = read_corpus(os.path.dirname(os.path.dirname(arguments.train_files[0])))[0]
    run = RunFolder(arguments.model_run_dir, given_records=RunFolder(arguments.transform_graph_path).records)
    if is_chief(strategy):
        run.begin({"settings": dataclasses.asdict(settings), "fingerprint": corpus.fingerprint})
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        # The live version is no part of the cache's key, so calibrating it retrains nothing.
        if export_dir := arguments.custom_config.get("export_dir"):
            run = dataclasses.replace(run, live=live_version(stack.enter_context(local_export_dir(export_dir))))
        trained = jobs.fit(corpus, settings, run, strategy, Path(scratch, "model"))
        if is_chief(strategy):
            io_utils.copy_dir(os.path.join(scratch, "model"), arguments.serving_model_dir)
            write_backtest(os.path.dirname(arguments.serving_model_dir), corpus, trained)
            jobs.write_metrics(run, trained.metrics, started)
