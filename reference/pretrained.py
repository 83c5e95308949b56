"""Check that Malkin starts from the weights that timm does, and that timm gets Malkin's probabilities from an export.

pretrained.py MALKIN
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import timm
from safetensors.torch import load_file

import use_export

SOURCES: dict[str, tuple[str, dict[str, Any]]] = {
    "vit": ("vit_tiny_patch16_224.augreg_in21k_ft_in1k", {"img_size": 112}),
    "convnext": ("convnext_tiny.fb_in1k", {}),
    "swin": ("swin_tiny_patch4_window7_224.ms_in1k", {}),
}


def main(work: Path) -> int:
    def malkin(*arguments: str | Path) -> bytes:
        return subprocess.run([sys.argv[1], *arguments, "-q"], stdout=subprocess.PIPE, check=False).stdout

    for i, program in enumerate(sorted(p for p in Path("/usr/bin").iterdir() if 20_000 < p.stat().st_size < 40_000 and not p.is_symlink())[:6]):
        malkin("render", program, "-o", work / "data" / "ab"[i % 2])
    plot = min((work / "data" / "a").iterdir(), key=lambda p: len(p.name))
    worst = 0.0
    for arch, (source, arguments) in SOURCES.items():
        recipe = ["threatvision", "--weights", "0.5,0.4,0.1"] if arch == "vit" else [arch]
        malkin("train", "--recipe", *recipe, "--epochs", "1", "--lr", "0", work / "data", "-o", work / "model")
        malkin("model", "export", work / "model", "-o", work / arch)
        ours, theirs = load_file(work / arch / f"{arch}.safetensors"), timm.create_model(source, pretrained=True, **arguments).state_dict()
        kept = [name for name in theirs if name not in ("head.weight", "head.bias", "head.fc.weight", "head.fc.bias")]
        start = max(float((ours[n][tuple(slice(d) for d in theirs[n].shape)] - theirs[n]).abs().max()) for n in kept)
        scanned = json.loads(malkin("scan", "--model", work / "model", "--input", "views", "--format", "jsonl", plot))["family"]["probabilities"]
        gap = max(abs(p - scanned[label]) for label, p in use_export.probabilities(work / arch, plot).items())
        print(f"{recipe[0]}: starting weights within {start:.1e} of timm's, probabilities within {gap:.1e}")
        worst = max(worst, start, gap)
    return int(worst > 1e-4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
