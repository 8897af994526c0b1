"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.files import MIB, StrPath, describe_size, open_input, text_encoding

_DELIMITERS = ",;\t|"
_TITLE_LINES_MAX = 50
_LINE_MAX = MIB

# Cells that a spreadsheet leaves as they are: small whole numbers, words that are not dates or
# truth values, and our timestamps. It would run, round or reformat many of the others.
_PLAIN = re.compile(
    r"[1-9][0-9]{0,10}|[0-9-]{10}T[0-9:]{8}Z"
    r"|(?!(?:true|false)$|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ 0-9]+$)"
    r"[^\W\d_].*|",
    re.IGNORECASE,
)


class Row(NamedTuple):
    place: str
    """For messages: "line 3 of devices.csv"."""
    cells: dict[str, str]
    """By column, for the columns that were asked for and that the file has."""


def write_table(file: BinaryIO, rows: Iterable[Sequence[str]]) -> None:
    """Write UTF-8 with a BOM. An apostrophe goes before every cell that must be kept as text."""
    file.write(codecs.BOM_UTF8)
    writer = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_ALL)
    writer.writerows(
        [cell if _PLAIN.fullmatch(cell) else f"'{cell}" for cell in row] for row in rows
    )


def guess_encoding(path: StrPath) -> str:
    """By the BOM; else UTF-8 if the file is that; else what Excel uses in western Europe."""
    with open_input(path) as file:
        if not file.seekable():
            raise SignUpdateError(f"{path} is a pipe: save it as a file, or give --encoding")
        head = file.read(4)
        if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return text_encoding(head)
        if head[1::2] == b"\0\0":
            return "utf-16-le"
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            decoder.decode(head)
            while (chunk := file.read(MIB)) and b"\0" not in chunk:
                decoder.decode(chunk)
        except UnicodeDecodeError:
            return "cp1252"
    return "utf-8-sig"


def read_table(
    path: StrPath,
    encoding: str,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    *,
    bare_list: bool = False,
) -> Iterator[Row]:
    """The rows below the first that has the `required` headings, less the empty ones.

    `columns` gives the headings that each column may have, in lower case, without spaces or
    punctuation. With `bare_list`, a file that has no headings is one column, a cell on each line.
    """
    lines = _lines(path, encoding)
    head = list(islice(lines, _TITLE_LINES_MAX))
    if head and head[0].startswith(("PK\3\4", "ÐÏ")):
        raise SignUpdateError(f"{path} is a workbook: save the sheet as CSV")
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            headings = _headings(line, delimiter, columns)
            if set(required) <= set(headings):
                body = chain(head[number:], lines)
                return _rows(path, body, number, delimiter, headings, columns)
    if bare_list:
        return _rows(path, chain(head, lines), 0, "\0", list(required), {})
    wanted = " and ".join(f"'{name}'" for name in required)
    raise SignUpdateError(f"{path} needs a row of headings, with {wanted}, near its top")


def _lines(path: StrPath, encoding: str) -> Iterator[str]:
    with open_input(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, errors="replace")
        except LookupError:
            raise SignUpdateError(f"unknown text encoding '{encoding}'") from None
        while line := text.readline(_LINE_MAX + 1):
            if len(line) > _LINE_MAX:
                raise SignUpdateError(f"{path} has a line of over {describe_size(_LINE_MAX)}")
            yield line.lstrip("\ufeff")


def _column(heading: str, columns: Mapping[str, Sequence[str]]) -> str:
    word = re.sub(r"[\W_]", "", heading.lower())
    return next((name for name, words in columns.items() if word in words), "")


def _headings(line: str, delimiter: str, columns: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    # With the wrong delimiter, "serial;" would pass for one heading.
    return [_column(cell, columns) if not set(cell) & set(_DELIMITERS) else "" for cell in cells]


def _rows(
    path: StrPath,
    lines: Iterable[str],
    skipped: int,
    delimiter: str,
    headings: list[str],
    columns: Mapping[str, Sequence[str]],
) -> Iterator[Row]:
    for name in filter(None, headings):
        if headings.count(name) > 1:
            raise SignUpdateError(f"{path} has two columns that could be '{name}': rename one")
    # Lax about text after a closing quote, which is only ever a space. A quote that is never closed
    # swallows the lines below, and no column takes such a cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    place = f"line {skipped + 1} of {path}"
    try:
        for row in reader:
            if any(cell.strip() for cell in row[len(headings) :]):
                raise SignUpdateError(f"{place} has more cells than there are headings")
            if any(cell.count("\n") > 1 and cell.count(delimiter) >= len(headings) for cell in row):
                raise SignUpdateError(f"{place} opens a quotation mark that it does not close")
            row += [""] * (len(headings) - len(row))
            cells = {name: _text(cell) for name, cell in zip(headings, row, strict=False) if name}
            repeated = len(cells) > 1 and all(
                _column(cell[:40], columns) == name for name, cell in cells.items()
            )
            if any("\ufffd" in cell for cell in cells.values()):
                raise SignUpdateError(f"{place} has unreadable text: save the file as UTF-8 CSV")
            if any(cells.values()) and not repeated:
                yield Row(place, cells)
            place = f"line {skipped + reader.line_num + 1} of {path}"
    except csv.Error as error:
        raise SignUpdateError(f"{place} is not CSV: {error}") from None


def _text(cell: str) -> str:
    """Undo the two ways of keeping a cell as text: '007 and ="007"."""
    cell = cell.strip()
    if match := re.fullmatch(r'="([^"]*)"', cell):
        return match[1]
    return cell.removeprefix("'")
