"""Real processes under `smlease exec`, each test's in a domain of its own."""

import json
import os
import select
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import pytest

PATIENCE = 60

FAKE_MPS = """#!/bin/sh
running=$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid
case $1$(cat) in -d) touch "$running" ;; quit) rm "$running" ;; *) test -e "$running" ;; esac
"""


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Program(subprocess.Popen):
    """One that answers lines."""

    def send(self, line):
        self.stdin.write(f"{line}\n".encode())

    def has_answered(self, seconds=PATIENCE):
        return bool(select.select([self.stdout], [], [], seconds)[0])

    def receive(self):
        assert self.has_answered()
        return json.loads(self.stdout.readline())

    def ask(self, line):
        self.send(line)
        return self.receive()

    def finish(self):
        self.stdin.close()
        assert self.wait(PATIENCE) == 0


class Domain:
    def __init__(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.folder = Path(f"/dev/shm/smlease-{os.geteuid()}/{name}")
        self.environment = os.environ | {"SMLEASE_DOMAIN": name}
        self.programs = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for program in self.programs:
            program.kill()
            program.wait()
        # The keeper of an MPS daemon needs the folder to end it.
        eventually(lambda: not self.has_mps_daemon())
        shutil.rmtree(self.folder, ignore_errors=True)

    def has_mps_daemon(self):
        return any(self.folder.glob("*mps/nvidia-cuda-mps-control.pid"))

    def run(self, *arguments, status=0, **options):
        options = {"env": self.environment, "text": True, "capture_output": True, "timeout": PATIENCE} | options
        done = subprocess.run([os.environ["SMLEASE"], *map(str, arguments)], check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    def start(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.programs.append(Program(list(map(str, command)), env=self.environment, **pipes, **options))
        return self.programs[-1]

    def exec(self, options, *command, **more):
        return self.start([os.environ["SMLEASE"], "exec", *options.split(), "--", *command], **more)

    def ps(self):
        return {tenant["name"]: tenant for tenant in json.loads(self.run("ps", "--json").stdout)}


@pytest.fixture
def domain():
    with Domain() as made:
        yield made


@pytest.fixture
def scripted_program(domain, tmp_path):
    """Gives the domain the fake driver, and a stand-in for MPS's control program."""
    program = Path(os.environ["SCRIPTED_PROGRAM"])
    control = tmp_path / "nvidia-cuda-mps-control"
    control.write_text(FAKE_MPS)
    control.chmod(0o700)
    domain.environment |= {"LD_LIBRARY_PATH": str(program.parent), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return program
