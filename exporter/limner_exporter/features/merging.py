"""Token merging: Bolya et al., "Token Merging: Your ViT but Faster" (2023).

Alike tokens are averaged, so later blocks have fewer to work on. Unlike the paper, this spares the
tokens that the class token attends to, which keeps the features nearer the published ones.
"""

from typing import NamedTuple

import numpy as np
from spox import Var

from limner_exporter.graph.tensors import floats, integers, op, reshape, sizes_of, unit_rows

_END = 2**31


class Tokens(NamedTuple):
    """The class token comes first. Each of the others stands for some of the picture's patches."""

    values: Var  # [N, token, width]
    cover: Var  # [N, token, term]: the layout terms, summed over its patches; the first counts them
    patches: Var  # [N, token, patch]: 1 for its own

    @property
    def sizes(self) -> Var:
        """[N, token, 1]"""
        return op.slice(self.cover, integers([0]), integers([1]), integers([-1]))


def merged(tokens: Tokens, looks: Var, attention: Var, count: int) -> Tokens:
    """Leaves `count` tokens, at least half of them. The even ones all stay. An odd one may join the
    even one that it looks most like, and those that lose least by it do.

    `looks` is [N, token, any], and `attention` [N, token, 1] is what the class token pays to each.
    """
    staying = count - (sizes_of(tokens.values)[0] + 1) // 2
    directions = unit_rows(looks)
    others = op.transpose(_every_other(directions, 2), perm=[0, 2, 1])
    likeness = op.matmul(_every_other(directions, 1), others)
    partners = op.add(op.arg_max(likeness, axis=2, keepdims=0), integers(1))
    unlikeness = op.sub(floats(1), op.reduce_max(likeness, integers([2])))
    losses = op.flatten(op.mul(unlikeness, _every_other(attention, 1)))
    _, stayers = op.top_k(losses, integers([staying]))
    own_places = op.expand(integers(np.arange(count - staying, count)), op.shape(stayers))
    places = reshape(op.scatter_elements(partners, stayers, own_places, axis=1), 0, 1, -1)
    # A product adds in a fixed order on every device, which a scatter does not.
    moves = op.cast(op.equal(places, integers(np.arange(count)[:, None])), to=np.float32)

    def summed(rows: Var) -> Var:
        evens = op.pad(_every_other(rows, 0), integers([0, 0, 0, 0, staying, 0]))
        total = op.add(evens, op.matmul(moves, _every_other(rows, 1)))
        return reshape(total, 0, count, sizes_of(rows)[-1])

    totals = Tokens(*map(summed, (op.mul(tokens.values, tokens.sizes), *tokens[1:])))
    return totals._replace(values=op.div(totals.values, totals.sizes))


def _every_other(rows: Var, start: int) -> Var:
    return op.slice(rows, integers([start]), integers([_END]), integers([1]), integers([2]))
