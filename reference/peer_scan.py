"""What a user would run in place of `malkin scan`: peer_scan.py triview|threatvision MODEL FOLDER

It hashes, renders and classifies each file, with a process on each core. MODEL is an ONNX file for triview, and an export for ThreatVision.
"""

import hashlib
import multiprocessing
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

import views

Classify = Callable[[views.Bytes, views.Bytes, views.Bytes], int]


@cache
def triview() -> Classify:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[2], options)

    def classify(plot: views.Bytes, head: views.Bytes, pairs: views.Bytes) -> int:
        inputs = [plot[None, None] / np.float32(255), views.head_features(head)[None], pairs.reshape(1, -1) / np.float32(255)]
        return int(session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs, strict=True)})[0].argmax())

    return classify


@cache
def threatvision() -> Classify:
    import torch

    import networks

    torch.set_num_threads(1)
    vote = networks.Exported(Path(sys.argv[2]), networks.THREATVISION)

    def classify(plot: views.Bytes, _head: views.Bytes, _pairs: views.Bytes) -> int:
        with torch.inference_mode():
            return int(vote(torch.tensor(plot)[None, None] / 255).argmax())

    return classify


def scan(path: Path) -> str:
    data = path.read_bytes()
    classify = triview() if sys.argv[1] == "triview" else threatvision()
    return f"{path},{hashlib.sha256(data).hexdigest()},{classify(*views.render(data))}"


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[3]).iterdir())
    if len(paths) == 1:
        print(scan(paths[0]))
    else:
        with multiprocessing.Pool(os.cpu_count()) as pool:
            print("\n".join(pool.imap(scan, paths, chunksize=4)))
