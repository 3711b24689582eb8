"""ODS and XLSB files, and sums of merged cells."""

import io
import zipfile

import pytest

from tests.helpers import who
from tests.tags.imports.books import formatted

ODS = "application/vnd.oasis.opendocument.spreadsheet"
STYLES = """<office:automatic-styles>
<number:number-style style:name="N1"><number:number number:min-integer-digits="5"/>
</number:number-style><style:style style:name="ce1" style:data-style-name="N1"/>
<number:number-style style:name="N2"><number:text>No. </number:text>
<number:number number:decimal-places="0" number:min-integer-digits="6">
<number:embedded-text number:position="3">-</number:embedded-text></number:number>
</number:number-style><style:style style:name="ce2" style:data-style-name="N2"/>
</office:automatic-styles>"""


def zipped(parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return out.getvalue()


def ods(*rows, columns=""):
    table = f'<table:table table:name="S">{columns}{"".join(rows)}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    content = f"<office:document-content>{STYLES}{body}</office:document-content>"
    return zipped({"mimetype": ODS, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def row(*cells, more=""):
    return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"


def cell(value, more=""):
    kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
    inside = f"<text:p>{value}</text:p>"
    return f"<table:table-cell office:value-type={kind} {more}>{inside}</table:table-cell>"


@pytest.mark.parametrize("how", ["collapse", "filter"])
def test_hidden_rows_of_an_ods_file_ask(load, refused, how):
    empty = row("<table:table-cell/>", more='table:number-rows-repeated="3"')
    hidden = row(cell(2), more=f'table:visibility="{how}"')
    content = ods(row(cell("id")), row(cell(1)), empty, hidden, row(cell(3)))
    assert "line 6" in refused(content, "--tag", "t", name="a.ods")
    load(content, "--tag", "t", "--hidden-rows", "skip", name="a.ods")
    assert who("t") == ["1", "3"]


def test_an_ods_format_may_put_text_among_the_digits(load):
    load(ods(row(cell("id")), row(cell(1234, 'table:style-name="ce2"'))), name="a.ods")
    assert who("ALL") == ["No. 001-234"]


def test_an_ods_file_is_read_as_it_looks(load):
    content = ods(
        row(cell("id"), cell("zip"), cell("city")),
        row(
            cell(71),
            cell(2134, 'table:style-name="ce1"'),
            cell("Rome", 'table:number-rows-spanned="2"'),
        ),
        row(cell(72), cell(9), "<table:covered-table-cell/>"),
        row(cell("#N/A", 'calcext:value-type="error"')),
        columns='<table:table-column table:default-cell-style-name="ce1"/>',
    )
    assert load(content, "--skip-bad-rows", name="a.ods")["rejected"] == 1
    assert (who("city = Rome"), who('zip = "02134"')) == (["00071", "00072"], ["00071"])


def test_an_xlsb_file_is_refused(refused):
    content = zipped({"xl/workbook.bin": b"", "xl/_rels/workbook.bin.rels": "<Relationships/>"})
    assert "XLSB workbook. Save it as XLSX" in refused(content, "--tag", "t", name="a.xlsb")


def test_a_merged_amount_is_not_summed_twice(load, refused):
    rows, flags = [["id", "n"], [1, 5], [1, 6]], ("--column", "n=sum")
    assert "merged" in refused(formatted(rows, merged=["B2:B3"]), *flags, name="a.xlsx")
    load(formatted(rows, merged=["A2:A3"]), *flags, name="a.xlsx")
    assert who("n = 11") == ["1"]
