"""What TFX's Trainer runs: the same training as `train`, on the pipeline's artifacts."""

import dataclasses
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.utils import io_utils

from tfmodels.bhsg.evaluation import hold_out
from tfmodels.bhsg.training import train_bhsg
from tfmodels.classifier.training import train_classifier
from tfmodels.orchestration.examples import read_corpus
from tfmodels.orchestration.held_out import write_learned
from tfmodels.orchestration.plan import fractions
from tfmodels.records.files import write_json
from tfmodels.reports.page import write_page
from tfmodels.settings import BHSGSettings, ClassifierSettings, exportable, make_settings
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, make_strategy


@dataclass(frozen=True)
class _TrainerRun(RunFolder):
    """A run whose records are in an earlier step's artifact."""

    records_artifact: str

    @property
    def records(self) -> str:
        return RunFolder(self.records_artifact).records


def run_fn(arguments: FnArgs) -> None:
    """Writes the model, and a run folder as the Trainer's `model_run`.

    The Trainer's `examples` are ExampleGen's, its `transform_graph` is the `records` of TopicGen or VocabularyGen,
    and its `custom_config` holds the "settings".
    """
    started, strategy = time.perf_counter(), make_strategy()
    settings = make_settings(arguments.custom_config["settings"])
    corpus = read_corpus(os.path.dirname(os.path.dirname(arguments.train_files[0])))
    run = _TrainerRun(arguments.model_run_dir, arguments.transform_graph_path)
    if is_chief(strategy):
        config = {"settings": dataclasses.asdict(settings), "fingerprint": corpus.fingerprint()}
        RunFolder(run.path).begin(config)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        if isinstance(settings, ClassifierSettings):
            metrics = train_classifier(corpus, settings, run.records, run, strategy, folder)
        else:
            assert isinstance(settings, BHSGSettings)
            metrics = train_bhsg(corpus, settings, run, strategy, folder)
        if not is_chief(strategy):
            return
        io_utils.copy_dir(str(folder), arguments.serving_model_dir)
    if isinstance(settings, BHSGSettings):
        write_page(run.file("report.html"), f"BHSG on {corpus.name}", exportable(settings), metrics=metrics)
        corpus = hold_out(corpus, **fractions(settings))
    write_learned(corpus, os.path.dirname(arguments.serving_model_dir))
    write_json(run.file("metrics.json"), {**metrics, "seconds": round(time.perf_counter() - started, 1)})
