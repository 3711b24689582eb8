"""`make messages`: update and compile the catalogue, and list what still needs a translator."""

import sys

from translations import catalogue, sources


def main() -> int:
    current = catalogue.updated(catalogue.read(), sources.marked())
    catalogue.PO.write_bytes(catalogue.as_po(current))
    catalogue.MO.write_bytes(catalogue.as_mo(current))
    faults = list(catalogue.faults(current))
    print(*faults, f"Strings: {len(current):,}. To fix: {len(faults):,}.", sep="\n")
    if faults:
        print(f"Edit {catalogue.PO.relative_to(sources.ROOT)}, then run `make messages` again.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
