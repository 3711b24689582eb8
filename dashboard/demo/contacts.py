"""Names, e-mail addresses and phone numbers that can reach nobody."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.models import Kind
from tags.store.drafts import Draft

GIVEN_NAMES = (
    *("Wei", "Fang", "Jun", "Mei", "Hao", "Ying", "Lei", "Xin", "Aarav", "Priya", "Rohan", "Diya"),
    *("Emma", "Noah", "Grace", "Owen", "Ruby", "Jack", "Ana", "Lucas", "Lena", "Felix", "Yui"),
    *("Haruto", "Chloe", "Hugo", "Sofia", "Omar", "Nina", "Leo"),
)
FAMILY_NAMES = (
    *("Wang", "Li", "Zhang", "Liu", "Chen", "Yang", "Zhao", "Wu", "Patel", "Singh", "Rao", "Das"),
    *("Smith", "Brown", "Clark", "Young", "Evans", "Reed", "Silva", "Costa", "Weber", "Koch"),
    *("Sato", "Tanaka", "Martin", "Dubois", "Garcia", "Khan", "Novak", "Roy"),
)
_NUMBERS = 10**7  # After +1 555, which is no area code.
_STEP = 3_141_593  # It shares no factor with that, so no two users share a number.


def add_to(draft: Draft, random: np.random.Generator) -> None:
    """For customers and subscribers only, since text takes far longer to store than tags."""
    paid, newsletter, verified = (
        draft.assignment(Kind.TAG, tag).parts[0] for tag in ("paid", "newsletter", "verified")
    )
    users = (paid | newsletter).positions()
    names = [f"{given} {family}" for given in GIVEN_NAMES for family in FAMILY_NAMES]
    drawn = random.integers(len(names), size=len(users))
    draft.write_texts("name", users, pa.array(names).take(drawn))

    mailboxes = pa.array([name.lower().replace(" ", ".") for name in names]).take(drawn)
    emails = pc.binary_join_element_wise(mailboxes, _digits(users), "@example.com", "")
    draft.write_texts("email", users, emails)

    users = (paid & verified).positions()
    exchange, line = np.divmod(users * _STEP % _NUMBERS, 10**4)
    phones = pc.binary_join_element_wise("+1 555", _digits(exchange, 3), _digits(line, 4), " ")
    draft.write_texts("phone", users, phones)


def _digits(numbers: Integers, width: int = 0) -> pa.Array:
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")
