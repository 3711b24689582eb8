import unicodedata


def name_key(name: str) -> str:
    """What two names must share to be the same name."""
    if name.isascii():
        return name.lower().strip()
    # Folding can undo the normal form, so it is restored afterwards.
    folded = unicodedata.normalize("NFKC", name).casefold()
    return unicodedata.normalize("NFKC", folded).strip()
