import pytest

from tfmodels.errors import TfmodelsError
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import make_strategy

CONFIG = {"settings": {"epochs": 3, "filter_widths": (1, 2)}, "fingerprint": "a"}


@pytest.fixture
def run(tmp_path):
    folder = RunFolder(str(tmp_path))
    folder.begin(CONFIG)
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    return folder


def test_only_a_new_run_clears_results(run, tmp_path):
    run.begin(CONFIG, resume=True)
    assert (tmp_path / "checkpoints").exists()
    run.begin(CONFIG)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.json", "notes.txt"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"settings": {"epochs": 4}}, "epochs was 3 and is now 4"), ({"fingerprint": "b"}, "the data")],
)
def test_another_run_cannot_resume(run, change, cause, tmp_path):
    with pytest.raises(TfmodelsError, match=cause):
        run.begin(CONFIG | change, resume=True)
    assert (tmp_path / "checkpoints").exists()


def test_somebody_elses_files_are_left_alone(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    with pytest.raises(TfmodelsError, match="not a run folder"):
        RunFolder(str(tmp_path)).begin(CONFIG)
    assert (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize("tf_config", ["{", '{"cluster": {"worker": ["127.0.0.1:1"]}}'])
def test_a_malformed_cluster_is_named(tf_config, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    with pytest.raises(TfmodelsError, match="TF_CONFIG must be"):
        make_strategy()
