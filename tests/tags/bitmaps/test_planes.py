import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tags.bitmaps import planes

billionths = st.integers(-(10**27) + 1, 10**27 - 1) | st.integers(-3, 3).map(lambda n: n * 10**8)


@given(st.lists(billionths, min_size=1, max_size=8))
def test_numbers_come_back_from_their_planes(numbers):
    offsets = np.arange(len(numbers))[::-1] * 70
    split = planes.split(offsets, planes.Numbers.of(numbers))
    parts = {part: users.chunk(0) for part, users in split.items()}
    assert planes.join(parts, offsets).billionths() == numbers
    assert planes.value_in(part for part, bits in parts.items() if 0 in bits) == numbers[-1]
    assert planes.extreme(parts, parts[0], greatest=True) == max(numbers)
    assert planes.extreme(parts, parts[0], greatest=False) == min(numbers)


def test_scaled():
    cents = planes.Numbers.scaled(np.array([-25, 0, 10_030]), 2)
    assert cents.billionths() == [-250_000_000, 0, 100_300_000_000]
