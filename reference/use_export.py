"""Get Malkin's probabilities for a plot from an exported model: use_export.py EXPORT_DIR PLOT.png"""

import json
import sys
from pathlib import Path

import numpy as np
import pywt
import timm
import torch
from PIL import Image
from safetensors.torch import load_file


def probabilities(export: Path, plot_file: Path) -> dict[str, float]:
    settings = json.loads((export / "preprocessing.json").read_text())
    plot = np.asarray(Image.open(plot_file), np.float32) / 255
    vote = torch.zeros(1)
    for network in settings["networks"]:
        model = timm.create_model(network["timm"], **network["timm_arguments"]).eval()
        model.load_state_dict(load_file(export / network["file"]))
        x = (plot - np.reshape(network["mean"], (-1, 1, 1))) / np.reshape(network["std"], (-1, 1, 1))
        if "wavelet" in network:  # of one level
            approximation, details = pywt.dwt2(x[0], network["wavelet"], mode="periodization")
            x = np.stack([approximation, *details])
        vote = vote + network["vote_weight"] * model(torch.tensor(x[None]).float()).softmax(1)[0]
    calibrated = (vote.log() / settings["temperature"]).softmax(0)
    return dict(zip(json.loads((export / "labels.json").read_text()), calibrated.tolist(), strict=True))


if __name__ == "__main__":
    print(probabilities(Path(sys.argv[1]), Path(sys.argv[2])))
