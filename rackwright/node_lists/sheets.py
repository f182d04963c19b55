"""Tables in CSV and xlsx files: the headings under the title rows, and the rows under those."""

import codecs
import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rackwright.node_lists.columns import IDENTIFYING, Reading, as_text
from rackwright_common.errors import Invalid

Cells = list[tuple[str, object]]
_Rows = list[tuple[int, Sequence[object]]]  # Each with its number.
_HEADINGS_WITHIN, _MOST_COLUMNS, _LARGEST_UNPACKED = 50, 256, 64 * 2**20
_NO_HEADINGS = (
    "{}: no row has headings such as name, BMC address, MAC or serial number. "
    "Say what yours mean, such as --column 'Rechner=name'."
)


def from_csv(path: Path, reading: Reading) -> Iterator[tuple[str, Cells]]:
    text = _decoded(path.read_bytes())
    start = "\n".join(text.splitlines()[:_HEADINGS_WITHIN])
    delimiter = max(
        ",;\t|", key=lambda each: _headings(_csv_rows(path, start, each, strict=False), reading)[0]
    )
    rows = _csv_rows(path, text, delimiter, strict=True)
    score, at = _headings(rows, reading)
    if not score:
        raise Invalid(_NO_HEADINGS.format(path.name))
    return _table(path.name, rows[at:], reading)


def from_xlsx(path: Path, reading: Reading) -> Iterator[tuple[str, Cells]]:
    """Every visible sheet that has headings."""
    sheets, found = _sheets(path, reading), False
    if absent := [title for title in reading.sheets if title not in sheets]:
        raise Invalid(f"{path.name} has no sheet {absent[0]}. It has: {', '.join(sheets)}.")
    for title, rows in sheets.items():
        if reading.sheets and title not in reading.sheets:
            continue
        score, at = _headings(rows, reading)
        if score:
            found = True
            yield from _table(
                f"{path.name}, sheet {title}" if len(sheets) > 1 else path.name, rows[at:], reading
            )
        elif rows:
            reading.note(f"The sheet {title} has no headings that name machines, and is left out.")
    if not found:
        raise Invalid(_NO_HEADINGS.format(path.name))


def _decoded(raw: bytes) -> str:
    for marks, encoding in (
        ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
        ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ):
        if raw.startswith(marks):
            return raw.decode(encoding, errors="replace")
    if b"\0" in raw[:2]:
        return raw.decode("utf-16-le" if raw[0] else "utf-16-be", errors="replace")
    try:
        return raw.decode("utf-8-sig").rstrip("\x1a")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")  # What Excel saves as plain "CSV".


def _csv_rows(path: Path, text: str, delimiter: str, *, strict: bool) -> _Rows:
    """Rows are numbered as a spreadsheet shows them."""
    rows: _Rows = []
    lines = [line.rstrip(" ") + "\n" for line in io.StringIO(text, newline=None).read().split("\n")]
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
            rows.append((len(rows) + 1, cells))
    except csv.Error as error:
        if strict:
            raise Invalid(f"{path.name}, row {len(rows) + 1}: check its quotes ({error}).") from None
    return rows


def _sheets(path: Path, reading: Reading) -> dict[str, _Rows]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _LARGEST_UNPACKED:
                raise Invalid(f"{path.name} unpacks to more than {_LARGEST_UNPACKED} bytes.")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book, formulas = (openpyxl.load_workbook(file, data_only=values) for values in (True, False))
    except Invalid:
        raise
    except Exception as error:  # A damaged workbook can make openpyxl raise anything.
        raise Invalid(
            f"{path.name} is not an xlsx workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from None
    sheets: dict[str, _Rows] = {}
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        # Not iter_rows, which would make a cell for every empty one that has a format.
        rows: dict[int, dict[int, object]] = {}
        for (row, column), cell in sheet._cells.items():
            if cell.value is not None and column <= _MOST_COLUMNS:
                rows.setdefault(row, {})[column] = cell.value
            elif cell.data_type == "n" and formulas[sheet.title].cell(row, column).data_type == "f":
                reading.note(
                    f"The sheet {sheet.title} has formulas with no saved value, which are read as empty. "
                    "Open and save it in a spreadsheet."
                )
        for merged in sheet.merged_cells.ranges:  # A rack's name often spans its machines' rows.
            if (value := rows.get(merged.min_row, {}).get(merged.min_col)) is not None:
                for row in rows.keys() & range(merged.min_row, merged.max_row + 1):
                    rows[row][merged.min_col] = value
        sheets[sheet.title] = [
            (row, [cells.get(n + 1) for n in range(max(cells))]) for row, cells in sorted(rows.items())
        ]
    return sheets


def _headings(rows: _Rows, reading: Reading) -> tuple[int, int]:
    """How many headings the best row has that we know, and where it is."""
    best = 0, 0
    for at, (_, cells) in enumerate(rows[:_HEADINGS_WITHIN]):
        meanings = {reading.meaning(as_text(cell)) for cell in cells[:_MOST_COLUMNS]} - {None}
        if meanings & IDENTIFYING and len(meanings) > best[0]:
            best = len(meanings), at
    return best


def _table(source: str, rows: _Rows, reading: Reading) -> Iterator[tuple[str, Cells]]:
    headings = [as_text(cell) for cell in rows[0][1]]
    for number, cells in rows[1:]:
        place, texts = f"{source}, row {number}", [as_text(cell) for cell in cells]
        filled = [text for text in texts if text]
        if not filled or filled == [heading for heading in headings if heading] or texts[0].startswith("# "):
            continue
        if any(texts[len(headings) :]):
            raise Invalid(
                f"{place}: it has more cells than there are headings. Does a value hold the separator?"
            )
        if (
            len(filled) == 1
            and texts[0]
            and " " in filled[0]
            and len(headings) > 2
            and reading.meaning(headings[0]) != "mac"
        ):
            reading.note(f"{place} is taken for a title, and is left out.")
            continue
        yield (
            place,
            [
                (heading or f"column {at + 1}", cell)
                for at, (heading, cell) in enumerate(zip(headings, cells, strict=False))
                if heading or texts[at]
            ],
        )
