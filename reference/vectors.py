"""Write the reference vectors that the Go tests compare with. Run it with `make vectors`.

Inputs and weights come from a hash that the Go tests work out too, so only the answers are stored.
"""

import io
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import timm.layers
import tlsh
import torch
from numpy.typing import NDArray
from PIL import Image
from pytorch_grad_cam import GradCAM
from scipy import stats
from sklearn import metrics
from torch import Tensor

import networks
import views

ROOT = Path(__file__).parent.parent / "internal"
CLASSES = 5


def hashes(name: str, n: int) -> NDArray[np.uint64]:
    return views.mix(np.arange(n, dtype=np.uint64) + np.uint64(zlib.crc32(name.encode()) << 32))


def noise(name: str, *shape: int) -> Tensor:
    """Values from -1 to 1."""
    return torch.from_numpy((hashes(name, int(np.prod(shape))) >> np.uint64(40)) / 2**23 - 1).float().view(shape)


def made_up_file(name: str, size: int) -> bytes:
    """Blocks of 700 bytes: noise of several ranges, and zeros."""
    mask = np.array([255, 15, 0, 0xF0, 127], np.uint8)[np.arange(size) // 700 % 5]
    return bytes((hashes(name, size).astype(np.uint8) & mask).tobytes())


def save(path: str, data: Any) -> None:
    target = ROOT / path
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data if isinstance(data, bytes) else (json.dumps(data, separators=(",", ":")) + "\n").encode())


def png(image: Image.Image) -> bytes:
    out = io.BytesIO()
    image.save(out, "PNG", optimize=True)
    return out.getvalue()


def view_vectors() -> None:
    cases: list[tuple[int, int, int | str]] = [
        (100, 0, 256), (5000, 0, "nataraj"), (57344, 0, 256), (150001, 0, "nataraj"), (30000, 50000, 100), (3000003, 0, 256),
    ]  # fmt: skip
    for size, padding, width in cases:
        plot, head, pairs = views.render(made_up_file("file", size) + b"\xcc" * padding, width)
        strip = np.concatenate([plot.ravel(), head.ravel(), pairs.ravel()]).reshape(-1, 32)
        save(f"view/testdata/render/{size}_{padding}_{width}.png", png(Image.fromarray(strip)))
    rgba = Image.fromarray(hashes("colour", 30 * 20 * 4).astype(np.uint8).reshape(20, 30, 4))
    grey = rgba.convert("L")
    images = {
        "rgb": rgba.convert("RGB"), "rgba": rgba, "grey-alpha": rgba.convert("LA"), "palette": rgba.convert("RGB").quantize(64),
        "16-bit": Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), "1-bit": grey.convert("1"),
    }  # fmt: skip
    for name, image in images.items():
        save(f"view/testdata/decode/{name}.png", png(image))
        save(f"view/testdata/decode/{name}.want.png", png(grey if name == "16-bit" else image.convert("L")))


def metric_vectors() -> None:
    cases = []
    for n, classes, skill in [(200, 4, 0.7), (60, 9, 0.5), (12, 6, 0.1)]:
        rng = np.random.default_rng(n)
        truth = rng.integers(0, classes - 1, n)  # the last class is only ever predicted
        guess = np.where(rng.random(n) < skill, truth, rng.integers(0, classes, n))
        scores = {"accuracy": metrics.accuracy_score(truth, guess), "kappa": metrics.cohen_kappa_score(truth, guess)}
        for average in ("macro", "weighted"):
            values = metrics.precision_recall_fscore_support(truth, guess, average=average, zero_division=0)
            scores |= {f"{average}_{name}": v for name, v in zip(("precision", "recall", "f1"), values, strict=False)}
        interval = stats.binomtest(int((truth == guess).sum()), n).proportion_ci()
        cases.append({
            "classes": classes, "truth": truth.tolist(), "predicted": guess.tolist(), "scores": scores, "interval": list(interval),
            "confusion": metrics.confusion_matrix(truth, guess, labels=range(classes)).tolist(),
            "f1": metrics.f1_score(truth, guess, labels=range(classes), average=None, zero_division=0).tolist(),
        })  # fmt: skip
    save("metrics/testdata/sklearn.json", cases)


