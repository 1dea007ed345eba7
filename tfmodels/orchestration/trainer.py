"""What TFX's Trainer runs: the same training as `train`, on the pipeline's artifacts."""

import dataclasses
import os
import tempfile
from pathlib import Path

from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.utils import io_utils

from tfmodels.bhsg.evaluation import hold_out
from tfmodels.kinds import KINDS
from tfmodels.orchestration.examples import read_corpus
from tfmodels.orchestration.held_out import write_learned
from tfmodels.orchestration.plan import fractions
from tfmodels.runs.jobs import fit
from tfmodels.settings import completed, make_settings
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import is_chief, make_strategy


def run_fn(arguments: FnArgs) -> None:
    """Writes the model, and a run folder as the Trainer's `model_run`.

    The Trainer's `examples` are ExampleGen's, its `transform_graph` is the `records` of TopicGen or VocabularyGen,
    and its `custom_config` holds the "settings".
    """
    strategy, settings = make_strategy(), make_settings(completed(arguments.custom_config["settings"]))
    corpus = read_corpus(os.path.dirname(os.path.dirname(arguments.train_files[0])))
    run = RunFolder(arguments.model_run_dir, given_records=RunFolder(arguments.transform_graph_path).records)
    if is_chief(strategy):
        run.begin({"settings": dataclasses.asdict(settings), "fingerprint": corpus.fingerprint()})
    with tempfile.TemporaryDirectory() as scratch:
        fit(corpus, settings, run, strategy, Path(scratch, "model"))
        if is_chief(strategy):
            io_utils.copy_dir(os.path.join(scratch, "model"), arguments.serving_model_dir)
            # Rows without required labels come whole, and the model has held its own test rows out.
            whole = KINDS[settings.kind].labels != "required"
            learned = hold_out(corpus, **fractions(settings)) if whole else corpus
            write_learned(learned, os.path.dirname(arguments.serving_model_dir))
