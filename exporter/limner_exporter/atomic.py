from limner.outputs import write_output as write_atomically

__all__ = ["write_atomically"]
