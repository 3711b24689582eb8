"""Flags that several commands take."""

from argparse import ArgumentParser

from tags.imports.options import Format, Header, HiddenRows


def add_layout_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=Format.values, default="", help="default: told from the file")
    add("--encoding", default="", help="for example gb18030 or cp1252; default: detected")
    add("--sheet", default="", help="the workbook's sheet")
    add("--hidden-rows", choices=HiddenRows.values, default="", help="a workbook's hidden rows")
    add("--header", choices=Header.values, default="", help="whether the first line is one")
