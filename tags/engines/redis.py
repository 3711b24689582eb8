"""Computes in Redis, which is a cache filled on demand. What it cannot do is done in process."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from core.database import batches
from tags.bitmaps.bits import SPAN, WORD, Bits
from tags.engines.base import Batch, Engine, Task
from tags.engines.embedded import EmbeddedEngine
from tags.engines.redis_connection import RedisConnection, Request, Unavailable
from tags.engines.redis_pipeline import Command
from tags.query.program import AnySource, Op, Program, Source
from tags.store import blobs
from tags.store.blobs import Ref

_MAX_OPERANDS = 16  # Beyond this BITOP leaves its fast path.


def commands_for(program: Program, read: str, *, has_diff: bool) -> bytes:
    """As JSON, in which a number stands for that index into the script's keys.

    `read` is the command that is given each output: BITCOUNT or GET.
    """
    sources = len(program.sources)
    keys = [*range(sources), *(2 * sources + register for register in program.registers)]
    wanted = set(program.outputs)
    commands: list[list[str | int]] = []
    for value, (op, operands) in enumerate(program.steps, sources):
        result, (first, *rest) = keys[value], [keys[operand] for operand in operands]
        if op is Op.AND_NOT and has_diff:
            commands.append(["BITOP", "DIFF", result, first, *rest])
        elif op is Op.AND_NOT:
            # NOT would only flip as far as its own string is long.
            commands.append(["BITOP", "AND", result, first, *rest])
            commands.append(["BITOP", "XOR", result, first, result])
        else:
            for more in batches(rest, _MAX_OPERANDS - 1):
                commands.append(["BITOP", op.value, result, first, *more])
                first = result
        if value in wanted:
            commands.append([read, result])
    return json.dumps(commands, separators=(",", ":")).encode()


KEY_LIFE_SECONDS = 24 * 3600
_SCRIPT = Path(__file__).with_name("chunk.lua").read_bytes()
_SHA = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_LOAD = (b"SCRIPT", b"LOAD", _SCRIPT)
_TRIES = 3
SOURCES_PER_PIPELINE = 4096
FILLS_PER_PIPELINE = 128

Work = tuple[Task, list[int]]  # With the sources to load first.


def is_thin(ref: Ref) -> bool:
    """Whether as a Redis string it would be almost all zeros."""
    return ref.span > 8 * 4096 and ref.span > 8 * 160 * ref.size


class RedisEngine(Engine):
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._embedded = EmbeddedEngine()

    def sizes(self, work: list[Batch]) -> list[list[int]]:
        answers = self._run([task for batch in work for task in batch.tasks()], "BITCOUNT")
        totals = []
        for batch in work:
            sizes = [answers[number] for number in batch.numbers if number in answers]
            if left := [number for number in batch.numbers if number not in answers]:
                sizes += self._embedded.sizes([batch._replace(numbers=left)])
            totals.append(list(map(sum, zip(*sizes, strict=True))))
        return totals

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
        if fault := self._connection.fault():
            return _("Embedded engine (Redis: %s)") % fault.state
        return _("Redis Cluster engine") if self._connection.is_cluster else _("Redis engine")

    def _run(self, tasks: list[Task], read: str) -> dict[int, list[Any]]:
        """The script's results, by chunk, for those tasks that Redis could do."""
        answers: dict[int, list[Any]] = {}
        dense = [task for task in tasks if not any(map(is_thin, task.refs))]
        if not dense:
            return answers
        with suppress(Unavailable):
            calls = _Calls(self._connection, read)
            per_trip = max(SOURCES_PER_PIPELINE // max(len(task.refs) for task in dense), 1)
            pipelines: list[list[Work]] = [
                [(task, []) for task in batch] for batch in batches(dense, per_trip)
            ]
            for _try in range(_TRIES):
                unfilled: list[Work] = []
                for pipeline in pipelines:
                    replies = self._connection.exchange(
                        _LOAD, (calls.request(*work) for work in pipeline)
                    )
                    for (task, _filled), reply in zip(pipeline, replies, strict=True):
                        if reply and reply[0]:
                            answers[task.number] = reply[1]
                        elif reply:
                            unfilled.append((task, reply[1]))
                widest = max((len(missing) for task, missing in unfilled), default=1)
                pipelines = list(batches(unfilled, max(FILLS_PER_PIPELINE // widest, 1)))
        return answers


class _Calls:
    """Spells out tasks as commands."""

    def __init__(self, connection: RedisConnection, read: str) -> None:
        self._connection, self._prefix, self._read = connection, connection.prefix, read
        self._programs: dict[int, tuple[list[bytes], bytes]] = {}

    def request(self, task: Task, missing: list[int]) -> Request:
        """Run the task, after loading the sources that were found `missing`."""
        if id(task.program) not in self._programs:
            self._programs[id(task.program)] = self._spell(task.program, task.sources)
        endings, commands = self._programs[id(task.program)]
        base = f"{self._prefix}:{{{task.number}}}:".encode()  # The hash tag keeps it on one node.
        keys = [base + ending for ending in endings]
        digests = b"".join([ref.digest for ref in task.refs])
        run: Command = (b"EVALSHA", _SHA, len(keys), *keys, commands, digests)
        return Request(str(task.number), [*loading_commands(keys, task.refs, missing), run])

    def _spell(self, program: Program, loads: list[AnySource]) -> tuple[list[bytes], bytes]:
        # Conditions on text share keys, or each that is typed would fill Redis for a day.
        sources = [
            f"{each.target}:{each.part}" if isinstance(each, Source) else f"{each.target}:text{at}"
            for at, each in enumerate(loads)
        ]
        scratch = [f"scratch:{index}" for index in range(program.register_count)]
        endings = [*sources, *(f"{key}:digest" for key in sources), *scratch]
        commands = commands_for(program, self._read, has_diff=self._connection.has_diff)
        return [ending.encode() for ending in endings], commands


def loading_commands(keys: list[bytes], refs: list[Ref], missing: list[int]) -> Iterator[Command]:
    if not missing:
        return
    yield (b"MULTI",)  # Bytes and digest must never disagree.
    for index, bits in zip(missing, blobs.load([refs[index] for index in missing]), strict=True):
        octets = bits.as_words()[: -(-refs[index].span // 64)].tobytes()
        yield b"SET", keys[index], octets, b"EX", KEY_LIFE_SECONDS
        yield b"SET", keys[len(refs) + index], refs[index].digest, b"EX", KEY_LIFE_SECONDS
    yield (b"EXEC",)