def tlsh_vectors() -> None:
    """Each input is noise under a mask, with a run of one byte in its middle."""
    sizes = [0, 4, 49, 50, 51, 57, 58, 300, 656, 657, 3171, 3172, 4100, 9000, 9100, 70001, 1058252, 1058253]
    shapes = [(size, 255, 0) for size in sizes] + [(5000, mask, 0) for mask in (0, 1, 3, 7, 0x11, 0xF0)]
    shapes += [(2000, 255, run) for run in (4095, 4100, 8200, 100001)] + [(20, 255, run) for run in (29, 30, 9000)]
    cases: list[dict[str, Any]] = []
    for size, mask, run in shapes:
        data = bytes((hashes("tlsh", size).astype(np.uint8) & mask).tobytes())
        digest = tlsh.hash(data[: size // 2] + bytes([run % 256]) * run + data[size // 2 :])
        distances = [-1 if "TNULL" in (digest, other["digest"]) else tlsh.diff(digest, other["digest"]) for other in cases]
        cases.append({"size": size, "mask": mask, "run": run, "digest": digest, "distances": distances})
    save("tlsh/testdata/py-tlsh.json", cases)


def fill(model: torch.nn.Module) -> None:
    for name, t in model.state_dict().items():
        if t.is_floating_point():
            u = noise(name, *t.shape)
            if t.dim() > 1:
                t.copy_(u * (3 / t[0].numel()) ** 0.5)
            else:
                t.copy_(1 + 0.2 * u if name.endswith(("weight", "running_var")) else 0.2 * u)


def rounded(t: Tensor) -> list[float]:
    return [float(f"{v:.7g}") for v in t.detach().flatten().tolist()]


def grad_cam(arch: str, model: Any, x: Tensor) -> list[float]:
    """pytorch-grad-cam's map of the last stage for class 1, before it is resized."""

    def grid(t: Tensor) -> Tensor:
        return (t[:, 1:].unflatten(1, (7, 7)) if arch == "vit" else t).permute(0, 3, 1, 2)

    layer = {"vit": "blocks", "convnext": "stages", "swin": "layers"}.get(arch, "layer4")
    target = model.get_submodule(layer)[-1]
    cam = GradCAM(model, [target.norm1 if arch == "vit" else target], grid if arch in ("vit", "swin") else None)
    side = 4 if arch == "wavelet" else 7
    cam.get_target_width_height = lambda _: (side, side)
    return rounded(torch.from_numpy(cam(x, [lambda logits: logits[1]])))


def network_case(arch: str, narrow: bool) -> dict[str, Any]:
    model = networks.build(arch, CLASSES, narrow)
    fill(model)
    rendered = [[hashes(f"{view}{i}", n).astype(np.uint8) for view, n in (("plot", 224 * 224), ("head", 1024), ("pairs", 4096))] for i in range(2)]
    # Noise under a gradient of light, so that a heat map has something to find.
    plot = torch.tensor(np.stack([r[0] for r in rendered])).view(2, 1, 224, 224).long() * torch.arange(224).view(224, 1) // 223
    plot = (plot / 255).requires_grad_()

    def forward() -> list[Tensor]:
        if arch != "triview":
            return networks.as_list(model(networks.PREPARE[arch](plot)))
        head = torch.tensor(np.stack([views.head_features(r[1]) for r in rendered]))
        return networks.as_list(model(plot, head, torch.tensor(np.stack([r[2] for r in rendered])) / 255))

    labels = torch.tensor([1, 3])
    model.eval()
    logits = forward()[0]
    (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, labels), plot)
    case: dict[str, Any] = {"arch": arch, "narrow": narrow, "logits": rounded(logits), "pixel_gradient": rounded(gradient[0].flatten()[::197])}
    if arch not in ("triview", "convnext-swin"):
        case["cam"] = grad_cam(arch, model, networks.PREPARE[arch](plot[:1].detach()))
    # In double precision, so that the tolerance is spent on Malkin's rounding alone.
    model.train().double().zero_grad()
    torch.set_default_dtype(torch.float64)
    plot = plot.detach().double()
    if arch == "triview":
        model.head["fc"].register_forward_pre_hook(lambda _, args: args[0].double())
    loss = networks.loss(forward(), labels, torch.arange(1.0, CLASSES + 1), noise("teacher", 2, CLASSES).double().softmax(1))
    torch.set_default_dtype(torch.float32)
    loss.backward()
    case["loss"] = loss.item()
    case["gradients"] = {
        name: rounded(torch.stack([p.grad.norm(), (p.grad * noise("probe " + name, *p.shape)).sum()])) for name, p in model.named_parameters()
    }
    return case


def network_vectors() -> None:
    cases = [(arch, narrow) for arch in networks.PREPARE for narrow in (True, False)]
    save("network/testdata/timm.json", [network_case(*case) for case in [("triview", False), *cases]])
    plot = (noise("bands", 1, 1, 224, 224) + 1) / 2
    bands = {f"{w} {n}": rounded(networks.pywt_bands(plot, w, n).flatten()[::211]) for w, n in (("haar", 1), ("db2", 1), ("db3", 1), ("db2", 3))}
    save("network/testdata/pywavelets.json", bands)
    save("network/testdata/positions.json", rounded(timm.layers.resample_abs_pos_embed(noise("positions", 1, 197, 3), [7, 7])))


if __name__ == "__main__":
    view_vectors()
    metric_vectors()
    tlsh_vectors()
    network_vectors()
