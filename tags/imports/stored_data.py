"""Uploads and their jobs as stored data: finding erased users in them, and removing those.

A file is searched as the importer reads it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db import transaction
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from core.stored_data import StoredData
from jobs import running
from jobs.models import Job
from tags import formats
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.formats import headers, text, typed_cells
from tags.formats.source import Findings, HiddenRows, NoRows, Problem, Source
from tags.formats.table import Table
from tags.imports import importing, planning, reports, saved_options, uploads
from tags.imports.drafting import UserSets
from tags.imports.id_resolver import FIRST_PROVISIONAL
from tags.imports.importing import File
from tags.imports.options import Lookalikes, Options
from tags.models import ColumnTag, Recipe, Upload
from tags.query import text_keys
from tags.query.names import name_key
from tags.store import compaction, ids
from tags.store.id_ranges import as_integer
from tags.store.match_keys import BLANKS, DECIMAL, match_key, plain
from tags.users.near_values import phone_keys
from tags.users.own_texts import OwnTexts

# Such a number is an ID only in the ID column. Elsewhere it is an age, an amount or a line.
SHORT_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]+)?")
_BETWEEN_WORDS = r"""[\s,;:<>()\[\]{}"=?/|“”，；：（）]+"""
_QUOTED = re.compile("“([^“”]*)”")
_PHONE_CELL = r"""^(?:tel:)?['="+ (]*[0-9][0-9 ().,/\x{2010}-\x{2015}-]{6,}"?$"""
_SHOWN = 80  # Messages and previews cut a cell short.


class TextMentions:
    """Whether cells are some users' own texts. A phone number may be written in any way."""

    def __init__(self, own: OwnTexts) -> None:
        keys = {key for key in own.keys if not SHORT_NUMBER.fullmatch(key)}
        cut = {name_key(shown) for key in keys for shown in _as_shown(key)}
        self._keys = pa.array(keys | cut, pa.string())
        self._phones = pa.array(own.phones, pa.string())
        self._near = phone_keys(self._phones, given=True)["key"]

    def __bool__(self) -> bool:
        return bool(len(self._keys) or len(self._phones))

    def among(self, cells: pa.Array) -> bool:
        if not (self and len(cells)):
            return False
        keys = text_keys.keys(pc.utf8_trim(cells, BLANKS))
        if pc.any(pc.is_in(keys, self._keys)).as_py():
            return True
        if not len(self._phones):
            return False
        numbers = keys.filter(pc.match_substring_regex(keys, _PHONE_CELL))
        whole = pc.replace_substring_regex(numbers, DECIMAL, r"\1")
        digits = pc.replace_substring_regex(whole, "[^0-9]", "")
        near = pc.is_in(phone_keys(numbers)["key"], self._near)
        return bool(pc.is_in(digits, self._phones).true_count or pc.any(near).as_py())


def _as_shown(key: str) -> Sequence[str]:
    """In a preview and in a message, where that differs."""
    whole = len(key) <= _SHOWN and key.isprintable()
    return () if whole else (key[:_SHOWN], quoted(key).strip("“”…"))


class Mentions:
    """Whether cells or messages name some users, by a whole ID or text however it is spelled."""

    def __init__(self, user_ids: Sequence[str], texts: OwnTexts) -> None:
        self.ids, self._texts = user_ids, TextMentions(texts)
        self.keys = set(map(match_key, user_ids))
        self._distinctive = {key for key in self.keys if not SHORT_NUMBER.fullmatch(key)}
        self._beginnings = {key[:_SHOWN] for key in self.keys if len(key) > _SHOWN}
        self._outlines = _outlines(pa.array(user_ids, pa.string()))

    def among_ids(self, cells: pa.Array, *, lookalikes: bool = False) -> bool:
        """With `lookalikes`, letter case and leading zeros make no difference."""
        alike = self._alike(cells)
        return any(alike) if lookalikes else _any_in(self.keys, alike)

    def among_values(self, cells: pa.Array) -> bool:
        """As a whole cell or, for an e-mail address, as a word in one."""
        if not (self._distinctive or self._texts):
            return False
        sentences = cells.filter(pc.match_substring(cells, "@"))
        words = pc.utf8_trim(pc.split_pattern_regex(sentences, _BETWEEN_WORDS).flatten(), ".'")
        if self._texts.among(cells) or self._texts.among(words):
            return True
        return _any_in(self._distinctive, [*self._alike(cells), *self._alike(words)])

    def in_texts(self, texts: Iterable[str]) -> bool:
        """As one of these messages or cells, or a word or a quotation in one."""
        pieces = [
            piece.rstrip("…").encode(errors="replace").decode()
            for text in texts
            for piece in (text, *_QUOTED.findall(text), *re.split(_BETWEEN_WORDS, text))
        ]
        cut = not self._beginnings.isdisjoint(map(match_key, pieces))
        cells = pa.array(pieces, pa.string())
        return cut or self.among_ids(cells) or self._texts.among(cells)

    def _alike(self, cells: pa.Array) -> list[str]:
        """The few cells that may match. The rest never become Python objects."""
        return cells.filter(pc.is_in(_outlines(cells), self._outlines)).to_pylist()


def _any_in(keys: set[str], cells: list[str]) -> bool:
    return any(match_key(cell) in keys or plain(cell) in keys for cell in cells)


def _outlines(texts: pa.Array) -> pa.Array:
    """Equal for all spellings of an ID, and for few others."""
    whole = pc.replace_substring_regex(pc.utf8_trim(texts, BLANKS), DECIMAL, r"\1")
    return pc.utf8_ltrim(pc.utf8_lower(pc.utf8_trim(whole, f"{BLANKS}='`\"")), "0")


class Imports(StoredData):
    backed_up = (Recipe, ColumnTag)
    not_backed_up = (Upload,)

    def expire(self) -> None:
        uploads.tidy()

    def before_erasure(self, positions: Mapping[str, int]) -> None:
        """Jobs may quote a file that is gone. One that is still here has been searched."""
        if not (ended := list(Job.ended().values_list("pk", flat=True))):
            return
        mentions = Mentions(list(positions), OwnTexts(Bitmap.of(list(positions.values()))))
        searched = {each.key for each in Upload.objects.all() if uploads.path_of(each).exists()}
        for pk in ended:
            for job in Job.objects.filter(pk=pk):
                summary = reports.from_result(job.result) if "summary" in job.result else {}
                texts = _texts([summary, job.error])
                if job.arguments.get("key") not in searched and mentions.in_texts(texts):
                    _forget_cells(job)

    def clean_up(self) -> None:
        """An import that is under way keeps its file until it ends."""
        for upload in Upload.objects.filter(holds_erased=True).select_related("job", "preview"):
            if upload.job and upload.job.active:
                continue
            if upload.preview:
                running.cancel(upload.preview)
            jobs = Job.objects.filter(arguments__key=upload.key)
            for job in jobs:
                _forget_cells(job)
            for path in uploads.files_of(upload):
                path.unlink(missing_ok=True)
            if upload.job and upload.job.state == Job.State.DONE:
                Upload.objects.filter(pk=upload.pk).update(holds_erased=False)  # Its counts stay.
            else:
                with transaction.atomic():
                    upload.delete()
                    jobs.delete()  # What they took for a header may have been an ID.
                    compaction.note()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _forget_cells(job: Job) -> None:
    withheld = _("The details are gone, because they may have named a user who has been erased.")
    before = job.result, job.error
    if "summary" in job.result:
        summary = reports.without_cells(reports.from_result(job.result), withheld)
        job.result = reports.as_result(summary)
    job.error = job.error and withheld
    if (job.result, job.error) != before:
        with transaction.atomic():
            job.save(update_fields=["result", "error"])
            compaction.note()


def uploads_holding(user_ids: Sequence[str], texts: OwnTexts) -> list[Upload]:
    """The uploads whose files may name any of these users."""
    if not (stored := list(Upload.objects.order_by("pk"))):
        return []
    mentions = Mentions(user_ids, texts)
    return [upload for upload in stored if _may_hold(upload, mentions)]


def _may_hold(upload: Upload, mentions: Mentions) -> bool:
    """A file that cannot be read may hold anyone."""
    options = Options(**upload.options)
    if (found := _search(uploads.file_of(upload), options, mentions)) is not None:
        return found
    # The file goes when it has been imported, and only its rejected rows stay.
    as_rejects = Options(id_column=options.id_column, lookalikes=options.lookalikes)
    rejected = (File(path, "rejected.csv") for path in uploads.files_of(upload))
    return any(_search(file, as_rejects, mentions) for file in rejected)


def _search(file: File, options: Options, mentions: Mentions) -> bool | None:
    """None if the file is gone."""
    options = replace(options, hidden_rows=HiddenRows.KEEP)
    try:
        if not file.path.stat().st_size:
            return False
        with importing.opened(file, options) as source:
            content = importing.read(source)
            if isinstance(content, UserSets):
                return _in_sets(content, mentions)
            if mentions.among_values(pa.array(source.findings.asides, pa.string())):
                return True
            titled = "header" in formats.readable()[source.findings.format].options
            if titled and source.findings.encoding and content.sample:  # A title may name one.
                with text.opened(source, exact=True) as lines:
                    above = islice(lines.lines(), content.sample[0].line - 1)
                    if mentions.among_values(pa.array(map(str.strip, above), pa.string())):
                        return True
            tables = chain([content], _other_sheets(source))
            return any(_in_table(table, options, mentions) for table in tables)
    except (Refusal, OSError):
        return True if file.path.exists() else None


def _in_sets(content: UserSets, mentions: Mentions) -> bool:
    large: set[str] = set()

    def locate(texts: Sequence[str]) -> Integers:
        large.update(mentions.keys.intersection(texts))
        return np.full(len(texts), FIRST_PROVISIONAL)

    try:
        sets = content.read(Options(tag="list"), locate)
    except Problem:  # It names its own tags.
        sets = content.read(Options(), locate)
    small = Bitmap.of([at for at in map(as_integer, mentions.ids) if at != ids.UNKNOWN])
    return bool(large) or any(users & small for users in sets.values())


def _other_sheets(first: Source) -> Iterator[Table]:
    for sheet in (name for name in first.findings.sheets if name != first.findings.sheet):
        source = replace(first, options=replace(first.options, sheet=sheet), findings=Findings())
        with suppress(NoRows):
            yield cast(Table, importing.read(source))


def _in_table(table: Table, options: Options, mentions: Mentions) -> bool:
    id_columns = _id_columns(table, options)
    lookalikes = options.lookalikes == Lookalikes.SAME

    def in_column(at: int, cells: pa.Array) -> bool:
        if table.types and typed_cells.is_opaque(table.types[at]):  # A list's items are quoted.
            cells = pc.split_pattern(cells, '"').flatten()
        among_ids = at in id_columns and mentions.among_ids(cells, lookalikes=lookalikes)
        return among_ids or mentions.among_values(cells)

    if any(in_column(at, pa.array([name])) for at, name in enumerate(table.names)):
        return True
    for batch in table.batches():
        surplus = pa.array(chain.from_iterable(batch.surplus.values()), pa.string())
        if mentions.among_ids(surplus) or mentions.among_values(surplus):
            return True
        if any(in_column(at, batch.cells(at).distinct) for at in range(len(batch.columns))):
            return True
    return False


def _id_columns(table: Table, options: Options) -> Sequence[int]:
    """All of them, where the importer would ask. A matched table may have IDs too."""
    if options.match_attribute:
        return [at for at, name in enumerate(table.names) if headers.is_id_name(name)]
    try:
        layout = saved_options.recall(table, planning.describe(table, options))
        return [planning.id_column(table, layout)]
    except Refusal:
        return range(len(table.names))
