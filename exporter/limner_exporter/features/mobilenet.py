"""MobileNetV3-small: Howard et al., "Searching for MobileNetV3" (2019), table 2."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from spox import Var

from limner_exporter.features.network import (
    MOST_LAYOUT_TERMS,
    Look,
    Network,
    layout_of,
    standardised,
)
from limner_exporter.features.network_presets import Sight, network_presets
from limner_exporter.features.weights import Published, Weights
from limner_exporter.graph.tensors import floats, integers, op

PUBLISHED = Published(
    "timm/mobilenetv3_small_100.lamb_in1k",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    "MobileNetV3-small, trained on ImageNet by the timm project (Apache 2.0, 10 MB)",
)
_NORM_EPSILON = 1e-5


class Block(NamedTuple):
    """A row of the paper's table. The widths and kernel sizes are those of the weights."""

    name: str
    stride: int
    activation: Callable[[Var], Var]


_BLOCKS = (
    Block("blocks.0.0", 2, op.relu),
    Block("blocks.1.0", 2, op.relu),
    Block("blocks.1.1", 1, op.relu),
    Block("blocks.2.0", 2, op.hard_swish),
    Block("blocks.2.1", 1, op.hard_swish),
    Block("blocks.2.2", 1, op.hard_swish),
    Block("blocks.3.0", 1, op.hard_swish),
    Block("blocks.3.1", 1, op.hard_swish),
    Block("blocks.4.0", 2, op.hard_swish),
    Block("blocks.4.1", 1, op.hard_swish),
    Block("blocks.4.2", 1, op.hard_swish),
)


class Layers(NamedTuple):
    squeezed: dict[str, Var]  # by block: the channel means that its gate reads
    trunk: Var  # [N, 96, H / 32, W / 32], after the last block
    last: Var  # [N, 576, H / 32, W / 32], which the classifier would average


def layers(planes: Var, weights: Weights) -> Layers:
    conv = partial(_conv, weights)
    trunk, squeezed = op.hard_swish(conv(planes, "conv_stem", "bn1", stride=2)), {}
    for name, stride, activation in _BLOCKS:
        if f"{name}.conv_pwl.weight" in weights:
            wide = activation(conv(trunk, f"{name}.conv_pw", f"{name}.bn1"))
            norm, projection = f"{name}.bn2", (f"{name}.conv_pwl", f"{name}.bn3")
        else:  # the first block does not expand
            wide, norm, projection = trunk, f"{name}.bn1", (f"{name}.conv_pw", f"{name}.bn2")
        wide = activation(conv(wide, f"{name}.conv_dw", norm, stride))
        if f"{name}.se.conv_reduce.weight" in weights:  # squeeze and excite
            squeezed[name] = op.global_average_pool(wide)
            gate = op.relu(conv(squeezed[name], f"{name}.se.conv_reduce"))
            wide = op.mul(wide, op.hard_sigmoid(conv(gate, f"{name}.se.conv_expand"), alpha=1 / 6))
        narrow = conv(wide, *projection)
        trunk = narrow if name.endswith(".0") else op.add(narrow, trunk)
    return Layers(squeezed, trunk, op.hard_swish(conv(trunk, "blocks.5.0.conv", "blocks.5.0.bn1")))


def _conv(weights: Weights, maps: Var, name: str, norm: str = "", stride: int = 1) -> Var:
    """With the batch normalisation that follows it folded in."""
    kernel = weights[f"{name}.weight"]
    if norm:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        kernel = kernel * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    else:
        bias = weights[f"{name}.bias"]
    return op.conv(
        maps,
        floats(kernel, f"mobilenet.{name}"),
        floats(bias, f"mobilenet.{name}.bias"),
        strides=[stride] * 2,
        pads=[kernel.shape[-1] // 2] * 4,
        group=len(kernel) if kernel.shape[1] == 1 else 1,
    )


@dataclass(frozen=True)
class MobileNet(Network):
    name = "mobilenet"

    @cached_property
    def weights(self) -> Weights:
        return PUBLISHED.load()

    def look(self, planes: Var) -> Look:
        """The last map says what is there. Earlier ones keep the texture that ImageNet's classes
        did not need, and the trunk's layout says where things are."""
        squeezed, trunk, last = layers(standardised(planes), self.weights)
        parts = [  # chosen, with their weights, on held-out training images
            (op.global_average_pool(last), 1.0),
            (squeezed["blocks.4.0"], 1.2),
            (squeezed["blocks.2.2"], 0.9),
            (layout_of(trunk, MOST_LAYOUT_TERMS), 0.7),
        ]
        return Look(parts, op.reduce_l2(last, integers([1])))


PRESETS = network_presets(
    MobileNet,
    Sight(side=224, stride=32, cells=7, shrunk_side=208, copies=3),
    most_prototypes=2400,  # with more, fitting takes longer than the network does
)
