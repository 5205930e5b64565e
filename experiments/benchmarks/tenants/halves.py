"""Two programs confined to 64 SMs each under MPS, against one of them alone on such a green context without MPS."""

import os
import sys
import time

import numpy as np
from compare import TENANT, Tenant

MODELS = ["fp32-products", "bf16-products"]


def main() -> None:
    smlease = sys.argv[1] if len(sys.argv) > 1 else "smlease"

    def start(domain: str, *options: str) -> Tenant:
        command = [smlease, "exec", "--sms", "64", *options, "--", *TENANT, *MODELS]
        return Tenant(command, os.environ | {"SMLEASE_DOMAIN": domain})

    alone, *halves = start("benchmark-half"), start("benchmark-halves", "--mps"), start("benchmark-halves", "--mps")
    for tenant in alone, *halves:
        tenant.receive()
    for model in MODELS:
        plain = alone.step_time(model, 1)
        for tenant in halves:
            tenant.ask(model=model)
        time.sleep(1)
        ratios = [f"{np.median(np.diff(tenant.ask())) / plain:.3f}" for tenant in halves]
        print(f"{model} on 64 SMs alone: {plain * 1e3:.1f} ms; two at once: {' and '.join(ratios)} of that")
    for tenant in alone, *halves:
        tenant.end()


if __name__ == "__main__":
    main()
