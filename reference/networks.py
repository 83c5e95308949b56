"""Malkin's networks in PyTorch and timm, as references and as benchmark peers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pywt
import timm
import torch
from safetensors.torch import load_file
from timm.models.resnet import BasicBlock, ResNet
from torch import Tensor, nn
from torch.nn import functional as F

THREATVISION = ["raw", "wavelet", "vit"]
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)


def haar(plot: Tensor) -> Tensor:
    """Return cA, cH, cV and cD of the centred plot."""
    x = plot * 2 - 1
    a, b, c, d = x[..., ::2, ::2], x[..., ::2, 1::2], x[..., 1::2, ::2], x[..., 1::2, 1::2]
    return torch.cat([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d], 1) / 2


def pywt_bands(plot: Tensor, wavelet: str, levels: int) -> Tensor:
    """Return the bands of any wavelet, from PyWavelets."""
    approximation = plot.numpy() * 2 - 1
    bands = []
    for level in range(levels):
        approximation, details = pywt.dwt2(approximation, wavelet, mode="periodization")
        for band in [approximation, *details][min(level, 1) :]:
            bands.append(band.repeat(2**level, 2).repeat(2**level, 3))
    return torch.from_numpy(np.concatenate(bands, 1))


def imagenet(plot: Tensor) -> Tensor:
    return (plot - IMAGENET_MEAN) / IMAGENET_STD


PREPARE: dict[str, Callable[[Tensor], Tensor]] = {
    "raw": lambda plot: plot * 2 - 1,
    "wavelet": haar,
    "vit": haar,
    "convnext": imagenet,
    "swin": imagenet,
    "convnext-swin": imagenet,
}


class Hybrid(nn.Module):
    """The gated ConvNeXt-Swin network. It returns its logits, then each auxiliary head's."""

    def __init__(self, classes: int, narrow: bool) -> None:
        super().__init__()
        self.convnext, self.swin = build("convnext", classes, narrow), build("swin", classes, narrow)
        width, hidden, fused = (128, 16, 32) if narrow else (1536, 256, 512)
        self.gate = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 2))
        self.fusion, self.fc = nn.Linear(width, fused), nn.Linear(fused, classes)

    def forward(self, x: Tensor) -> list[Tensor]:
        backbones = [self.convnext, self.swin]
        features = [b.forward_head(b.forward_features(x), pre_logits=True) for b in backbones]
        gate = self.gate(torch.cat(features, 1)).softmax(1)
        weighted = torch.cat([gate[:, :1] * features[0], gate[:, 1:] * features[1]], 1)
        return [self.fc(self.fusion(weighted).relu()), *(b.head.fc(f) for b, f in zip(backbones, features, strict=True))]


class Triview(nn.Module):
    """Triview on all three views, without dropout. It returns its logits, then each auxiliary head's."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        widths = [4, 16, 16, 32, 32, 32]
        self.plot = nn.ModuleDict(
            {str(i): nn.ModuleDict({"conv": nn.Conv2d(widths[i], w, 3, 2, 1, bias=False), "bn": nn.BatchNorm2d(w)}) for i, w in enumerate(widths[1:])}
        )
        self.plot.update({"fc": nn.Linear(128, 32), "aux": nn.Linear(32, classes)})
        self.head = nn.ModuleDict({"fc": nn.Linear(11264, 64), "aux": nn.Linear(64, classes)})
        self.pairs = nn.ModuleDict({"fc": nn.Linear(4096, 128, bias=False), "bn": nn.BatchNorm1d(128), "aux": nn.Linear(128, classes)})
        self.fc = nn.Linear(32 + 64 + 128, classes)

    def forward(self, plot: Tensor, head: Tensor, pairs: Tensor) -> list[Tensor]:
        x = haar(plot)
        for i in range(5):
            x = self.plot.get_submodule(f"{i}.bn")(self.plot.get_submodule(f"{i}.conv")(x)).relu()
        pairs = pairs - pairs.mean(1, keepdim=True)
        pairs = pairs * (pairs.square().mean(1, keepdim=True) + 1e-4).rsqrt()
        pairs = self.pairs["bn"](self.pairs["fc"](pairs)).relu()
        views = [0.25 * self.plot["fc"](x.mean(3).flatten(1)).relu(), self.head["fc"](head).relu(), 0.5 * pairs]
        branches = [self.plot, self.head, self.pairs]
        return [self.fc(torch.cat(views, 1)), *(b["aux"](v) for b, v in zip(branches, views, strict=True))]


def build(arch: str, classes: int, narrow: bool = False) -> Any:
    """Return an architecture by Malkin's name for it."""
    if arch == "triview":
        return Triview(classes)
    if arch == "convnext-swin":
        return Hybrid(classes, narrow)
    if arch in ("raw", "wavelet") and narrow:
        return ResNet(BasicBlock, (1, 1, 1, 1), classes, 1 if arch == "raw" else 4, channels=(8, 16, 24, 32))  # type: ignore[arg-type]
    models: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
        "raw": ("resnet18", {"in_chans": 1}, {}),
        "wavelet": ("resnet18", {"in_chans": 4}, {}),
        "vit": ("vit_tiny_patch16_224", {"in_chans": 4, "img_size": 112}, {"embed_dim": 24, "depth": 4}),
        "convnext": ("convnext_tiny", {}, {"dims": (8, 16, 32, 64), "depths": (1, 1, 1, 1)}),
        "swin": (
            "swin_tiny_patch4_window7_224",
            {"drop_path_rate": 0.0},
            {"embed_dim": 8, "depths": (1, 2, 2, 1), "num_heads": (1, 2, 4, 8)},
        ),
    }
    name, arguments, small = models[arch]
    return timm.create_model(name, num_classes=classes, **arguments, **(small if narrow else {}))


def as_list(outputs: Tensor | list[Tensor]) -> list[Tensor]:
    return outputs if isinstance(outputs, list) else [outputs]


def loss(outputs: list[Tensor], labels: Tensor, weights: Tensor, teacher: Tensor | None = None) -> Tensor:
    """Class-weighted cross-entropy, 0.3 of each auxiliary head's, and 0.5 of the KL divergence at temperature 2."""
    total = F.cross_entropy(outputs[0], labels, weights)
    for aux in outputs[1:]:
        total = total + 0.3 * F.cross_entropy(aux, labels, weights)
    if teacher is not None:
        total = total + 0.5 * 4 * F.kl_div((outputs[0] / 2).log_softmax(1), teacher, reduction="batchmean")
    return total


def load(export: Path, arch: str) -> Any:
    """Return one network of a model that Malkin exported."""
    model = build(arch, len(json.loads((export / "labels.json").read_text())))
    model.load_state_dict(load_file(export / f"{arch}.safetensors"))
    return model.eval()


class Exported(nn.Module):
    """The soft vote of an export's networks on a plot."""

    def __init__(self, export: Path, archs: list[str]) -> None:
        super().__init__()
        self.members = nn.ModuleDict({arch: load(export, arch) for arch in archs})
        self.weights = {n["arch"]: n["vote_weight"] for n in json.loads((export / "preprocessing.json").read_text())["networks"]}
        self.eval()

    def forward(self, plot: Tensor) -> Tensor:
        votes = [self.weights[arch] * as_list(model(PREPARE[arch](plot)))[0].softmax(1) for arch, model in self.members.items()]
        return torch.stack(votes).sum(0)
