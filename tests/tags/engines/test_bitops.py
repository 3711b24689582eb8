import json

from tags.engines.redis import commands_for
from tags.query.circuit import Circuit
from tags.query.program import Source


def test_no_bitop_has_more_than_16_sources():
    circuit = Circuit()
    program = circuit.program([circuit.union(Source(1, part) for part in range(1, 101))])
    commands = json.loads(commands_for(program, "BITCOUNT", has_diff=True))
    sources = [command[3:] for command in commands if command[0] == "BITOP"]
    assert max(map(len, sources)) == 16
    assert {key for keys in sources for key in keys} >= set(range(101))


def test_scratch_keys_are_reused():
    circuit = Circuit()
    wire = circuit.load(Source(0))
    for target in range(1, 200):
        wire = circuit.differ(wire, circuit.load(Source(target)))
    assert circuit.program([wire]).register_count == 2
