import sys
import time

import torch
import triton
import triton.language as tl

from common import report

torch.manual_seed(1)  # Numbers are drawn on the host, since those of the GPU depend on its size.
torch.backends.cudnn.deterministic = True
torch.backends.cudnn.allow_tf32 = False


@triton.jit
def visit(seen):
    sm = tl.inline_asm_elementwise("nanosleep.u32 20000; mov.u32 $0, %smid;", "=r", [], tl.int32, False, 1)
    tl.store(seen + sm, 1)


seen = torch.zeros(256, dtype=torch.int32, device="cuda")


def look():
    visit[(4096,)](seen, num_warps=32)


def train():
    layers = (
        torch.nn.Conv2d(3, 64, 3),
        torch.nn.BatchNorm2d(64),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(1 << 16, 10),
    )
    model = torch.nn.Sequential(*layers).cuda().to(memory_format=torch.channels_last)
    data = torch.utils.data.TensorDataset(torch.randn(256, 3, 34, 34), torch.randn(256, 10))
    side, losses = torch.cuda.Stream(), []
    for images, targets in torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True):
        with torch.cuda.stream(side):
            inputs = images.cuda(non_blocking=True).contiguous(memory_format=torch.channels_last)
            look()
        torch.cuda.current_stream().wait_stream(side)
        losses.append(((model(inputs) - targets.cuda()) ** 2).mean())
        losses[-1].backward()
        inputs.record_stream(torch.cuda.current_stream())
    return [*map(torch.Tensor.item, losses), model[0].weight.grad.norm().item()]


def recurrent():
    output, _ = torch.nn.LSTM(256, 256, 3).cuda()(torch.randn(50, 32, 256).cuda())
    return output.norm().item()


def captured():
    weights, state = torch.randn(1024, 1024).cuda() / 32, torch.randn(1024, 1024).cuda()

    def step():
        for _ in range(20):
            state.copy_(torch.tanh(state @ weights))
        look()

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    for _ in range(5):
        graph.replay()
    return state.norm().item()


def compiled():
    function = torch.compile(lambda x: torch.softmax(x @ x.T, 1).square().sum(), mode="reduce-overhead")
    return [function(torch.randn(512, 8).cuda()).item() for _ in range(4)]


def profiled():
    """Waits for a line on either side, so that the test can count the launches too."""
    for moment in "before", "after":
        torch.cuda.synchronize()
        time.sleep(0.1)
        print(f'"{moment}"', flush=True)
        sys.stdin.readline()
        if moment == "before":
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
                train()
                recurrent()
    return sum(event.device_type.name == "CUDA" and not event.name.startswith("Mem") for event in profile.events())


results = [*train(), recurrent(), captured(), *compiled()]
report(results, seen.sum().item(), kernels=profiled(), told=torch.cuda.get_device_properties(0).multi_processor_count)
