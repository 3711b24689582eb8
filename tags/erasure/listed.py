"""The IDs to erase, from a file."""

from pathlib import Path

from tags.erasure.erasing import check_size
from tags.imports.options import Options
from tags.lists.listing import listed
from tags.lists.tallies import Seen


def ids_in(path: Path, options: Options, name: str = "") -> tuple[list[str], list[str]]:
    """Read as a list for a tag would be. Also returns the reader's notes."""
    with listed([path], options, lambda share: None, name) as listing:
        check_size(listing.count(Seen.AT_ALL))
        lines = "".join(listing.lines(Seen.AT_ALL))
        return lines.split("\n")[:-1], listing.notes
