"""The formulas of docs/method.md, literally, in NumPy."""

import numpy as np
from scipy.ndimage import correlate

SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


def classic_features(image, cell=4):
    gx, gy = (correlate(image.astype(int), k, mode="nearest") / 255 for k in (SOBEL, SOBEL.T))
    magnitude, angle = np.hypot(gx, gy) + 1e-6, np.arctan2(gy, gx) % np.pi
    maps = []
    for b in range(6):
        gap = np.abs(angle - b * np.pi / 6)
        maps.append(magnitude * np.maximum(0, 1 - np.minimum(gap, np.pi - gap) / (np.pi / 6)))
    maps = np.array([*maps, np.abs(gx) * np.abs(gy)])
    pooled = maps.reshape(7, len(image) // cell, cell, -1, cell).mean(axis=(2, 4)).ravel()
    return pooled / (np.linalg.norm(pooled) + 1e-6)


def balanced_features(image, cell=4):
    padded = np.pad(image / 255, 1, "edge")
    centre, left, right = padded[1:-1, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    above, below = padded[:-2, 1:-1], padded[2:, 1:-1]
    gx, gy = right - left, below - above
    # The gradient, as a sum of parts along the two compass directions either side of it.
    magnitude, angle, step = np.hypot(gx, gy), np.arctan2(gy, gx), np.pi / 4
    gaps = [np.abs((angle - i * step + np.pi) % (2 * np.pi) - np.pi) for i in range(8)]
    edges = [magnitude * np.sin(np.maximum(0, step - gap)) / np.sin(step) for gap in gaps]
    bends = centre - (left + right) / 2, centre - (above + below) / 2
    lines = [np.maximum(0, sign * bend) for bend in bends for sign in (1, -1)]

    def window(size):
        centres = (np.arange(size // cell)[:, None] + 0.5) * cell
        return np.maximum(0, 1 - np.abs(np.arange(size) + 0.5 - centres) / cell) / cell

    pooled = (
        window(image.shape[0]) @ np.array([*edges, *lines, centre / 2]) @ window(image.shape[1]).T
    )
    totals = pooled.sum(axis=0)
    return np.sqrt(pooled / (totals + 0.7 * totals.mean() + 1e-6)).ravel()


def yat(z, centres, bias, epsilon):
    """[N, axis] and [P, axis] to [N, P]."""
    return (z @ centres.T + bias) ** 2 / (((z[:, None] - centres) ** 2).sum(axis=2) + epsilon)


def scores(features, weights, card):
    """[N, class], from a model file's named weights, with no rounding of φ or z."""

    def matrix(name):
        return weights[name].astype(float) * weights.get(f"{name}.scales", 1)

    centred = features - weights["embedding.mean"]
    if "embedding.scale" in weights:
        z, bias = centred * weights["embedding.scale"], 0.5
    else:
        z, bias = centred @ matrix("embedding.axes"), 1
        z /= np.linalg.norm(z, axis=1, keepdims=True)
    kernel = yat(z, matrix("prototypes").T, bias, card.recipe["epsilon"])
    if card.recipe["vote"] == "weighted":
        return kernel @ weights["vote.weights"]  # less the offsets, which have no slope
    return np.maximum.reduceat(kernel, np.cumsum([0, *card.prototypes[:-1]]), axis=1)
