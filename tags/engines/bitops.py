"""A program as Redis commands, for chunk.lua."""

import json
from typing import NamedTuple

from config.database import batches
from tags.query.program import Op, Program

_MAX_OPERANDS = 16  # Beyond this BITOP leaves its fast path.


class Commands(NamedTuple):
    json: str  # In each command, a number stands for that index into the script's keys.
    scratch: int  # How many keys follow the sources and their digests. The last stays empty.
    outputs: list[int]  # The values read, in order.


def commands_for(program: Program, read: str) -> Commands:
    """`read` is the command that is given each output: BITCOUNT or GET."""
    first_scratch = 2 * len(program.sources)
    keys = list(range(len(program.sources)))  # Of each value.
    outputs = [value for value in keys if value in program.outputs]
    commands: list[list[str | int | None]] = [[read, value] for value in outputs]
    wanted, scratch = set(program.outputs), 0
    free: list[int] = []
    for (op, operands), spent in zip(program.steps, program.spent, strict=True):
        if not free:
            free.append(first_scratch + scratch)
            scratch += 1
        result = free.pop()
        first = keys[operands[0]] if operands else None
        rest = [keys[operand] for operand in operands[1:]]
        if op is Op.AND_NOT:
            # NOT would only flip as far as its own string is long, and DIFF needs Redis 8.2.
            commands.append(["BITOP", "AND", result, first, *rest])
            commands.append(["BITOP", "XOR", result, first, result])
        else:
            for more in list(batches(rest, _MAX_OPERANDS - 1)) or [[]]:
                commands.append(["BITOP", op.value, result, first, *more])
                first = result
        if len(keys) in wanted:
            outputs.append(len(keys))
            commands.append([read, result])
        keys.append(result)
        free += [keys[value] for value in spent if keys[value] >= first_scratch]
    empty = first_scratch + scratch
    filled = [[empty if word is None else word for word in command] for command in commands]
    return Commands(json.dumps(filled, separators=(",", ":")), scratch + 1, outputs)
