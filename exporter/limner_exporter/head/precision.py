"""How the two sides of a matrix product are stored. It changes the rounding, not the formula."""

from dataclasses import dataclass

from spox import Var

from limner.arrays import Floats
from limner_exporter.graph.tensors import floats, rounded, seven_bit


@dataclass(frozen=True)
class Precision:
    """Floats."""

    def rows(self, rows: Var) -> Var:
        return rows

    def matrix(self, matrix: Floats, name: str) -> Var:
        return floats(matrix, name)


@dataclass(frozen=True)
class Integers(Precision):
    """Rows in 8 bits over ±reach, and a matrix in 7."""

    reach: float

    def rows(self, rows: Var) -> Var:
        return rounded(rows, self.reach)

    def matrix(self, matrix: Floats, name: str) -> Var:
        return seven_bit(matrix, name)


FLOATS = Precision()
