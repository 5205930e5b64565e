"""A Python function serves Poisson requests beside a built-in batch job. It writes into the current folder."""

import numpy as np
import smlease as sl
from matplotlib.figure import Figure

samples = np.random.default_rng(1).random(100_000)
serve = {"name": "serve", "workload": lambda: np.sort(samples), "arrivals": {"kind": "poisson", "load": 0.3}}
batch = {"name": "batch", "workload": "gemm", "devices": ["cpu"]}
frame = sl.run({"seconds": 0.3, "repeats": 1, "sharing": ["shared", "fixed"], "tenants": [serve, batch]})

figure = Figure()
sl.plot(frame, "frontier", figure.subplots())
figure.savefig("frontier.pdf")
assert frame.verified.all()
