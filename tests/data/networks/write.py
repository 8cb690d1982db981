"""Writes reference.npz: what the makers' own implementations give for the pictures below.

Run it in an environment of its own, with torch, timm and transformers.
"""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def pictures():
    """A square and an oblong, uint8 [1, H, W, 3], whose channels are three garments."""
    with np.load(HERE.parent / "fashion-sample.npz") as sample:
        small = sample["test_images"][:3].transpose(1, 2, 0)
    square = small.repeat(8, axis=0).repeat(8, axis=1)[None]
    return {"square": square, "oblong": square[:, 28:168, 14:210]}


def main():
    import timm
    import torch
    import transformers

    mobilenet = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True).eval()
    dinov2 = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    outputs = {}
    for name, pixels in pictures().items():
        scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        planes = torch.tensor(scaled.transpose(0, 3, 1, 2), dtype=torch.float32)
        with torch.no_grad():
            last = mobilenet.forward_features(planes)[0].numpy()
            tokens = dinov2(planes).last_hidden_state[0].numpy()
        outputs[f"mobilenet_{name}_mean"] = last.mean(axis=(1, 2))
        outputs[f"mobilenet_{name}_maps"] = last[::48]
        outputs[f"dinov2_{name}_tokens"] = tokens[::64]
    np.savez_compressed(HERE / "reference.npz", **outputs)


if __name__ == "__main__":
    main()
