"""How tools/run comes by CUDA, with stand-ins for nvidia-smi and uv."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "tools/environments.sh"
A_GPU = "GPU 0: NVIDIA L4 (UUID: GPU-1)"


@pytest.mark.parametrize(
    ("listing", "visible", "installs"),
    [(A_GPU, None, 1), (A_GPU, "1", 1), (A_GPU, "", 0), (A_GPU, "-1", 0), ("No devices were found", None, 0)],
)
def test_cuda_is_installed_once_and_only_for_a_gpu_that_may_be_used(listing, visible, installs, tmp_path):
    (tmp_path / "installed").write_text("pins\n")
    program = f"""
        set -euo pipefail
        source "{SCRIPT}"
        unset CUDA_VISIBLE_DEVICES; {"" if visible is None else f"CUDA_VISIBLE_DEVICES={visible}"}
        nvidia-smi() {{ echo "{listing}"; }}
        uv() {{ echo "uv $*"; }}
        environment="{tmp_path}" PIP_INDEX_URL=unused
        for _ in 1 2; do if has_gpu; then add_cuda core; fi; done
    """
    log = subprocess.run(["bash", "-c", program], capture_output=True, text=True, check=True).stderr
    assert log.count("--constraint tools/pins/core.txt --editable .[gpu]") == installs
