"""Malkin's three views and triview's inputs, with NumPy and Pillow."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

NATARAJ = [(10, 32), (30, 64), (60, 128), (100, 256), (200, 384), (500, 512), (1000, 768)]


def mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's hash."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def render(data: bytes, width: int | str = 256) -> tuple[Bytes, Bytes, Bytes]:
    """Return the plot, head and pairs of a file."""
    if data[-4097:] == data[-1:] * 4097:
        data = data[: len(data.rstrip(data[-1:])) + 4096]
    a = np.frombuffer(data, np.uint8)
    if isinstance(width, str):
        width = next((w for kib, w in NATARAJ if len(a) < kib * 1024), 1024)
    rows = a[: len(a) // width * width] if len(a) >= width else np.pad(a, (0, width - len(a)))
    plot = Image.fromarray(rows.reshape(-1, width)).resize((224, 224), Image.Resampling.BILINEAR)
    head = np.pad(a[:1024], (0, max(0, 1024 - len(a)))).reshape(32, 32)
    top = (a >> 2).astype(np.uint16)
    counts = np.log1p(np.bincount((top[:-1] << 6) | top[1:], minlength=4096))
    return np.asarray(plot), head, np.round(255 * counts / counts.max()).astype(np.uint8).reshape(64, 64)


def head_features(view: Bytes) -> Floats:
    """Return the bits, hashed words and hashed runs of four bytes that triview reads."""
    head = view.reshape(-1)
    at = int.from_bytes(head[0x3C:0x40].tobytes(), "little")
    aligned = head[at:] if head[:2].tobytes() == b"MZ" and at < 1000 else head
    features = np.zeros(3072 + 4096 + 4096, np.float32)
    bits = np.unpackbits(aligned[:384], bitorder="little")
    features[: len(bits)] = bits * 0.125
    words = aligned[: min(len(aligned), 512) // 2 * 2].view("<u2").astype(np.uint64)
    offsets = np.arange(len(words), dtype=np.uint64) * np.uint64(2)
    features[3072 + mix(offsets << np.uint64(16) | words) % 4096] = 0.5
    runs = np.ndarray((1021,), "<u4", head.tobytes(), strides=(1,)).astype(np.uint64)
    features[3072 + 4096 + mix(runs) % 4096] = 0.25
    return features
