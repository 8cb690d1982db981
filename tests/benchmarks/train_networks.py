"""Trains the networks that limner is compared with. Needs torch, which limner itself does not.

    python -m tests.benchmarks.train_networks

Writes each network as ONNX, with limner's input (`images`, uint8) and output (`scores`).
"""

import sys

import torch
from torch import nn

from limner_exporter.datasets import read_dataset
from tests.benchmarks.measuring import WORK


class Scale(nn.Module):
    def forward(self, images):
        return images.unsqueeze(1).float() / 255


def network(side, first, second, dense, dropout):
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, side, padding=side // 2), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(
        *(Scale(), *block(1, first), *block(first, second), nn.Flatten()),
        *(nn.Linear(second * 49, dense), nn.ReLU(), nn.Dropout(dropout), nn.Linear(dense, 10)),
    )


def train(model, count, epochs, decay):
    data = read_dataset("fashion-mnist", "train", count)
    images, classes = torch.tensor(data.images), torch.tensor(data.classes)
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(model.parameters(), 0.001, fused=True)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, decay)
    for epoch in range(epochs):
        for rows in torch.randperm(count).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), classes[rows]).backward()
            optimiser.step()
        schedule.step()
        print(f"epoch {epoch + 1} of {epochs}", file=sys.stderr)
    return model.eval()


def save(model, path):
    torch.onnx.export(
        model,
        (torch.zeros(1, 28, 28, dtype=torch.uint8),),
        path,
        input_names=["images"],
        output_names=["scores"],
        dynamic_axes={"images": {0: "N"}, "scores": {0: "N"}},
        opset_version=18,
        dynamo=False,
    )


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    small = train(network(3, 16, 32, 64, dropout=0), 20_000, epochs=6, decay=1)
    save(small, folder / "small-cnn.onnx")
    save(small[:-1], folder / "small-cnn-features.onnx")
    large = train(network(5, 32, 64, 1024, dropout=0.4), 60_000, epochs=6, decay=0.75)
    save(large, folder / "two-conv.onnx")


if __name__ == "__main__":
    main(WORK)
