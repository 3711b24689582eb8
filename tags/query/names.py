import unicodedata

GIFT = "bitsift_gift"  # The one event whose occurrences can be withdrawn.


def name_key(name: str) -> str:
    """What two names must share to be the same name."""
    return name.lower().strip() if name.isascii() else folded(name).strip()


def folded(text: str) -> str:
    """In one letter case and one form of each character."""
    # Folding can undo the normal form, so it is restored afterwards.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
