"""The report's HTML. Everything that comes from a scenario goes through `escape`."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Callable, Iterable
from html import escape
from importlib.resources import files

from smlease.report.figures import Exhibit
from smlease.report.style import label_colours, time_text
from smlease.results import Point, Record, Results, enough_samples, interval, mean

MOST_TABLE_ROWS = 2000
NOTHING_FROM_OUTSIDE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
BEGINNING = (  # By which smlease knows a page for its own.
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    f'<meta http-equiv="Content-Security-Policy" content="{NOTHING_FROM_OUTSIDE}">'
)


def _figure(row: Record, metric: str, text: Callable[[float], str] = "{:.2f}".format) -> str:
    value = mean(row, metric)
    return text(value) if math.isfinite(value) else ""


def _ratio(row: Record, metric: str) -> str:
    error = interval(row, metric)
    return _figure(row, metric) + (f" <small>±{error:.2f}</small>" if error else "")


def _or_why_not(row: Record, text: str) -> str:
    if text or row["saturated"] or row["fewest_samples"] > 0:
        return text
    return '<span class="few" title="none in at least one repeat">no requests</span>'


def _marked(text: str, samples: float, percentile: int) -> str:
    trusted = not text or enough_samples(samples, percentile)
    return text if trusted else f'<span class="few" title="too few samples">~{text}</span>'


def _percentile(row: Record, percentile: int) -> str:
    if row["saturated"]:
        return '<span class="bad">saturated</span>'
    return _or_why_not(row, _marked(_figure(row, f"p{percentile}_us", time_text), row["fewest_samples"], percentile))


def _lease(row: Record) -> str:
    asked, granted, seen = (mean(row, f"sms_{count}") for count in ("asked", "granted", "seen"))
    if not (granted or seen):
        cores = mean(row, "cpus_granted")
        return f"{cores:.0f} core{'' if cores == 1 else 's'}"
    others = (("asked", asked), ("seen", seen))
    notes = [f"{count:.0f} {word}" for word, count in others if count != granted and math.isfinite(count)]
    return f"{granted:.0f} SMs" + (f" <small>({', '.join(notes)})</small>" if notes else "")


def _tenant_cells(row: Record, with_latency: bool) -> dict[str, str]:
    latency = {f"p{percentile}": _percentile(row, percentile) for percentile in (50, 95, 99)}
    unqueued = "" if row["closed"] else _figure(row, "execution_p99_us", time_text)
    latency["p99 unqueued"] = _marked(unqueued, row["fewest_samples"], 99)
    latency["p99 vs alone"] = _or_why_not(row, _marked(_ratio(row, "relative_p99"), row["fewest_samples"], 99))
    return {
        "tenant": escape(row["tenant"]),
        "lease": _lease(row),
        "requests/s": _figure(row, "throughput", lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}"),
        "vs alone": _or_why_not(row, _ratio(row, "relative_throughput")),
        **{heading: cell if with_latency else "" for heading, cell in latency.items()},
        "in time": _figure(row, "deadlines_met", "{:.1%}".format),
        "first token p99": _marked(_figure(row, "first_token_p99_us", time_text), row["fewest_samples"], 99),
        "between tokens p99": _marked(_figure(row, "between_tokens_p99_us", time_text), mean(row, "token_gaps"), 99),
        "reclaim p99": _marked(_figure(row, "reclaim_p99_us", time_text), mean(row, "reclaims"), 99),
        "check": "ok" if row["verified"] else '<span class="bad">wrong</span>',
    }


def _table(point: Point, colours: dict[str, str]) -> str:
    trials = {
        label: [_tenant_cells(row, row["tenant"] in point.services) for row in rows]
        for label, rows in point.trials.items()
    }
    every = [cells for tenants in trials.values() for cells in tenants]
    headings = [heading for heading in every[0] if any(cells[heading] for cells in every)]
    html = (
        "<thead><tr>"
        + "".join(f"<th>{h}</th>" for h in ["sharing", *headings, "STP", "ANTT", "unfairness"])
        + "</thead>"
    )
    for label, tenants in trials.items():
        first, span = point.trials[label][0], f'rowspan="{len(tenants)}"'
        lines = ["".join(f'<td class="{h.split()[0]}">{cells[h]}</td>' for h in headings) for cells in tenants]
        dot = f'<i style="background:{colours[label]}"></i>'
        system = "".join(f"<td {span}>{_figure(first, metric)}</td>" for metric in ("stp", "antt", "unfairness"))
        lines[0] = f"<th {span}>{dot}{escape(label)}</th>{lines[0]}{system}"
        html += "<tbody>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</tbody>"
    title = f"<h3>{escape(point.name)}</h3>" if point.values else ""
    return f'{title}<div class="wide"><table>{html}</table></div>'


def _tables(results: Results) -> str:
    if not results.points:
        return ""
    shown = results.points[: max(1, MOST_TABLE_ROWS // len(results.points[0].rows))]
    colours = label_colours(results)
    rest = (
        "" if len(shown) == len(results.points) else f" These are the first {len(shown)} points; summary.csv has all."
    )
    return (
        f"<section><h2>Comparison</h2>{''.join(_table(point, colours) for point in shown)}"
        '<p class="note">“vs alone” is relative to the tenant with the machine to itself. ± is the 95% interval across '
        "repeats, and ~ marks a percentile with too few samples. “Unqueued” leaves out the wait behind the "
        "tenant's own requests. STP is the sum of relative throughputs, ANTT the mean "
        f"slowdown, and unfairness the largest slowdown over the smallest.{rest}</p></section>"
    )


def _notices(results: Results) -> Iterable[str]:
    record = results.record
    if not all(row["verified"] for row in record["summary"]):
        yield '<p class="notice bad">A workload computed a wrong result. Do not rely on these figures.</p>'
    if not record["complete"]:
        yield '<p class="notice">The experiment is unfinished. Its command takes it up where it stopped.</p>'
    if len(machines := record.get("machines", [])) > 1:
        hosts = "; ".join(f"{len(kind['points'])} on {', '.join(kind['hosts'])}" for kind in machines)
        yield f'<p class="notice">Different machines measured the points: {escape(hosts)}. Setup shows the first.</p>'
    distorted = {
        f"{t['name']} under {r['label']}": c for r in record["runs"] for t in r["tenants"] if (c := t.get("caveat"))
    }
    for subject, caveat in distorted.items():
        yield f'<p class="notice">Distorted: {escape(subject)}: {escape(caveat)}.</p>'
    if not results.has_requests:
        yield '<p class="notice">There is no requests.csv, so the figures that need it are left out.</p>'
    if "verdict" in results.study:
        yield f'<p class="notice">{escape(results.study["verdict"])}</p>'
    if skipped := dict.fromkeys(f"{entry['label']} ({entry['reason']})" for entry in record["not_run"]):
        yield f'<p class="note">Not run: {escape(", ".join(skipped))}.</p>'


def _exhibit(exhibit: Exhibit, svg: bytes) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return (
        f'<section id="{exhibit.name}"><h2>{escape(exhibit.title)}</h2>'
        f'<img alt="{escape(exhibit.title)}" src="{source}">'
        f'<p class="note">{escape(exhibit.caption + exhibit.note)} '
        f'<a href="figures/{exhibit.name}.pdf">PDF</a></p></section>'
    )


def _setup(results: Results) -> str:
    machine = results.record["machine"]
    facts = {"CPU": f"{machine['cpu']}, {machine['cores']} cores", "System": machine["system"]}
    for kind, devices in (("GPU", machine["gpus"]), ("OpenCL", machine["opencl"])):
        facts.update({f"{kind} {i}": f"{device['name']}, {device['driver']}" for i, device in enumerate(devices)})
    readings = [gpu for run in results.record["runs"] for gpu in run["gpus"]]
    for name, field, unit in (("SM clock", "sm_mhz", "MHz"), ("Power", "watts", "W")):
        if values := [gpu[field] for gpu in readings if gpu[field] is not None]:
            facts[name] = " to ".join(map(str, sorted({round(min(values)), round(max(values))}))) + f" {unit}"
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in machine["versions"].items() if version)
    terms = "".join(f"<dt>{escape(name)}</dt><dd>{escape(fact)}</dd>" for name, fact in facts.items())
    scenario = escape(json.dumps(results.record["scenario"], indent=2, ensure_ascii=False))
    details = f"<details><summary>Scenario</summary><pre>{scenario}</pre></details>"
    return f"<section><h2>Setup</h2><dl>{terms}</dl>{details}</section>"


def page(results: Results, drawn: list[tuple[Exhibit, bytes]]) -> str:
    """A page that needs no other file, from each exhibit and its SVG."""
    machine = results.record["machine"]
    name = escape(str(results.record["scenario"].get("name", "smlease")))
    hardware = [f"{gpu['name']} ({gpu['sms']} SMs)" for gpu in machine["gpus"]] + [f"{machine['cores']} cores"]
    sections = [_exhibit(*exhibit) for exhibit in drawn]
    sections.insert(
        0 if results.study["kind"] == "run" and len(results.points) == 1 else len(sections), _tables(results)
    )
    return (
        f"{BEGINNING}<title>{name}</title><style>{files(__package__).joinpath('page.css').read_text()}</style>"
        f'<main><h1>{name}</h1><p class="lead">{len(results.record["runs"])} runs on {escape(", ".join(hardware))}</p>'
        f"{''.join(_notices(results))}{''.join(sections)}{_setup(results)}</main></html>"
    )
