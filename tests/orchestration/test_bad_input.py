import subprocess
import sys

import pytest

pytest.importorskip("tfx", reason="TFX is not installed; tools/test installs it where it has wheels")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data", "missing.csv"], "missing.csv"),
        (["--data", "-"], "not a pipe"),
        (["--model", "btm"], "no score to gate on"),
        (["--min-accuracy", "90"], "0.9 for 90%"),
        (["--min-accuracy", "nan"], "at least 0"),
        (["--tolerance", "-1"], "at least 0"),
        (["--set", "test_fraction=0"], "no test rows"),
        (["--model", "bhsg", "--set", "transductive=true"], "leaves none for the gate"),
        (["--export-dir", "gs://bucket/model"], "must be local"),
        (["--pipeline-root", __file__], "--pipeline-root"),
    ],
)
def test_bad_input_gets_a_short_message_and_writes_nothing(workshop, flags, message):
    run = workshop.run(*flags)
    assert run.status == 2
    assert message in run.stderr.splitlines()[-1]
    assert list(workshop.folder.iterdir()) == []


def test_bad_input_is_reported_before_tensorflow_is_imported(workshop):
    arguments = workshop.arguments("--data", workshop.write("one.csv", workshop.rows(30, ["login"])))
    program = "import sys; from tfmodels.pipeline import main; print(main(), 'tensorflow' in sys.modules)"
    process = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert process.stdout.split() == ["2", "False"]
    assert "only one class" in process.stderr


def test_the_builder_names_an_unknown_key(tmp_path):
    from tfmodels.orchestration import make_pipeline

    with pytest.raises(ValueError, match=r"no key 'file'.*dataset"):
        make_pipeline(root=tmp_path, export_dir=tmp_path, data={"file": "tickets.csv"})
