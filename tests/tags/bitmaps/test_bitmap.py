import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN

positions = st.lists(st.sampled_from([0, 1, SPAN - 1, SPAN, 5 * SPAN, 2**32 - 1, 2**32, 2**40]))


@pytest.mark.parametrize("operation", [operator.and_, operator.or_, operator.sub])
@settings(max_examples=40)
@given(positions, positions)
def test_operators_work_across_chunks_and_keep_no_empty_one(operation, a, b):
    expected = operation(set(a), set(b))
    result = operation(Bitmap.of(a), Bitmap.of(b))
    assert result.positions().tolist() == sorted(expected)
    assert result.chunks.keys() == {position // SPAN for position in expected}
    assert (len(result), bool(result)) == (len(expected), bool(expected))
    assert result == Bitmap.of(list(expected))


def test_many_positions_close_together_with_an_empty_and_a_sparse_chunk_between():
    random = np.random.default_rng(0)
    near = [5 * SPAN + random.integers(SPAN, size=300_000), [7 * SPAN + 3, 9 * SPAN - 1]]
    positions = np.concatenate(near)
    made = Bitmap.of(positions)
    assert sorted(made.chunks) == [5, 7, 8]
    assert made.positions().tolist() == sorted(set(positions.tolist()))
