"""Compiles kernel.ll for this processor, and runs programs with it on several threads."""

import ctypes
import logging
import os
import threading
from array import array
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import cached

from tags.bitmaps.bits import BLOCK, SPAN, WORD, WORDS, Addressed, Bits
from tags.engines.instructions import Code

logger = logging.getLogger(__name__)

# Read now, so that a package without it fails and is not merely slow.
_SOURCE = Path(__file__).with_suffix(".ll").read_text("ascii")
_BLOCK_BYTES, _LINE_BYTES, _SPARE_BLOCKS = BLOCK // 8, 64, 3
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 9)  # A call lets go of the GIL.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_HELPERS = min(_CORES, 8) - 1  # More would only queue for memory.
_WORK_PER_HELPER = 2048  # Instructions on a block. Fewer are done before a thread has woken.


class Kernel:
    def __init__(self) -> None:
        # Imported here, because loading LLVM would slow the start of every command.
        from llvmlite import binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.check_jit_execution()
        machine = llvm.Target.from_default_triple().create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
        )
        module = llvm.parse_assembly(_SOURCE)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
        passes.getModulePassManager().run(module, passes)
        self._machine_code = llvm.create_mcjit_compiler(module, machine)
        self._machine_code.finalize_object()
        self._function = _SIGNATURE(self._machine_code.get_function_address("run"))
        self._pool = ThreadPoolExecutor(max(_HELPERS, 1), "kernel")
        self._idle = threading.Semaphore(_HELPERS)

    def sizes(self, code: Code, chunks: Sequence[Addressed], span: int) -> list[int]:
        """The size of each output.

        `chunks` has equally many of each source in turn, none with an offset from `span` up.
        """
        return self._share(_Job(code, chunks, span))

    def sizes_by_row(self, code: Code, chunks: Sequence[Addressed], span: int) -> list[int]:
        """The same for each row in turn, not added up."""
        return self._share(_Job(code, chunks, span, by_row=True))

    def results(self, code: Code, chunks: Addressed, span: int) -> list[Bits]:
        """The chunks of the one output."""
        results = [
            Bits(np.zeros(WORDS, WORD)) for _row in range(len(chunks.chunks) // code.columns)
        ]
        self._share(_Job(code.keeping_result(), [chunks, Addressed(results)], span))
        return results

    def _share(self, job: "_Job") -> list[int]:
        """This thread works too, and takes only idle helpers, so no job waits for another."""
        helpers: list[Future[list[int]]] = []
        while len(helpers) < job.most_helpers and self._idle.acquire(blocking=False):
            helpers.append(self._pool.submit(job.work, self._function))
            helpers[-1].add_done_callback(lambda _helper: self._idle.release())
        shares = [job.work(self._function)]
        shares += [helper.result() for helper in helpers if not helper.cancel()]
        return list(map(sum, zip(*shares, strict=True)))


class _Job:
    """It holds the chunks, so their addresses are good for as long as any thread works on it."""

    def __init__(
        self, code: Code, chunks: Sequence[Addressed], span: int, *, by_row: bool = False
    ) -> None:
        self._code, self._chunks, self._by_row = code, chunks, by_row
        self._table = array("Q", b"".join([each.addresses for each in chunks]))
        self._rows, self._blocks = len(self._table) // code.columns, -(-min(span, SPAN) // BLOCK)
        self._next_row = array("Q", [0])
        work = self._rows * self._blocks * code.length
        self.most_helpers = min(self._rows - 1, work // _WORK_PER_HELPER)

    def work(self, function: Any) -> list[int]:
        """The sizes of the outputs in those rows that this thread gets."""
        code = self._code
        register_bytes = code.registers * _BLOCK_BYTES
        scratch = array("B", bytes(_LINE_BYTES + register_bytes + _SPARE_BLOCKS * _BLOCK_BYTES))
        sizes = array("Q", [0]) * (code.outputs * (self._rows if self._by_row else 1))
        function(
            _address(code.numbers),
            _address(code.numbers) + len(code.numbers) * code.numbers.itemsize,
            _address(self._table),
            self._rows,
            self._blocks,
            _address(self._next_row),
            _address(scratch) + -_address(scratch) % _LINE_BYTES + register_bytes,
            _address(sizes),
            code.outputs * self._by_row,
        )
        return sizes.tolist()


def _address(values: "array[int]") -> int:
    return values.buffer_info()[0]


def compile_kernel() -> Kernel | None:
    """None where the system has no LLVM, or lets no process make machine code."""
    try:
        return Kernel()
    except (ImportError, OSError) as error:
        logger.warning("Counts will be slower, because they cannot be compiled here: %s", error)
        return None


# This process's kernel. Threads that ask while it is being compiled wait for it.
compiled = cached({}, condition=threading.Condition())(compile_kernel)
