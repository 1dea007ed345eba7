import argparse
import resource

import numpy as np
import tensorflow as tf

from tfmodels.commandline import console
from tfmodels.training.checkpoints import Checkpoint


def test_a_checkpoint_that_does_not_fit_leaves_the_last_one_and_says_how_to_go_on(tmp_path, capsys):
    variable = tf.Variable([1.0])
    checkpoint = Checkpoint(str(tmp_path), "loop", [variable], tf.distribute.get_strategy())
    checkpoint.save({"epoch": 1})
    variable.assign([2.0])

    def save_too_much(_):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
        try:
            checkpoint.save({"epoch": 2, "large": np.zeros(1 << 18)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    assert console.run(save_too_much, argparse.Namespace(verbose=False, resume=False)) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "loop.npz" in message
    assert message.endswith("Make room on the disk. Run the same command with --resume to go on.")
    assert [path.name for path in tmp_path.iterdir()] == ["loop.npz"]
    assert (checkpoint.restore(), variable.numpy().tolist()) == ({"epoch": 1}, [1.0])
