"""Time Malkin's networks beside NumPy, Pillow, ONNX Runtime and PyTorch, on the same files, weights and cores."""

import io
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torchvision.transforms import v2

import networks
import views
from programs import MALKIN, Argument, real_programs
from scaling import run as measured
from timing import best, folder, row, run

HERE = Path(__file__).resolve().parent


def stand_ins(work: Path) -> Path:
    """Return a small set of made-up families."""
    data = work / "data"
    if not data.exists():
        run(MALKIN.with_name("standins"), work)
        for i, path in enumerate(sorted((work / "new").iterdir())):
            folder(data / str(i // 2) / str(i), [path])
    return data


def trained(work: Path, recipe: str) -> tuple[Path, Path]:
    """Return a model and its export. How well it is trained does not change its speed."""
    model, export = work / f"{recipe}.malkin", work / recipe
    flags: list[Argument] = ["--recipe", recipe, "--pretrained=false", "--epochs", "1", "--index=false"]
    if recipe == "threatvision":
        flags += ["--weights", "0.5,0.4,0.1"]
    elif recipe == "convnext-swin":
        flags += ["--teacher", trained(work, "triview")[0], "--fusion-epochs", "0"]
    run(MALKIN, "train", *flags, stand_ins(work), "-o", model)
    run(MALKIN, "model", "export", model, "-o", export)
    return model, export


def to_onnx(model: torch.nn.Module, *inputs: torch.Tensor) -> bytes:
    out = io.BytesIO()
    torch.onnx.export(model, inputs, out, dynamo=False)  # type: ignore[arg-type]
    return out.getvalue()


def python_stack(work: Path) -> None:
    programs = real_programs(2000)
    many, few, one = (folder(work / f"scan{n}", programs[:: len(programs) // n]) for n in (2000, 200, 1))
    model, export = trained(work, "triview")
    (work / "triview.onnx").write_bytes(
        to_onnx(networks.load(export, "triview"), torch.zeros(1, 1, 224, 224), torch.zeros(1, 11264), torch.zeros(1, 4096))
    )
    _, vote = trained(work, "threatvision")
    peer: list[Argument] = [sys.executable, HERE / "peer_scan.py"]
    scan: list[Argument] = [MALKIN, "scan", "--format", "csv", "--model", model]
    ours = best(3, *scan, many) / 2000
    print(f"2,000 programs, {sum(p.stat().st_size for p in programs) / 1e6:.0f} MB; times are for one file or image")
    row("scan, triview", ours, "NumPy, Pillow, ONNX Runtime", best(2, *peer, "triview", work / "triview.onnx", many) / 2000, 2)
    cold = best(2, *peer, "threatvision", vote, one)
    # PyTorch is timed on a tenth of the files, and its start is counted once for all 2,000.
    row("scan, triview", ours, "ThreatVision in PyTorch", (10 * (run(*peer, "threatvision", vote, few) - cold) + cold) / 2000, 20)
    row("one file from a cold start", best(5, MALKIN, "scan", one), "ThreatVision in PyTorch", cold, 20)


def per_image(call: Callable[[], Any], batch: int) -> float:
    times = []
    for _ in range(3 + 8 // batch):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times[1:]) / batch


def peers_per_image(export: Path, archs: list[str]) -> tuple[float, float]:
    """Return the seconds of PyTorch and of ONNX Runtime, each at its best batch size."""
    vote, eager, onnx = networks.Exported(export, archs), [], []
    for batch in (1, 8):
        plots = torch.rand(batch, 1, 224, 224)
        session = onnxruntime.InferenceSession(to_onnx(vote, plots))
        onnx.append(per_image(partial(session.run, None, {session.get_inputs()[0].name: plots.numpy()}), batch))
        with torch.inference_mode():
            eager.append(per_image(partial(vote.forward, plots), batch))
    return min(eager), min(onnx)


def inference(work: Path) -> None:
    """Time the files that a longer scan adds to one that has already begun on batches, as the peers are timed once they are warm."""
    small = [min((p for p in stand_ins(work).rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)]
    for recipe, archs, added in (("threatvision", networks.THREATVISION, 400), ("convnext-swin", ["convnext-swin"], 100)):
        model, export = trained(work, recipe)
        shorter, longer = (best(2, MALKIN, "scan", "--model", model, folder(work / f"{recipe}{n}", small * n)) for n in (80, 80 + added))
        eager, onnx = peers_per_image(export, archs)
        row(f"inference, {recipe}", (longer - shorter) / added, "PyTorch", eager, 1.5)
        row(f"inference, {recipe}", (longer - shorter) / added, "ONNX Runtime", onnx, 1.3)


def cascade(work: Path, model: Path, samples: Path) -> None:
    """Time a model with a cascade, on views that its index does not hold."""
    export = work / "export"
    run(MALKIN, "model", "export", model, "-o", export)
    archs = networks.THREATVISION if (export / "raw.safetensors").exists() else ["convnext-swin"]
    plots = [p for p in samples.rglob("*.png") if not p.name.endswith((".head.png", ".pairs.png"))]
    copies = [shutil.copytree(samples, work / f"views{i}") for i in range(10)]
    shorter, longer = (best(5, MALKIN, "scan", "--model", model, "--input", "views", *copies[:n]) for n in (2, 10))
    row("behind a cascade", (longer - shorter) / (8 * len(plots)), "ONNX Runtime on every file", peers_per_image(export, archs)[1], 4)


def memory(work: Path) -> None:
    """Compare the peak memory of the hybrid's whole training, teachers included, with that of two bare steps in PyTorch."""
    data = work / "data"
    programs = [p for p in dict.fromkeys(real_programs(2000)) if p.stat().st_size < 200_000]
    for label in range(2):
        folder(data / str(label), programs[label::2][:24])
    flags = ["--recipe", "convnext-swin", "--pretrained=false", "--batch", "8", "--epochs", "2", "--fusion-epochs", "1"]
    ours = measured(MALKIN, "train", *flags, data, "-o", work / "hybrid.malkin").peak_mb
    theirs = measured(sys.executable, HERE / "peer_train.py").peak_mb
    print(
        f"peak memory, convnext-swin at batch 8: {ours:,} MB, {ours / theirs:.2f} times PyTorch's {theirs:,} MB  (target 1.25 times at most)",
        flush=True,
    )


def our_epoch(work: Path, arch: str, data: Path, batch: int) -> float:
    """Return the seconds between the ends of the first and the last epoch, for one epoch."""
    epochs, ends = 4 if arch == "triview" else 2, []
    command: list[Argument] = [
        MALKIN,
        "train",
        "--recipe",
        arch,
        "--pretrained=false",
        "--epochs",
        str(epochs),
        "--batch",
        str(batch),
        data,
        "-o",
        work / "epoch",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or []:
            ends += [time.perf_counter()] * bool(re.search(r": epoch \d+ of", line))
            if len(ends) == epochs:
                process.kill()
    return (ends[-1] - ends[0]) / (epochs - 1)


def their_epoch(work: Path, arch: str, training: list[Path], validation: list[Path], batch: int) -> float:
    """Return the seconds of the same epoch in PyTorch: loading, augmentation, steps, validation and a checkpoint."""
    model = networks.build(arch, 5)
    optimiser = torch.optim.AdamW(model.parameters())
    augment = v2.RandomAffine(0, (0, 0.025), (0.85, 1.15))
    if arch != "triview":
        augment = v2.Compose([v2.RandomRotation(15), v2.RandomHorizontalFlip(), v2.ColorJitter(0.2)])

    def forward(paths: list[Path], change: Callable[[torch.Tensor], torch.Tensor]) -> list[torch.Tensor]:
        plots = torch.stack([change(torch.tensor(np.asarray(Image.open(p)))[None]) for p in paths]) / 255
        if arch != "triview":
            return networks.as_list(model(networks.PREPARE[arch](plots)))
        heads = np.stack([views.head_features(np.asarray(Image.open(p.with_suffix(".head.png")))) for p in paths])
        pairs = np.stack([np.asarray(Image.open(p.with_suffix(".pairs.png"))).ravel() for p in paths])
        return networks.as_list(model(plots, torch.tensor(heads), torch.tensor(pairs) / 255))

    times = []
    for _ in range(4 if arch == "triview" else 2):
        start = time.perf_counter()
        model.train()
        for i in range(0, len(training), batch):
            optimiser.zero_grad()
            paths = (training + training)[i : i + batch]
            networks.loss(forward(paths, augment), torch.arange(batch) % 5, torch.ones(5)).backward()
            optimiser.step()
        with torch.inference_mode():
            model.eval()
            for i in range(0, len(validation), 32):
                forward(validation[i : i + 32], lambda plot: plot)
        torch.save([model.state_dict(), optimiser.state_dict()], work / "checkpoint.pt")
        times.append(time.perf_counter() - start)
    return sum(times[1:]) / len(times[1:])


def training(work: Path) -> None:
    programs = list(dict.fromkeys(p for p in real_programs(2000) if p.stat().st_size < 200_000))
    for arch, n, batch in (("triview", 960, 32), ("raw", 96, 16), ("wavelet", 192, 32), ("vit", 384, 32), ("convnext", 48, 16), ("swin", 48, 16)):
        raw, data = work / f"raw-{arch}", work / f"views-{arch}"
        for label in range(5):
            folder(raw / "train" / str(label), (programs * 5)[:n][label::5])
        folder(raw / "val" / "0", programs[-max(1, n // 6) :])
        run(MALKIN, "render", raw, "-o", data)
        plots = [sorted(p for p in (data / part).rglob("*.png") if p.name.count(".") == 1) for part in ("train", "val")]
        ours, theirs = our_epoch(work, arch, data, batch), their_epoch(work, arch, plots[0], plots[1], batch)
        row(f"training epoch, {arch}", ours / n, "PyTorch", theirs / n, 2 if arch == "triview" else 1)
