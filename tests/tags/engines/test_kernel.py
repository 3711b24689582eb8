"""The embedded engine, compiled or not, gives what plain sets give for chunks of every form."""

import copy
import operator
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tags.bitmaps.bits import BLOCK, FULL, SPAN, WORD, Addressed, Bits
from tags.engines import kernel
from tags.engines.embedded import EmbeddedEngine
from tags.engines.instructions import code_of
from tags.query.circuit import Circuit, Fill, fold
from tags.query.program import ALL_USERS, Source
from tags.store import blobs
from tags.store.blobs import ChunkList, Ref
from tags.store.chunk_cache import ChunkCache
from tests.helpers import count, tag
from tests.site import Site

SHAPES = {
    "empty": [],
    "first": [0],
    "last": [SPAN - 1],
    "edges": [63, 64, BLOCK - 1, BLOCK, 8 * BLOCK - 1, 8 * BLOCK, SPAN - BLOCK],
    "largest sparse, in one block": range(BLOCK, BLOCK + 2047),
    "scattered": range(0, SPAN, 1021),
    "smallest dense": range(2048),
    "dense": range(0, SPAN, 64 * 3 + 1),
}
JOINS = {"both": operator.and_, "either": operator.or_, "differ": operator.xor}
SOURCES, CHUNKS = 4, 3


@cache
def chunk(shape):
    return FULL if shape == "full" else Bits.of(np.array(SHAPES[shape], np.int64))


def listed(shapes):
    """A source with these chunks, which are put in the cache."""
    refs = {}
    for number, shape in enumerate(shapes):
        if bits := blobs.remember(shape.encode(), chunk(shape)):
            refs[number] = Ref(shape.encode(), len(bits), bits.span)
    return ChunkList(refs)


# One made-up offset stands for all those that only a full chunk has.
OTHERS, NAMED = -1, set().union(*SHAPES.values())


def plain(shapes):
    return [{*NAMED, OTHERS} if shape == "full" else set(SHAPES[shape]) for shape in shapes]


def size(offsets):
    return len(offsets) + (OTHERS in offsets) * (SPAN - len(NAMED) - 1)


_source = st.lists(st.sampled_from([*SHAPES, "full"]), min_size=CHUNKS, max_size=CHUNKS)
_earlier = st.integers(0, 30)
_step = st.tuples(st.sampled_from([*JOINS, "not", "any", "add"]), _earlier, _earlier, _earlier)


@pytest.mark.parametrize("patience", [0, float("inf")], ids=["compiled", "uncompiled"])
@settings(max_examples=60)
@given(st.lists(_source, min_size=SOURCES, max_size=SOURCES), st.lists(_step, min_size=3))
def test_any_program_over_any_chunks(monkeypatch, patience, sources, steps):
    monkeypatch.setattr(EmbeddedEngine, "operations_before_compiling", patience)
    shapes = {ALL_USERS: ["full", "full", "dense"]} | {Source(n): s for n, s in enumerate(sources)}
    circuit, everyone = Circuit(), plain(shapes[ALL_USERS])
    wires, sets = list(map(circuit.load, shapes)), list(map(plain, shapes.values()))
    for name, *places in steps:
        given = [wires[place % len(wires)] for place in places]
        a, b, c = (sets[place % len(sets)] for place in places)
        if name == "not":
            wires.append(~given[0])
            sets.append(list(map(operator.sub, everyone, a)))
        elif name == "add":
            wires += circuit.tally(given)
            sets.append([x ^ y ^ z for x, y, z in zip(a, b, c, strict=True)])
            sets.append([x & y | (x | y) & z for x, y, z in zip(a, b, c, strict=True)])
        elif name == "any":
            wires.append(circuit.any_of(given))
            sets.append(list(map(set.union, a, b, c)))
        else:
            wires.append(getattr(circuit, name)(*given[:2]))
            sets.append(list(map(JOINS[name], a, b)))
    expected = [list(map(operator.and_, each, everyone)) for each in sets]

    program = circuit.program(wires)
    found = EmbeddedEngine().totals(program, [listed(shapes[s]) for s in program.sources])
    assert found == [sum(map(size, each)) for each in expected]

    program = circuit.program(wires[-1:])
    lists = [listed(shapes[source]) for source in program.sources]
    manifest = {number: [each.refs.get(number) for each in lists] for number in range(CHUNKS)}
    for number, bits in EmbeddedEngine().members(program, manifest):
        assert len(bits) == size(expected[-1][number])
        named = np.array(sorted(NAMED))
        assert set(named[bits.holds(named)].tolist()) == expected[-1][number] - {OTHERS}


@pytest.fixture(scope="module", params=["this processor", "the plainest"])
def compiled(request):
    if request.param == "this processor":
        return kernel.compiled()
    llvm = pytest.importorskip("llvmlite.binding")
    with patch.multiple(
        llvm, get_host_cpu_name=lambda: "generic", get_host_cpu_features=llvm.FeatureMap
    ):
        return kernel.Kernel()


