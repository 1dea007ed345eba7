import logging

import pytest
import tensorflow as tf

from tfmodels.errors import TfmodelsWarning
from tfmodels.training.strategy import make_strategy


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="TensorFlow has a GPU here")
def test_a_run_names_its_devices_and_a_gpu_that_it_cannot_use(tmp_path, monkeypatch, caplog, recwarn):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with caplog.at_level(logging.INFO, "tfmodels"):
        make_strategy()
    assert ("Training on the CPU." in caplog.messages, len(recwarn)) == (True, 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.warns(TfmodelsWarning, match=r"NVIDIA driver.*\[gpu\]"):
        make_strategy()
