import json

import pytest

from tags.query import compiler
from tags.query.errors import QueryError
from tags.query.parser import parse
from tags.query.program import ALL_USERS, Op, Program, Source


class Letters:
    """A catalogue whose tags are single letters."""

    def __init__(self, segments):
        self.segments, self.lookups = segments, 0

    def target(self, condition):
        return ord(condition.name)

    def segment(self, condition):
        self.lookups += 1
        return parse(self.segments[condition.name.lower()])


def compiled(*texts, **segments):
    return compiler.compile_queries(list(map(parse, texts)), Letters(segments))


def test_not_costs_no_step_of_its_own():
    program = compiled("a AND b AND NOT c")
    assert [step.op for step in program.steps] == [Op.AND, Op.AND_NOT, Op.AND]


def test_queries_share_their_steps():
    alone, together = compiled("(a OR b) AND c"), compiled("(a OR b) AND c", "c AND (b OR a)")
    assert together.steps == alone.steps
    assert together.outputs == alone.outputs * 2


def test_what_cancels_out_is_not_read():
    assert compiled("(a XOR a) OR (b AND NOT b) OR c").sources == (ALL_USERS, Source(ord("c")))


def test_a_diamond_of_segments_does_not_double_the_work():
    levels = {f"s{n}": f"(segment(s{n - 1}) AND a) XOR segment(s{n - 1})" for n in range(1, 31)}
    catalogue = Letters({"s0": "b", **levels})
    program = compiler.compile_queries([parse("segment(s30)")], catalogue)
    assert (catalogue.lookups, len(program.steps)) == (31, 61)


def test_a_cycle_is_named_and_placed_where_the_query_enters_it():
    with pytest.raises(QueryError, match="“y” → “z” → “Y”") as caught:
        compiled("a OR segment(x)", x="segment(y)", y="NOT segment(z)", z="a AND segment(Y)")
    assert caught.value.position == 6


def test_too_many_steps_are_refused(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_STEPS", 5)
    with pytest.raises(QueryError, match="too large") as caught:
        compiled("a OR segment(x)", x="b AND c AND d AND e AND f")
    assert caught.value.position == 6


def test_a_program_survives_json():
    program = compiled("a XOR NOT b", "NOT ALL")
    assert Program.from_json(json.loads(json.dumps(program.to_json()))) == program
