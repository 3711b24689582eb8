"""A whole format in one module: `TOY1`, then a JSON array of the header and one for each row."""

import json

import pyarrow as pa

from tags.formats import Format, text
from tags.formats.table import Table


def read(source):
    with text.opened(source) as file:
        _signature, *lines = file.lines()
    names, *rows = map(json.loads, lines)
    table = pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])
    return Table.from_arrow(table.schema, table.to_batches, len(table))


def write(out, header, batches):
    out.write(f"TOY1\n{json.dumps(header)}\n".encode())
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch), strict=True):
            out.write(f"{json.dumps(row)}\n".encode())


TOY = Format(
    name="toy",
    import_label="Toy file",
    options=("encoding",),
    recognises=lambda source: source.first_line == "TOY1",
    read=read,
    export_label="Toy",
    hint="For trying things",
    extension="toy",
    has_columns=True,
    write=write,
)