@pytest.mark.parametrize("days", [3, 7, 30, 1000])
def test_full_adders_are_fused_and_still_add(compiled, days):
    random = np.random.default_rng(days)
    flags = random.random((days, 3 * BLOCK)) < random.choice([0.02, 0.5], (days, 1))
    circuit = Circuit()
    planes = circuit.tally(map(circuit.load, map(Source, range(days))))
    whole = circuit.program(circuit.at_least(planes, least) for least in range(1, days + 1))
    plan = fold(whole.steps, whole.outputs, [Fill.FULL] + [Fill.SOME] * days)
    code, chunks = code_of(plan.program), [Bits.of(np.flatnonzero(day)) for day in flags]
    sizes = compiled.sizes(code, [Addressed(chunks)], SPAN)
    tally = flags.sum(0)
    assert [sizes[plan.computed[n]] for n in range(days)] == [
        (tally > n).sum() for n in range(days)
    ]
    assert code.length <= plan.program.operations - 4 * (days // 2 - 1)


def parity(sources):
    """A folded program: those in an odd number of so many sources."""
    circuit = Circuit()
    whole = circuit.program(
        [reduce(circuit.differ, map(circuit.load, map(Source, range(sources))))]
    )
    return fold(whole.steps, whole.outputs, [Fill.FULL] + [Fill.SOME] * sources).program


def test_many_threads_share_the_helpers():
    code, compiled = code_of(parity(3)), kernel.compiled()

    def counted(rows):
        columns = [Addressed([chunk(shape)] * rows) for shape in ("dense", "scattered", "edges")]
        return compiled.sizes(code, columns, SPAN)

    each = len(set(SHAPES["dense"]) ^ set(SHAPES["scattered"]) ^ set(SHAPES["edges"]))
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(counted, range(1, 100))) == [[each * rows] for rows in range(1, 100)]


@pytest.mark.parametrize("shape", ["edges", "dense"])
def test_a_copy_of_a_chunk_has_an_address_of_its_own(shape):
    address, copied = chunk(shape).address, copy.deepcopy(chunk(shape))
    assert copied == chunk(shape) and copied.address != address


def test_too_few_words_never_reach_the_kernel():
    with pytest.raises(ValueError, match="reshape"):
        Addressed([Bits(np.ones(8, WORD))]).addresses  # noqa: B018


def test_counts_stay_right_while_their_chunks_are_evicted(store, monkeypatch):
    for step, name in enumerate("abc", 2):
        tag(name, *(n * SPAN + offset for n in range(3) for offset in range(0, 9000, step)))
    monkeypatch.setattr(blobs, "cache", ChunkCache(SPAN))
    stop = threading.Event()

    def evict():
        while not stop.wait(0.0005):
            blobs.remember(b"other", Bits(np.full(SPAN // 64, 2**64 - 1, WORD)))
            blobs.forget_cached()

    with ThreadPoolExecutor(1) as pool:
        evicting = pool.submit(evict)
        try:
            assert {count("a AND b AND NOT c") for _ in range(30)} == {3 * 750}
        finally:
            stop.set()
        evicting.result()


def test_a_warm_count_looks_up_no_chunk(monkeypatch):
    lists, numbers = [listed(["dense", "first"]), listed(["edges", "last"])], (0, 1)
    [first] = blobs.addressed(lists, numbers)
    monkeypatch.setattr(blobs, "by_digest", None)
    assert list(blobs.addressed(lists, numbers)) == [first]


def test_a_count_keeps_its_chunks_in_the_cache_and_none_beyond_it(monkeypatch):
    monkeypatch.setattr(blobs, "cache", ChunkCache(3 * FULL.nbytes))

    def add(name):
        return weakref.ref(blobs.remember(name, Bits(FULL.as_words().copy())))

    used, counted = add(b"used"), ChunkList({0: Ref(b"used", SPAN, SPAN)})
    list(blobs.addressed([counted], (0,)))
    idle = add(b"idle")
    add(b"third")
    list(blobs.addressed([counted], (0,)))
    add(b"fourth")
    assert used() is not None and idle() is None
    list(blobs.addressed([counted], (0,)))
    for name in (b"5", b"6", b"7", b"8"):
        add(name)
    assert used() is None


def test_a_system_that_cannot_compile_still_counts(store, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    monkeypatch.setattr(kernel, "compiled", cache(kernel.compile_kernel))
    tag("a", 1, 2)
    tag("b", 2, 3)
    assert (count("a AND b"), count("a OR b")) == (1, 3)
    assert caplog.text.count("Counts will be slower") == 1


def test_a_command_compiles_only_once_that_pays(tmp_path):
    site = Site(tmp_path).migrated()
    (site.folder / "a.csv").write_text("id,tags\n1,a;b\n2,b\n")
    site.run("import", "a.csv")
    site.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    done = site.attempt("count", "b AND NOT a")
    assert done.stdout.strip() == "1"
    assert "tags.engines.kernel" in done.stderr and "llvmlite" not in done.stderr


def test_a_short_count_does_not_wait_for_a_long_one(monkeypatch):
    """The long one's helpers are held in the middle of their work."""
    waiting, released = threading.Event(), threading.Event()

    class HeldPool(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            helper = super().submit(lambda: released.wait() and work(*arguments))
            helper.cancel = waiting.set  # Asked once its own share is done, and refused.
            return helper

    monkeypatch.setattr(kernel, "ThreadPoolExecutor", HeldPool)
    code, compiled = code_of(parity(3)), kernel.Kernel()

    def counted(rows):
        return compiled.sizes(code, [Addressed([chunk("dense")] * 3 * rows)], SPAN)

    with ThreadPoolExecutor(2) as pool:
        try:
            long = pool.submit(counted, 200)
            long.add_done_callback(lambda _long: waiting.set())  # One core has no helpers.
            waiting.wait()
            assert pool.submit(counted, 20).result(timeout=120) == [20 * len(chunk("dense"))]
        finally:
            released.set()
        assert long.result() == [200 * len(chunk("dense"))]
