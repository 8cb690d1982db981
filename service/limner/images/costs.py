"""What decoding a file will take, told from its header."""

from typing import NamedTuple


class Cost(NamedTuple):
    memory: int  # bytes at the peak, beyond the file itself
    seconds: float  # of one core; rough
