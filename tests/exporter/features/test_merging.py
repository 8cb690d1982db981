import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from limner_exporter.features.merging import Tokens, merged
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import floats


def merge(values, attention, count):
    """The tokens, and which of the old ones each holds."""

    def step(tokens):
        start = Tokens(
            tokens, floats(np.ones((1, len(values), 1))), floats(np.eye(len(values))[None])
        )
        return merged(start, tokens, floats(attention[None, :, None]), count)._asdict()

    results = Runner(step, np.float32, values.shape).by_name(values[None])
    return results["values"][0], results["patches"][0]


@settings(max_examples=10)
@given(st.integers(6, 21), st.integers(1, 2), st.integers(0, 99))
def test_each_token_is_the_mean_of_those_that_it_holds(length, fewer, seed):
    rng = np.random.default_rng(seed)
    old = rng.standard_normal((length, 5), np.float32)
    new, holds = merge(old, rng.random(length), length - fewer)
    assert (holds.sum(axis=0) == 1).all()
    assert holds[0].tolist() == np.eye(length)[0].tolist()  # the class token stays alone
    np.testing.assert_allclose(new, holds @ old / holds.sum(axis=1, keepdims=True), atol=1e-5)


def test_the_most_alike_merge_unless_the_class_token_attends_to_them():
    old = np.eye(7, dtype=np.float32)
    old[1], old[3] = old[4] + 0.1 * old[1], old[6] + 0.3 * old[3]

    def pair(attention):
        holds = merge(old, np.array(attention, np.float32), 6)[1]
        return np.flatnonzero(holds[holds.sum(axis=1).argmax()]).tolist()

    assert pair([1, 1, 1, 1, 1, 1, 1]) == [1, 4]
    assert pair([1, 50, 1, 1, 1, 1, 1]) == [3, 6]
