import json
import subprocess
import sys
import time

import pytest
import smlease as sl

SWEEP = """\
name: small
seconds: 0.1
repeats: 1
sharing: [shared]
tenants:
  - {name: "a; $(touch oops)", workload: {kind: gemm, n: 32}}
sweep: {seed: [1, 2, 3]}
"""


def eventually(condition):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runtime():
    return sl.Runtime(gpus=0, opencl=0, models="")


class Sweep:
    """`smlease sweep` on a scenario of three points, into the folder `out`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "s.yaml").write_text(SWEEP)

    def start(self, *arguments):
        command = [sys.executable, "-m", "smlease", "sweep", "s.yaml", *arguments]
        if "--out" not in arguments:
            command += ["--out", "out"]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
        )

    @staticmethod
    def finish(process, status=0):
        output = process.communicate(timeout=120)[0]
        assert process.returncode == status, output
        return output

    def run(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    @property
    def results(self):
        return json.loads((self.folder / "out/results.json").read_text())

    @property
    def seeds(self):
        return [run["point"]["seed"] for run in self.results["runs"]]


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path)
