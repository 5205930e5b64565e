"""A PyTorch transformer serves Poisson requests beside a batch job: first a marked kernel, then PyTorch training."""

import argparse
from functools import partial

import smlease
import torch
from smlease.pytorch import Graph

WIDTH = 1024


def layers(count, **where):
    layer = partial(torch.nn.TransformerEncoderLayer, WIDTH, 16, 4 * WIDTH, 0.0, batch_first=True, norm_first=True)
    return torch.nn.Sequential(*(layer(**where) for _ in range(count)))


def service(**where):
    """A request is 8 sequences of 256 tokens through 8 layers. Returns its steps, and a check of the results."""
    model, tokens = layers(8, **where).eval().requires_grad_(False), torch.randn(8, 256, WIDTH, **where)
    expected = model(tokens).float()
    answer = torch.zeros_like(expected)

    def check():
        error = ((answer - expected).norm() / expected.norm()).item()
        answer.zero_().sum().item()  # So that the next run has to compute it again.
        return None if error < 0.02 else f"the answer is off by {error:.1%}"

    return [lambda: answer.copy_(model(tokens))], check


def training(**where):
    """A request is a step of Adam with activation checkpointing.

    PyTorch's kernels cannot be called back from borrowed SMs, so each pass through a layer is a short task of its own.
    """
    model = layers(4, **where)
    states = [torch.randn(4, 256, WIDTH, **where) for _ in range(len(model) + 1)]
    target, gradient = torch.randn_like(states[0]), torch.empty_like(states[0])

    @torch.no_grad()
    def forward(i):
        states[i + 1].copy_(model[i](states[i]))
        if i == len(model) - 1:
            torch.sub(states[-1], target, out=gradient)

    def backward(i, optimizer):
        state = states[i].detach().requires_grad_()
        model[i](state).backward(gradient)
        gradient.copy_(state.grad)
        optimizer.step()
        optimizer.zero_grad()

    def loss():
        return (states[-1] - target).float().square().mean().item()

    forwards = [partial(forward, i) for i in range(len(model))]
    adam = partial(torch.optim.Adam, lr=1e-4, fused=True, capturable=True)
    backwards = [partial(backward, i, adam(layer.parameters())) for i, layer in enumerate(model)]
    for step in forwards:
        step()
    untrained = loss()
    return forwards + backwards[::-1], lambda: None if loss() < untrained else "the loss has not fallen"


class FittedGraph(Graph):
    """Tells cuBLAS how many SMs it has. Otherwise it tiles for the whole GPU, which is unfair to the fixed splits."""

    def __call__(self, stream):
        missing = torch.cuda.get_device_properties(stream.gpu).multi_processor_count - len(stream.sms)
        torch._C._set_sm_carveout_experimental(missing or None)
        try:
            return super().__call__(stream)
        finally:
            torch._C._set_sm_carveout_experimental(None)


def tenant(make, graph):
    steps, check = make(device="cuda", dtype=torch.bfloat16)
    torch.cuda.synchronize()
    return smlease.Workload(*(smlease.Codelet(make.__name__, cuda=graph(step)) for step in steps), check=check)


def scenario(seconds, repeats):
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would compile its attention again on each thread.
    return {
        "name": "transformer",
        "seconds": seconds,
        "repeats": repeats,
        "sharing": [
            "shared",
            "priority",
            {"mode": "green", "label": "green 90%", "set": {"serve.lease.sms": "90%"}},
            {"mode": "fixed", "label": "fixed 90%", "set": {"serve.lease.sms": "90%"}},
            "elastic",
        ],
        "tenants": [
            {
                "name": "serve",
                "workload": tenant(service, FittedGraph),
                "arrivals": {"kind": "poisson", "load": 0.3},
                "lease": {"sms": "100%", "lends": True, "tolerance_us": 500},
                "priority": "high",
            },
            {"name": "batch", "workload": "gemm", "lease": {"sms": "rest", "borrows": True}},
        ],
        "sweep": {"batch.workload": ["gemm", tenant(training, Graph)]},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", default="")
    options = parser.parse_args()
    smlease.run(scenario(options.seconds, options.repeats), out=options.out, opencl=0)
