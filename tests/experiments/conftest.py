import os
import subprocess

import pytest

SCENARIO = """\
name: small
seconds: 0.1
repeats: 2
sharing: [shared, green, fixed, elastic]
tenants:
  - name: serve
    workload: {kind: mlp, layers: 2, width: 32, rows: 16}
    arrivals: {kind: poisson, rate: 200}
    deadline_us: 2000
    lease: {lends: true}
  - name: batch
    workload: {kind: gemm, n: 40}
    lease: {borrows: true}
"""


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs workloads at their default sizes, which sanitizers take minutes for")


@pytest.fixture
def smlease(tmp_path):
    """Runs the command without a GPU, in a folder that holds s.yaml, and checks its exit status."""
    (tmp_path / "s.yaml").write_text(SCENARIO)

    def run(*arguments, status=0, **options):
        command = [os.environ["SMLEASE"], *map(str, arguments)]
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **options.pop("env", {})}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Warning" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def two_cores(smlease):
    if " 1 core," in smlease("info"):
        pytest.skip("two tenants need two cores")
