import pytest
from hypothesis import given
from hypothesis import strategies as st

from tags.query import pasted_lists
from tags.query.names import name_key

A, B, C = "ann@example.com", "bo@example.org", "cy@example.com"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"{A}\r\n\r\n {B} \r\n{A.upper()}\r\n", [A, B]),
        (f"{A}, {B};{C}\n", [A, B, C]),
        (f"Email\n{A}, {B},\n{C}", ["Email", A, B, C]),
        (f"{A} {B}", [A, B]),
        (f"Ann Li <{A}>; Bo <{B}>\nmailto:{C}", [A, B, C]),
        (f"""["{A}", '{B}', “{C}”]""", [A, B, C]),
        (f'"{A}","{B}",\n"{C}"', [A, B, C]),
        ("Ann Li\tBo Wu\t\tCy", ["Ann Li", "Bo Wu", "Cy"]),
        ("李雷，韩梅梅、林涛", ["李雷", "韩梅梅", "林涛"]),
        ("Li, Ann\nWu, Bo,", ["Li, Ann", "Wu, Bo"]),
        ('Cy, "Li, Ann"', ["Cy", "Li, Ann"]),
        ('"1 High St\nLeeds"\n"The ""Elms"""', ["1 High St\nLeeds", 'The "Elms"']),
        ('"Ann\nBo "B" Wu\nCy', ['"Ann', 'Bo "B" Wu', "Cy"]),
        (
            "\u202a+44 7700 900123\u202c\n555-0100, 555-0101",
            ["+44 7700 900123", "555-0100", "555-0101"],
        ),
        (' ,\n""\n', []),
    ],
)
def test_a_paste_is_read_as_it_was_meant(text, values):
    assert list(pasted_lists.read(text)) == values


_values = st.text('ab1@<>( ,;，"\n\t', max_size=8).map(str.strip).filter(bool)


@given(st.lists(_values, max_size=4, unique_by=name_key))
def test_a_shown_list_reads_back_the_same(values):
    assert list(pasted_lists.read(pasted_lists.written(values))) == values
