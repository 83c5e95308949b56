"""Time Malkin's training step and one-image inference beside PyTorch's, on one GPU. Run it with `make bench-gpu`."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

import networks

BATCH, CLASSES = 64, 25


def ours(benchmarks: str, name: str) -> float:
    """Return the seconds of one of the Go benchmarks."""
    pattern = "/".join(f"^{part}$" for part in f"Benchmark{name}".split("/"))
    done = subprocess.run([benchmarks, "-test.run=^$", f"-test.bench={pattern}"], capture_output=True, text=True, check=False)
    if found := re.search(r"([\d.]+) ns/op", done.stdout):
        return float(found[1]) / 1e9
    sys.exit(f"{name} failed: {done.stdout[-2000:]}{done.stderr[:2000]}")


def theirs(call: Callable[[], object]) -> float:
    times = []
    for _ in range(40):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[10:])


def step(arch: str) -> float:
    """Eager bfloat16, channels last, with a fused optimiser and the batch already on the GPU."""
    model = networks.build(arch, CLASSES).cuda().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    inputs = networks.PREPARE[arch](torch.rand(BATCH, 1, 224, 224)).cuda().to(memory_format=torch.channels_last)
    labels = torch.arange(BATCH, device="cuda") % CLASSES

    def call() -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimiser.step()

    return theirs(call)


@torch.inference_mode()
def one_image() -> float:
    """The three ThreatVision branches, from a plot in host memory to logits in host memory."""
    models, plot = {arch: networks.build(arch, CLASSES).cuda().eval() for arch in networks.THREATVISION}, torch.rand(1, 1, 224, 224)

    def call() -> None:
        there = plot.cuda()
        torch.cat([model(networks.PREPARE[arch](there)) for arch, model in models.items()]).cpu()

    return theirs(call)


def main() -> None:
    benchmarks, *chosen = sys.argv[1:]
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name())
    for work in chosen or ["raw", "wavelet", "vit", "convnext", "swin", "one-image"]:
        if work == "one-image":
            malkin, pytorch = ours(benchmarks, "OneImage/threatvision"), one_image()
        else:
            malkin, pytorch = ours(benchmarks, f"Step/{work}"), step(work)
        print(f"{work:<10} {1000 * malkin:8.2f} ms  PyTorch {1000 * pytorch:8.2f} ms  {pytorch / malkin:5.2f}x", flush=True)


if __name__ == "__main__":
    main()
