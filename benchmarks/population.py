"""Generated users with dense, sparse and clustered tags, and five weeks of logins."""

import zlib
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import lru_cache, reduce

import numpy as np

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, WORD, WORDS, Bits, Words

USERS = 100_000_000
DENSITIES = {"a": 0.5, "b": 0.3, "c": 0.1, "d": 0.02, "e": 0.001, "f": 0.9, "g": 0.8, "h": 0.7}
CLUSTERED = ("k", "m")  # Runs of about 100,000 neighbours, as by day of signing up.
WINDOW, STARTS = 30, 7  # A window starts on any day of the week, and holds no whole month.
DAYS = {f"day{n}": date(2024, 3, 14) + timedelta(n) for n in range(WINDOW + STARTS - 1)}
NAMES = [*DENSITIES, *CLUSTERED, *DAYS]


def window(start: int) -> list[str]:
    return list(DAYS)[start : start + WINDOW]


def query(name: str, start: int = 0) -> str:
    first, *_, last = map(DAYS.get, window(start))
    return {
        "simple": "a AND b AND NOT c",
        "window": f"(a OR d) AND b AND NOT e AND did(login, {first}..{last})",
        "clustered": "k AND a AND NOT m",
    }[name]


def _window_on_words(w: Callable[[str], Words], start: int = 0) -> Words:
    return (w("a") | w("d")) & w("b") & ~w("e") & reduce(np.bitwise_or, map(w, window(start)))


QUERIES = {name: query(name) for name in ("simple", "window", "clustered")}
ON_WORDS: dict[str, Callable[..., Words]] = {
    "simple": lambda w, start=0: w("a") & w("b") & ~w("c"),
    "window": _window_on_words,
    "clustered": lambda w, start=0: w("k") & w("a") & ~w("m"),
}
_PIECE = 96  # Chunks. A larger population repeats the first piece, shifted so that no chunk recurs.


@lru_cache(maxsize=len(NAMES))
def _drawn(name: str, chunks: int) -> Words:
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if name in CLUSTERED:
        edges = random.random(chunks * WORDS) < 64 / 100_000
        return (np.cumsum(edges) % 2).astype(WORD) * np.uint64(2**64 - 1)
    below = round(2**16 * DENSITIES.get(name, 0.05))
    dice = (random.bit_generator.random_raw(SPAN // 4).view(np.uint16) for _ in range(chunks))
    return np.concatenate([np.packbits(d < below, bitorder="little") for d in dice]).view(WORD)


def words(name: str, users: int, first_chunk: int = 0) -> Words:
    """One piece of a bitmap, in whole chunks. `users` is a multiple of 64."""
    chunks = min(-(-users // SPAN), _PIECE)
    whole = np.full(chunks * WORDS, 2**64 - 1, WORD) if name == "ALL" else _drawn(name, chunks)
    piece = np.roll(whole, first_chunk)
    piece[users // 64 - first_chunk * WORDS :] = 0
    return piece


def ids(name: str, users: int) -> np.ndarray:
    flags = np.unpackbits(words(name, users).view(np.uint8), bitorder="little")
    return np.flatnonzero(flags.view(np.bool_)).astype(np.uint32)


def pieces(users: int) -> Iterator[int]:
    return iter(range(0, -(-users // SPAN), _PIECE))


def truth(query: str, users: int) -> int:
    found = (ON_WORDS[query](lambda name, at=at: words(name, users, at)) for at in pieces(users))
    return sum(int(np.bitwise_count(piece).sum()) for piece in found)


def seed(users: int) -> None:
    # These need Django, which only the seeding process sets up.
    from accounts.roles import Actor
    from tags import changes
    from tags.store.drafts import Draft

    for first in pieces(users):

        def bitmap(name: str, first: int = first) -> Bitmap:
            return Bitmap(enumerate(map(Bits, words(name, users, first).reshape(-1, WORDS)), first))

        draft = Draft()
        draft.name_users(bitmap("ALL"))
        for name in NAMES:
            if name in DAYS:
                draft.happened("login", DAYS[name].toordinal(), bitmap(name))
            else:
                draft.tag(name, add=bitmap(name))
        changes.apply(draft, Actor.at_shell(), "users_edited")
