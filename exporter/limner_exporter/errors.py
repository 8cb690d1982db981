from limner.errors import LimnerError


class DataError(LimnerError, ValueError):
    """The labelled images cannot be found, read or used."""
