"""Runs one target under Atheris, in a scratch folder: `python -m fuzz.guided NAME RUNS SEED`."""

import sys
from contextlib import suppress
from pathlib import Path

import atheris
import django


def main(name: str, runs: str, seed: str) -> None:
    watched = ["tags", "core", "connections", "cronsim"]
    with atheris.instrument_imports(include=watched, enable_loader_override=False):
        django.setup()
        from core.errors import Refusal
        from fuzz import installation, seeds, targets

    installation.fill()
    target = targets.TARGETS[name]
    corpus = []
    for number, data in enumerate(seeds.SEEDS[name]()):
        target(data)  # A seed must be accepted, or its mutations would all stop at the same check.
        corpus.append(Path(f"seed-{number}"))
        corpus[-1].write_bytes(data)

    def attempt(data: bytes) -> None:
        try:
            with suppress(Refusal):
                target(data)
        except BaseException:
            print(f"The input: {data!r}", flush=True)
            raise

    flags = [f"-runs={runs}", f"-seed={seed}", "-timeout=60", "-rss_limit_mb=4096", "-verbosity=1"]
    # Values seen in comparisons include addresses, which differ from run to run.
    flags += ["-use_cmp=0", "-reload=0", f"-seed_inputs={','.join(map(str, corpus))}"]
    Path("words").write_text("".join(f'"{word}"\n' for word in map(_escaped, seeds.WORDS)))
    atheris.Setup([sys.argv[0], *flags, "-dict=words"], attempt)
    atheris.Fuzz()


def _escaped(word: str) -> str:
    return "".join(f"\\x{octet:02x}" for octet in word.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
