"""Computes in Redis, which is a cache filled on demand. What it cannot do is done in process."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from redis import Redis

from config.database import batches
from tags.bitmaps.bits import SPAN, WORD, Bits
from tags.engines.bitops import Commands, commands_for
from tags.engines.embedded import EmbeddedEngine
from tags.engines.link import Link, Unavailable
from tags.query.program import Program
from tags.store import blobs
from tags.store.blobs import Ref
from tags.store.chunks import Manifest

KEY_LIFE_SECONDS = 24 * 3600
_SCRIPT = Path(__file__).with_name("chunk.lua").read_text("utf-8")
_TRIES = 3
_CHUNKS_PER_TRIP = 128


def is_thin(ref: Ref) -> bool:
    """Whether as a Redis string it would be almost all zeros."""
    return ref.span // 8 > max(4096, 160 * ref.size)


class RedisEngine:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._script = link.client.register_script(_SCRIPT)
        self._embedded = EmbeddedEngine()

    def count(self, program: Program, manifest: Manifest) -> list[int]:
        commands = commands_for(program, "BITCOUNT")
        totals = dict.fromkeys(commands.outputs, 0)
        left = dict(manifest)
        for batch in batches(manifest.items(), _CHUNKS_PER_TRIP):
            for number, counts in self._run(program, commands, dict(batch)).items():
                del left[number]
                for value, count in zip(commands.outputs, counts, strict=True):
                    totals[value] += count
        rest = self._embedded.count(program, left)
        return [totals[value] + more for value, more in zip(program.outputs, rest, strict=True)]

    def members(self, program: Program, manifest: Manifest) -> Iterator[tuple[int, Bits]]:
        commands = commands_for(program, "GET")
        index = commands.outputs.index(program.outputs[0])
        remaining, size = iter(manifest.items()), 1  # One chunk usually fills a page.
        while batch := dict(islice(remaining, size)):
            answers = self._run(program, commands, batch)
            for number, refs in batch.items():
                if number in answers:
                    octets = answers[number][index].ljust(SPAN // 8, b"\0")
                    yield number, Bits(np.frombuffer(octets, WORD))
                else:
                    yield from self._embedded.members(program, {number: refs})
            size = min(2 * size, 16)

    def describe(self) -> str:
        if self._link.is_up():
            return _("Redis engine")
        return _("Embedded engine, because Redis is not answering")

    def _run(self, program: Program, commands: Commands, chunks: Manifest) -> dict[int, list[Any]]:
        """The script's results for those of the chunks that Redis could compute."""
        answers: dict[int, list[Any]] = {}
        keys = {
            number: self._keys(program, commands, number)
            for number, refs in chunks.items()
            if not any(ref and is_thin(ref) for ref in refs)
        }
        if not keys:
            return answers
        with suppress(Unavailable), self._link.using() as client:
            for tries_left in reversed(range(_TRIES)):
                waiting = [number for number in keys if number not in answers]
                pipeline = client.pipeline(transaction=False)
                for number in waiting:
                    digests = [ref.digest.hex() if ref else "" for ref in chunks[number]]
                    self._script(keys[number], [commands.json, *digests], pipeline)
                for number, (computed, reply) in zip(waiting, pipeline.execute(), strict=True):
                    if computed:
                        answers[number] = reply
                    elif tries_left:
                        _fill(client, keys[number], chunks[number], reply)
        return answers

    def _keys(self, program: Program, commands: Commands, number: int) -> list[str]:
        base = f"{self._link.prefix}:{{{number}}}"  # The hash tag keeps a chunk on one node.
        sources = [f"{base}:{target}:{part}" for target, part in program.sources]
        scratch = [f"{base}:scratch:{index}" for index in range(commands.scratch)]
        return [*sources, *(f"{key}:digest" for key in sources), *scratch]


def _fill(client: Redis, keys: list[str], refs: list[Ref | None], missing: list[int]) -> None:
    wanted = [(index, ref) for index in missing if (ref := refs[index])]
    for batch in batches(wanted, 64):
        together = client.pipeline(transaction=True)  # Bytes and digest must never disagree.
        loaded = blobs.load([ref for index, ref in batch])
        for (index, ref), bits in zip(batch, loaded, strict=True):
            octets = bits.as_words()[: -(-ref.span // 64)].tobytes()
            together.set(keys[index], octets, ex=KEY_LIFE_SECONDS)
            together.set(keys[len(refs) + index], ref.digest.hex(), ex=KEY_LIFE_SECONDS)
        together.execute()
