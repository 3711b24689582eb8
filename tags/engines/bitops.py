"""A program as Redis commands, for chunk.lua."""

import json

from config.database import batches
from tags.query.program import Op, Program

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
