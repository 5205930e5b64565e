"""A `python` tenant. Its products are of small whole numbers, so they are exact on any SMs."""

import torch


def make(size=2048):
    ones = torch.ones(size, size, device="cuda")
    seen = set()

    def serve():
        seen.add((ones @ ones)[-1, -1].item())

    serve.check = lambda: None if seen == {size} else f"got {seen}"
    return serve
