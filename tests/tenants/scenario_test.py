"""The programs of a scenario share the fake driver's GPU of 32 SMs."""

import json
import os
import subprocess
import sys

import pytest
from conftest import PATIENCE, eventually

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="two tenants need two cores")

TENANT = """
import json, os, subprocess, time

def make(name, hold=0):
    program = subprocess.Popen([os.environ["SCRIPTED_PROGRAM"]], stdin=-1, stdout=-1, bufsize=0)

    def ask(line):
        program.stdin.write(line.encode() + b"\\n")
        return int(program.stdout.readline())

    sizes = set()

    def serve():
        if hold:
            ask("hold"), time.sleep(hold), ask("release")
        ask("request 10")
        sizes.add(ask("sms"))

    def check():
        pipes = os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "")
        seen = {"name": name, "pid": os.getpid(), "domain": os.environ["SMLEASE_DOMAIN"]}
        seen |= {"sms": max(sizes), "sizes": sorted(sizes)}
        sizes.clear()
        seen["mps"] = os.path.exists(pipes + "/nvidia-cuda-mps-control.pid")
        seen["priority"] = os.environ.get("CUDA_MPS_CLIENT_PRIORITY")
        seen["percent"] = os.environ.get("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")
        seen["connections"] = sorted(name for name in os.environ if name.endswith("_CONNECTIONS"))
        listed = subprocess.check_output([os.environ["SMLEASE"], "ps", "--json"]) if hold else "[]"
        seen["held_back"] = {tenant["name"]: tenant["held_back_seconds"] for tenant in json.loads(listed)}
        with open("seen.jsonl", "a") as file:
            print(json.dumps(seen), file=file)
        return None if ask("right") else "wrong"

    serve.check = check
    return serve
"""


@pytest.fixture
def run(domain, scripted_program, tmp_path):
    def tenant(name, lease):
        workload = {"kind": "python", "call": "tenant.py:make", "python": sys.executable, "name": name}
        return {"name": name, "workload": workload, "lease": lease}

    def ran(*sharing, hold=0):
        """Returns the results, and what each tenant saw in each mode."""
        serve, batch = tenant("serve", {"sms": "100%", "lends": True}), tenant("batch", {"borrows": True})
        serve["workload"]["hold"] = hold
        serve["arrivals"] = {"kind": "periodic", "rate": 10}
        scenario = {"seconds": 0.2, "repeats": 1, "sharing": sharing, "tenants": [serve, batch]}
        (tmp_path / "tenant.py").write_text(TENANT)
        (tmp_path / "s.yaml").write_text(json.dumps(scenario))
        command = os.environ["RUN_ON_FAKE_GPU"], tmp_path / "s.yaml", tmp_path / "out"
        subprocess.run(command, env=domain.environment | {"CUDA_VISIBLE_DEVICES": "0"}, timeout=PATIENCE, check=True)
        results = json.loads((tmp_path / "out/results.json").read_text())
        assert all(tenant["verified"] for one in results["runs"] for tenant in one["tenants"])
        lines = list(map(json.loads, (tmp_path / "seen.jsonl").read_text().splitlines()))[-2 * len(results["runs"]) :]
        return results, {one["label"]: lines[2 * i : 2 * i + 2] for i, one in enumerate(results["runs"])}

    return ran


def both(seen, key):
    return [tenant[key] for tenant in seen]


def test_each_baseline_starts_its_programs_as_a_user_would(run, domain):
    tenth = {"mode": "mps", "label": "tenth", "set": {"batch.lease.mps_percent": 10}}
    _, seen = run("time_slice", "mps", "mps_priority", tenth)
    assert {label: [both(pair, key) for key in ("mps", "priority", "percent")] for label, pair in seen.items()} == {
        "time_slice": [[False, False], [None, None], [None, None]],
        "mps": [[True, True], [None, None], [None, None]],
        "mps_priority": [[True, True], [None, "1"], [None, None]],
        "tenth": [[True, True], [None, None], [None, "10"]],
    }
    assert (
        both(seen["mps"], "connections") == [sorted(name for name in os.environ if name.endswith("_CONNECTIONS"))] * 2
    )
    assert len({pair[0]["pid"] for pair in seen.values()}) == 2, "the service is started once under MPS"
    eventually(lambda: not domain.has_mps_daemon())


def test_programs_keep_to_their_sms_and_a_borrower_waits_for_its_lender(run, domain):
    results, seen = run("fixed", "elastic", {"mode": "elastic", "label": "beside", "set": {"mps": True}}, hold=0.03)
    counts = both(results["runs"][0]["tenants"], "sm_counts")
    assert (both(counts, "granted"), both(counts, "seen")) == ([24, 8], [None, None])
    assert both(seen["fixed"], "sms") == [24, 8]
    assert seen["fixed"][0]["held_back"] == {"serve": 0, "batch": 0}
    for label in "elastic", "beside":
        assert both(seen[label], "sms") == [32, 32]
        assert both(seen[label], "mps") == [label == "beside"] * 2
        assert seen[label][0]["held_back"]["batch"] > 0
    for one in results["runs"][1:]:
        lender, borrower = both(one["tenants"], "loans")
        assert lender == {"count": 0, "share": 0} and borrower["count"] > 0 and 0 < borrower["share"] < 0.9
        loans = {str(holding["loan"]) for holding in one["timeline"]["holdings"] if holding["tenant"] == 1}
        assert loans == {"[]", "[[0, 32]]"}
        assert {tuple(span[:3]) for span in one["timeline"]["ran"]} == {(0, "cuda", 0), (1, "cuda", 0)}
    assert not domain.folder.with_name(seen["elastic"][0]["domain"]).exists()


def test_a_sharing_policy_moves_a_program_by_the_times_of_its_kernels(run):
    def entry(label, kernel_us):
        return {"mode": "policy", "label": label, "set": {"sharing_policy": {"kind": "beside", "kernel_us": kernel_us}}}

    results, seen = run(entry("short", 1e6), entry("long", 1), hold=0.04)
    assert both(seen["short"], "sizes") == [[32], [16, 32]]
    assert both(seen["long"], "sizes") == [[32], [32]]
    assert results["runs"][1]["tenants"][1]["latency_us"]["max"] > 35_000, "it waited for a request"


def test_modes_that_cannot_run_say_why(run, domain, tmp_path):
    domain.environment["PATH"] = str(tmp_path / "empty")
    built_in = {"set": {"batch.workload": "gemm"}}
    equal = {"mode": "mps_priority", "set": {"batch.lease.borrows": False}}
    results, _ = run(
        "shared", "mps", "priority", equal, built_in | {"mode": "time_slice"}, built_in | {"mode": "fixed"}
    )
    assert {entry["label"]: entry["reason"] for entry in results["not_run"]} == {
        "mps": "it needs MPS, and nvidia-cuda-mps-control is not on the PATH",
        "priority": "stream priorities hold only within a process",
        "mps_priority": "no tenant has a lower 'priority' than another",
        "time_slice": "it is for tenants in processes of their own",
        "fixed": "tenants in processes of their own divide a GPU only with each other",
    }
