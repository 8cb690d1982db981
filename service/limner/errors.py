"""Errors that a user can cure. Each message is one line: the cause, then the cure."""


class LimnerError(Exception):
    """The base of every error that limner raises on purpose."""


class InvalidInputError(LimnerError, ValueError):
    """An argument, array or request is malformed."""


class UnreadableImageError(LimnerError):
    """One image cannot be used. It becomes that image's UNREADABLE prediction."""


class ModelFileError(LimnerError):
    """A model file is missing, damaged, foreign or too new."""


class ProviderError(LimnerError):
    """An execution provider is missing, or disagrees with the CPU."""
