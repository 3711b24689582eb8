"""Computes in Redis, which is a cache filled on demand. What it cannot do is done in process."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from config.database import batches
from tags.bitmaps.bits import SPAN, WORD, Bits
from tags.engines.base import Engine, Task
from tags.engines.bitops import commands_for
from tags.engines.embedded import EmbeddedEngine
from tags.engines.link import Errand, Link, Unavailable
from tags.engines.trips import Command
from tags.query.program import Program
from tags.store import blobs
from tags.store.blobs import Ref

KEY_LIFE_SECONDS = 24 * 3600
_SCRIPT = Path(__file__).with_name("chunk.lua").read_bytes()
_SHA = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_LOAD = (b"SCRIPT", b"LOAD", _SCRIPT)
_TRIES = 3
_SOURCES_PER_TRIP = 4096
_FILLS_PER_TRIP = 128

Work = tuple[Task, list[int]]  # With the sources to load first.


def is_thin(ref: Ref) -> bool:
    """Whether as a Redis string it would be almost all zeros."""
    return ref.span > 8 * 4096 and ref.span > 8 * 160 * ref.size


class RedisEngine(Engine):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._embedded = EmbeddedEngine()

    def sizes(self, tasks: list[Task]) -> list[list[int]]:
        answers = self._run(tasks, "BITCOUNT")
        rest = iter(self._embedded.sizes([task for task in tasks if task.number not in answers]))
        return [answers.get(task.number) or next(rest) for task in tasks]

    def results(self, tasks: list[Task]) -> list[Bits]:
        answers = self._run(tasks, "GET")
        rest = iter(self._embedded.results([task for task in tasks if task.number not in answers]))
        return [
            Bits(np.frombuffer(answers[task.number][0].ljust(SPAN // 8, b"\0"), WORD))
            if task.number in answers
            else next(rest)
            for task in tasks
        ]

    def describe(self) -> str:
        if fault := self._link.fault():
            return _("Embedded engine (Redis: %s)") % fault.state
        return _("Redis Cluster engine") if self._link.is_cluster else _("Redis engine")

    def _run(self, tasks: list[Task], read: str) -> dict[int, list[Any]]:
        """The script's results, by chunk, for those tasks that Redis could do."""
        answers: dict[int, list[Any]] = {}
        dense = [task for task in tasks if not any(map(is_thin, task.refs))]
        if not dense:
            return answers
        with suppress(Unavailable):
            calls = _Calls(self._link, read)
            per_trip = max(_SOURCES_PER_TRIP // len(dense[0].refs), 1)
            trips: list[list[Work]] = [
                [(task, []) for task in batch] for batch in batches(dense, per_trip)
            ]
            for _try in range(_TRIES):
                unfilled: list[Work] = []
                for trip in trips:
                    replies = self._link.exchange(_LOAD, (calls.errand(*work) for work in trip))
                    for (task, _filled), reply in zip(trip, replies, strict=True):
                        if reply and reply[0]:
                            answers[task.number] = reply[1]
                        elif reply:
                            unfilled.append((task, reply[1]))
                widest = max((len(missing) for task, missing in unfilled), default=1)
                trips = list(batches(unfilled, max(_FILLS_PER_TRIP // widest, 1)))
        return answers


class _Calls:
    """Spells out tasks as commands."""

    def __init__(self, link: Link, read: str) -> None:
        self._link, self._prefix, self._read = link, link.prefix, read
        self._programs: dict[int, tuple[list[bytes], bytes]] = {}

    def errand(self, task: Task, missing: list[int]) -> Errand:
        """Run the task, after loading the sources that were found `missing`."""
        if id(task.program) not in self._programs:
            self._programs[id(task.program)] = self._spell(task.program)
        endings, commands = self._programs[id(task.program)]
        base = f"{self._prefix}:{{{task.number}}}:".encode()  # The hash tag keeps it on one node.
        keys = [base + ending for ending in endings]
        digests = b"".join([ref.digest for ref in task.refs])
        run: Command = (b"EVALSHA", _SHA, len(keys), *keys, commands, digests)
        return Errand(str(task.number), [*_fill(keys, task.refs, missing), run])

    def _spell(self, program: Program) -> tuple[list[bytes], bytes]:
        sources = [f"{target}:{part}" for target, part in program.sources]
        scratch = [f"scratch:{index}" for index in range(program.register_count)]
        endings = [*sources, *(f"{key}:digest" for key in sources), *scratch]
        commands = commands_for(program, self._read, has_diff=self._link.has_diff)
        return [ending.encode() for ending in endings], commands


def _fill(keys: list[bytes], refs: list[Ref], missing: list[int]) -> Iterator[Command]:
    if not missing:
        return
    yield (b"MULTI",)  # Bytes and digest must never disagree.
    for index, bits in zip(missing, blobs.load([refs[index] for index in missing]), strict=True):
        octets = bits.as_words()[: -(-refs[index].span // 64)].tobytes()
        yield b"SET", keys[index], octets, b"EX", KEY_LIFE_SECONDS
        yield b"SET", keys[len(refs) + index], refs[index].digest, b"EX", KEY_LIFE_SECONDS
    yield (b"EXEC",)
