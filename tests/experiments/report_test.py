"""report.html and its figures."""

import base64
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from smlease.report import over_time, write_report
from smlease.report.latency import pareto_front
from smlease.report.style import line_styles
from smlease.report.sweeps import curve, slowdown_matrix
from smlease.report.timeline import timeline
from smlease.results import Results

pytestmark = pytest.mark.usefixtures("two_cores")

QUICK = ("--out", "out", "--set", "seconds=0.05", "--set", "repeats=2")
ONE_RUN = (*QUICK, "--no-report", "--set", "repeats=1", "--set", "sharing=fixed")
AWKWARD = '=<script>x</script>, "$\\q$" 漢'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def sections(self):
        return [attributes["id"] for tag, attributes in self.tags if tag == "section" and attributes]


def page_of(folder):
    return Page((folder / "report.html").read_text())


def test_a_sweep_has_every_figure_and_awkward_names_stay_text(smlease, tmp_path):
    name = json.dumps(AWKWARD, ensure_ascii=False)
    sweep = ("--set", "sweep.batch.workload.n=[50, 100]", "--set", f"sharing=[shared, {{mode: fixed, label: {name}}}]")
    smlease("run", "s.yaml", *QUICK, *sweep, "--set", f"name={name}", "--set", f"serve.name={name}")
    out = tmp_path / "out"
    page = page_of(out)
    assert page.sections() == ["frontier", "latency", "over-time", "sweep-1", "timeline"]
    assert all((out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF") for name in page.sections())
    assert AWKWARD in page.texts
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    images = [
        attributes["src"].removeprefix("data:image/svg+xml;base64,") for tag, attributes in page.tags if tag == "img"
    ]
    assert all(b"&lt;script" in base64.b64decode(image) for image in images)
    assert set(pd.read_csv(out / "summary.csv").tenant) == {"'" + AWKWARD, "batch"}
    results = Results(out)
    assert (
        len(results.requests(results.points[0], AWKWARD, AWKWARD, 0))
        == results.record["runs"][1]["tenants"][0]["completed"]
    )


def test_chromium_shows_the_page_with_no_other_file(smlease, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("no Chromium")
    smlease("run", "s.yaml", *QUICK)
    shutil.copy(tmp_path / "out/report.html", tmp_path / "alone.html")
    # The report allows no script, so one in a page around it looks inside.
    (tmp_path / "frame.html").write_text(
        '<iframe src="alone.html" width="1200" onload="const page = this.contentDocument;'
        "document.title = JSON.stringify({"
        "images: [...page.images].map(image => image.naturalWidth), rows: page.querySelectorAll('tbody tr').length,"
        'overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth})"></iframe>'
    )
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run(
        ["chromium", *flags, (tmp_path / "frame.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    seen = json.loads(re.search("<title>(.*)</title>", dom.stdout)[1])
    assert len(seen["images"]) == 4
    assert min(seen["images"]) > 500
    assert (seen["rows"], seen["overflow"]) == (6, 0)


def pretend_requests(folder, arrivals, latencies):
    """Makes them those of `serve` in the one run of a folder."""
    record = json.loads((folder / "results.json").read_text())
    record["runs"][0]["tenants"][0]["completed"] = len(arrivals)
    (folder / "results.json").write_text(json.dumps(record))
    others = pd.read_csv(folder / "requests.csv").query("label == 'alone' or tenant != 'serve'")
    own = {"format": 1, "point_index": 0, "label": "fixed", "repeat": 0, "tenant": "serve"}
    own |= {"arrival_s": arrivals, "latency_us": latencies}
    pd.concat([others, pd.DataFrame(own)]).to_csv(folder / "requests.csv", index=False)


def test_figures_over_time_show_when_requests_were_late(smlease, tmp_path):
    smlease("run", "s.yaml", *ONE_RUN)
    arrivals = (np.arange(500) + 0.5) / 1e4
    pretend_requests(tmp_path / "out", arrivals, np.where((arrivals > 0.02) & (arrivals < 0.025), 9000, 100))
    results = Results(tmp_path / "out")
    for draw, expected in ((over_time.latency, [100, 100, 9000, 100, 100]), (over_time.attainment, [1, 1, 0.5, 1, 1])):
        axes = Figure().add_subplot()
        draw(axes, results, results.points[0], "serve")
        assert list(axes.lines[0].get_ydata()[::2]) == expected


def test_requests_that_are_cut_short_are_refused(smlease, tmp_path):
    smlease("run", "s.yaml", *ONE_RUN)
    file = tmp_path / "out/requests.csv"
    whole = file.read_text()
    for damaged in (whole[:-3], whole[: whole.rindex("\n", 0, -1) + 1], ""):
        file.write_text(damaged)
        with pytest.raises(ValueError, match=r"requests\.csv is damaged"):
            write_report(tmp_path / "out")
    file.unlink()
    assert "There is no requests.csv" in write_report(tmp_path / "out").read_text()


def test_labels_have_their_own_colours_and_categories_no_lines(smlease, tmp_path):
    labels = "sharing=[fixed, {mode: fixed, label: again}]"
    smlease("run", "s.yaml", *ONE_RUN, "--set", labels, "--set", "sweep.serve.policy=[fifo, steal]")
    results, axes = Results(tmp_path / "out"), Figure().add_subplot()
    assert len({style["color"] for style in line_styles(results).values()}) == 2
    curve(axes, results, results.points, "serve.policy", "batch")
    assert [line.get_linestyle() for line in axes.lines] == ["None"] * 2


def test_capacity_is_none_for_a_deadline_that_no_request_meets(smlease, tmp_path):
    search = ("--precision", 0.25, "--set", "sharing=[fixed, green]", "--set", "serve.deadline_us=1")
    output = smlease("capacity", "s.yaml", *QUICK, *search)
    assert re.search("fixed +none", output)
    assert "Not run: green" in output
    results = Results(tmp_path / "out")
    assert [point.values["serve.arrivals.load"] for point in results.points] == [1, 0.5, 0.25]
    assert results.study["load of fixed"] == 0
    assert page_of(tmp_path / "out").sections() == ["capacity"]


def test_capacity_ends_below_the_load_that_saturates(smlease, tmp_path):
    (tmp_path / "nap.py").write_text("import time\ndef make():\n    return lambda: time.sleep(0.001)\n")
    tenant = "{name: a, workload: {kind: python, call: 'nap.py:make'}, deadline_us: 1e7}"
    fields = (
        f"tenants=[{tenant}]",
        "a.arrivals={kind: periodic, load: 1}",
        "sharing=fixed",
        "seconds=0.2",
        "repeats=1",
    )
    smlease("capacity", "s.yaml", "--out", "out", "--precision", 0.5, *(f"--set={field}" for field in fields))
    results = Results(tmp_path / "out")
    held = [(*point.values.values(), not point.rows[0]["saturated"]) for point in results.points]
    assert results.study["load of fixed"] == max((load for load, holds in held if holds), default=0) < 64


def test_a_million_requests_make_a_small_report(smlease, tmp_path):
    smlease("run", "s.yaml", *ONE_RUN)
    count = 1_000_000
    latencies = np.random.default_rng(1).lognormal(5, 1, count).round(3)
    pretend_requests(tmp_path / "out", np.arange(count) / 2e7, latencies)
    smlease("report", "out")
    assert (tmp_path / "out/report.html").stat().st_size < 2_000_000


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_report_of_nothing_but_saturation_or_nothing_at_all_is_drawn(smlease, tmp_path):
    overload = ("--set", "serve.arrivals={kind: poisson, load: 20}", "--set", "sweep.seed=[1, 2]")
    smlease("run", "s.yaml", *ONE_RUN, *overload)
    assert "saturated" in Page(write_report(tmp_path / "out").read_text()).texts
    smlease("run", "s.yaml", *QUICK, "--no-report", "--overwrite", "--set", "sharing=green")
    assert "it needs a CUDA GPU" in write_report(tmp_path / "out").read_text()
    assert not list((tmp_path / "out/figures").iterdir())


def test_the_timeline_shows_loans_and_marks_where_they_end(smlease, tmp_path):
    smlease("run", "s.yaml", *QUICK, "--no-report", "--set", "sharing=elastic")
    results = Results(tmp_path / "out")
    run = results.record["runs"][0]
    holdings = [(0, 0, [[0, 132]], []), (0.01, 1, [], [[0, 132]]), (0.03, 1, [], [])]
    run["timeline"]["holdings"] = [dict(zip(("time", "tenant", "sms", "loan"), h, strict=True)) for h in holdings]
    run["timeline"]["ran"] = [[1, "cuda", 0, 0.02, 0.04]]
    axes = Figure().add_subplot()
    timeline(axes, results, results.points[0], run, (0, 0.05))
    drawn = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    assert drawn["batch borrows"].get_paths()[0].get_extents().bounds == pytest.approx((10, 0, 20, 132))
    assert drawn["batch runs"].get_paths()[0].get_extents().bounds == pytest.approx((20, 0, 10, 132))
    assert list(drawn["reclaim"].get_xdata()) == [30]


def test_the_frontier_keeps_what_nothing_beats():
    assert pareto_front([(0.1, 1.2), (0.5, 2), (0.4, 3), (0.5, 2.5), (0.9, np.inf), (0.05, 1.2)]) == [
        (0.1, 1.2),
        (0.5, 2),
    ]


def test_scale_marks_a_knee(smlease, tmp_path):
    assert "<- knee" in smlease("scale", "gemm:n=32", *QUICK, "--cpus", 2)
    assert [row["cpus_granted"]["mean"] for row in Results(tmp_path / "out").record["summary"]] == [1, 2]
    assert page_of(tmp_path / "out").sections() == ["scale"]


def test_pairs_runs_each_pair_once_and_fills_the_matrix(smlease, tmp_path):
    output = smlease("pairs", "gemm:n=32", "axpy:n=999", *QUICK)
    results = Results(tmp_path / "out")
    assert len(results.points) == 3
    _, matrix = slowdown_matrix(results, "fixed")
    assert re.search(rf"axpy:n=999 +{matrix[1, 0]:.2f} +{matrix[1, 1]:.2f}\n", output)
    assert page_of(tmp_path / "out").sections() == ["pairs"]


def test_tune_says_whether_a_split_meets_the_goal(smlease, tmp_path):
    tune = (
        "tune",
        "s.yaml",
        *QUICK,
        "--cpus",
        2,
        "--goal",
        "batch.throughput",
        "--overwrite",
        "--set",
        "serve.arrivals=closed",
    )
    split = (*tune, "--no-report")
    assert "Best split: serve.lease.cpus=1, batch.lease.cpus=1" in smlease(*split, "--require", "serve.throughput>=0")
    ten_requests = ("--set", "serve.arrivals={kind: periodic, rate: 200}")
    assert "too few samples" in smlease(*split, "--require", "serve.p99_us<=1e9", *ten_requests)
    assert "No split met the goal" in smlease(*tune, "--require", "serve.throughput>=1e12")
    assert page_of(tmp_path / "out").sections() == ["frontier", "sweep-1"]
