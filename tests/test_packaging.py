import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
COMMANDS = ["train", "predict", "evaluate", "preprocess", "search", "serve", "pipeline", "calibrate", "review", "index"]
COMMANDS += ["versions", "promote"]


def python(program, *arguments, **options):
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, because setuptools leaves files behind and would pack stale ones."""
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(CHECKOUT / "tfmodels", copy / "tfmodels", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    built = python("from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=copy)
    assert built.returncode == 0, built.stderr
    (path,) = copy.glob("dist/*.whl")
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_the_wheel_holds_every_file_of_the_package_and_no_other(wheel):
    files = [path for path in (CHECKOUT / "tfmodels").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(CHECKOUT).as_posix() for path in files}
    assert {"tfmodels/data/sample.csv", "tfmodels/data/files.csv", "tfmodels/reports/report.html"} <= packed


def test_the_wheel_trains_and_predicts_outside_the_checkout(wheel, tmp_path, sample):
    wheel.extractall(tmp_path / "site")
    program = """
import sys
from tfmodels.__main__ import main

small = "--epochs 1 --vectors none --topic-level none --set vector_width=16 --set filters=16"
assert main(["train", *small.split()]) == 0
assert main(["predict", "savedmodels/sample-topcnn", "I forgot my password"]) == 0
print(*{module.__file__.rpartition("/tfmodels/")[0] for name, module in sys.modules.items() if "tfmodels" in name
        and hasattr(module, "__file__") and not name.startswith("__editable__")})
"""
    process = python(program, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    assert process.returncode == 0, process.stderr
    *_, answer, origins = process.stdout.splitlines()
    assert answer.split()[0] in sample[1]
    assert origins == str(tmp_path / "site")
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1


def test_importing_the_package_and_asking_for_help_load_no_tensorflow():
    program = """
import contextlib, runpy, sys
import tfmodels, tfmodels.orchestration

for command in sys.argv[1:]:
    sys.argv = [command, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module(f"tfmodels.{command}", run_name="__main__")
print("loaded:", *sorted({"tensorflow", "keras", "numba", "tfx"} & sys.modules.keys()))
"""
    process = python(program, *COMMANDS)
    assert process.stdout.splitlines()[-1] == "loaded:", process.stderr
    assert all(f"usage: tfmodels {command}" in process.stdout for command in COMMANDS)


@pytest.mark.parametrize(
    ("machine", "glibc", "advice"),
    [("x86_64", "2.41", '".[tfx]"'), ("x86_64", "2.36", '".[tfx-legacy]"'), ("aarch64", "2.41", "no wheels")],
)
def test_without_tfx_the_pipeline_command_says_what_to_install(machine, glibc, advice, monkeypatch, capsys):
    from tfmodels import pipeline

    monkeypatch.setitem(sys.modules, "tfx", None)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", glibc))
    assert pipeline.main([]) == 2
    assert advice in capsys.readouterr().err
