import operator

import numpy as np
import pytest
from hypothesis import given, settings

from tags.bitmaps.bits import FULL, NONE, SPAN, Bits
from tests.strategies import EDGE_OFFSETS, offset_sets


def forms(offsets):
    bits = Bits.of(np.array(list(offsets), np.int64))
    return [Bits(bits.as_words()), Bits(bits.as_roaring())]


@pytest.mark.parametrize("operation", [operator.and_, operator.or_, operator.xor, operator.sub])
@settings(max_examples=25)
@given(offset_sets(), offset_sets())
def test_operators_mix_both_forms_and_leave_their_operands_alone(operation, a, b):
    expected = sorted(operation(a, b))
    lefts, rights = forms(a), forms(b)
    for left in lefts:
        for right in rights:
            result = operation(left, right)
            assert np.array_equal(result.offsets(), expected)
            assert len(result) == len(expected)
    for operands, offsets in ((lefts, sorted(a)), (rights, sorted(b))):
        assert all(np.array_equal(bits.offsets(), offsets) for bits in operands)


@settings(max_examples=40)
@given(offset_sets())
def test_both_forms_describe_the_same_set(offsets):
    held = [offset in offsets for offset in EDGE_OFFSETS]
    words, sparse = forms(offsets)
    assert words == sparse == words.fastest() == sparse.fastest()
    for bits in (words, sparse):
        assert bits.span == max(offsets, default=-1) + 1
        assert [offset in bits for offset in EDGE_OFFSETS] == held
        assert bits.holds(np.array(EDGE_OFFSETS)).tolist() == held


@pytest.mark.parametrize("bits", forms({0, 70, SPAN - 1}), ids=["words", "roaring"])
def test_the_full_and_the_empty_chunk(bits):
    assert bits & FULL == FULL & bits == bits | NONE == NONE ^ bits == bits - NONE == bits
    assert bits & NONE == NONE & bits == bits - FULL == NONE - bits == NONE
    assert len(FULL - bits) == len(bits ^ FULL) == SPAN - 3
    assert len(bits | FULL) == SPAN
    assert bits != FULL


@pytest.mark.parametrize("times", [2, 2000])
def test_offsets_may_repeat(times):
    bits = Bits.of(np.array([9, 3] * times))
    assert (len(bits), bits.offsets().tolist()) == (2, [3, 9])
