"""Under `smlease exec`, real programs compute what they do alone, on the SMs that they were given."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import Domain, eventually

NVCC_PROGRAM = os.environ["NVCC_PROGRAM"]
ROLES = {"lender": "--sms all --lends", "borrower": "--borrows", "confined": "--sms 32"}
FRAMEWORKS = {"pytorch": "torch", "cupy": "cupy", "jax": "jax"}
needs_mps = pytest.mark.skipif(not shutil.which("nvidia-cuda-mps-control"), reason="needs MPS")


@pytest.fixture(scope="module", autouse=True)
def alone():
    """What the nvcc program prints by itself."""
    done = subprocess.run([NVCC_PROGRAM], input="", capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.exit("there is no GPU", 77)
    return json.loads(done.stdout)


@pytest.fixture(scope="module", autouse=True)
def frameworks(alone):
    """Each framework's program alone and in each role. They take long to start, so all start before the first test."""
    with ExitStack() as stack:
        started = {}
        for name in (name for name, module in FRAMEWORKS.items() if find_spec(module)):
            command = sys.executable, Path(__file__).parent / "programs" / f"{name}_program.py"
            trading, confining = stack.enter_context(Domain()), stack.enter_context(Domain())
            started[name] = {"alone": (trading, trading.start(command))}
            for role, options in ROLES.items():
                domain = confining if role == "confined" else trading
                started[name][role] = domain, domain.exec(f"--name {role} {options}", *command)
        yield started


def start(domain, options):
    program = domain.exec(options, NVCC_PROGRAM)
    program.first = program.receive()
    return program


def test_a_lender_and_its_borrower_both_get_the_right_bits(domain, alone):
    programs = start(domain, "--sms all --lends"), start(domain, "--name train --borrows")
    for program in programs:
        program.send("\n" * 9)
    assert [program.receive() for program in programs for _ in range(10)] == [alone] * 20
    assert (domain.ps()["train"]["held_back_seconds"] > 0, domain.ps()["train"]["escaped"]) == (True, 0)
    for program in programs:
        program.finish()


def test_streams_graphs_and_cooperative_launches_follow_resizes(domain, alone):
    program = start(domain, "--name solver --sms 32")
    assert program.first == alone | {"sms": 32, "told": 32}
    assert domain.ps()["solver"]["escaped"] == 0
    for sms in 64, 8, alone["sms"], 16:
        program.send("")
        domain.run("resize", "solver", "--sms", sms)
        assert program.receive()["results"] == alone["results"]
        assert program.ask("") == alone | {"sms": sms, "told": 32}
    eventually(lambda: domain.ps()["solver"]["escaped"] >= 20)
    program.finish()


def test_a_runtime_under_exec_sees_only_the_lease(domain):
    assert "32 SMs" in domain.run("exec", "--sms", 32, os.environ["SMLEASE"], "info").stdout


def test_killing_and_stopping_either_party_hangs_nobody(domain, alone):
    dice = random.Random(1)
    roles = {"--sms all --lends": None, "--borrows": None}
    for turn in range(int(os.environ.get("SMLEASE_KILL_ROUNDS", "20"))):
        for options, program in roles.items():
            roles[options] = program or start(domain, options)
        for program in roles.values():
            program.send("")
        time.sleep(dice.uniform(0, 0.02))
        victim, survivor = dice.sample(list(roles), 2)
        roles[victim].send_signal(signal.SIGSTOP if turn % 5 else signal.SIGKILL)
        assert roles[survivor].receive() == alone
        if turn % 5:
            roles[victim].send_signal(signal.SIGCONT)
            assert roles[victim].receive() == alone
        else:
            roles[victim].wait()
            roles[victim] = None


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_computes_the_same_in_every_role(frameworks, alone, name):
    if name not in frameworks:
        pytest.skip(f"needs {name}")
    reports, counted = {}, {}
    for moment in ["before", "after"] if name == "pytorch" else []:
        for role, (domain, program) in frameworks[name].items():
            assert program.receive() == moment
            counted[role, moment] = domain.ps().get(role, {}).get("launches")
            program.send("")
    for role, (_, program) in frameworks[name].items():
        reports[role] = program.receive()

    expected = reports["alone"]
    assert reports["lender"]["results"] == reports["borrower"]["results"] == expected["results"]
    assert reports["confined"]["results"] == pytest.approx(expected["results"], rel=1e-3)
    if expected["sms"]:
        assert [report["sms"] for report in reports.values()] == [alone["sms"]] * 3 + [32]
    for role, (domain, program) in frameworks[name].items():
        if counted and role in ROLES:
            assert counted[role, "after"] - counted[role, "before"] == reports[role]["kernels"] > 0
            assert domain.ps()[role]["escaped"] == 0
        program.finish()


@needs_mps
def test_under_mps_there_are_hardware_queues_for_six_runtimes(domain):
    runtimes = [domain.exec("--mps --sms 16", os.environ["RUNTIME_PROGRAM"], 1, 1) for _ in range(6)]
    assert [runtime.ask(0) for runtime in runtimes] == [[[], ""]] * 6
    for runtime in runtimes:
        runtime.finish()


@needs_mps
def test_under_mps_an_owner_borrows_and_the_daemon_ends_with_its_clients(domain, alone):
    lender, owner = start(domain, "--mps --sms 64 --lends"), start(domain, "--mps --sms all --borrows")
    for program in lender, owner:
        program.send("\n" * 4)
    assert [program.receive()["results"] for program in (lender, owner) for _ in range(5)] == [alone["results"]] * 10
    assert (lender.ask("")["sms"], owner.ask("")["sms"]) == (64, alone["sms"])
    assert domain.has_mps_daemon()
    for program in lender, owner:
        program.finish()
    eventually(lambda: not domain.has_mps_daemon())
