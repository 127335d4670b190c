"""Finding the shots in a text file: a plain list, or one column of a table."""

import csv
import itertools
import re
from collections.abc import Iterator

from mdsbench.inputs.cells import ERROR_CELL, is_comment, is_error, is_missing, without_comment
from mdsbench.inputs.shot_numbers import Shots, is_grouped, span, words
from mdsbench.inputs.source import Source, shown

Row = tuple[int, list[str]]
_SAMPLE = 200  # rows that decide the layout
_HEADER = re.compile(r"(shot|pulse|discharge)(s|n|nos?|nr|num|numbers?|id|list)?")
_SUMMARY = {"total", "totals", "grand total", "sum", "mean", "average", "count"}
_NAME_IT = "Put a header `shot` over the column of shots, or write one shot a line"


def read_shot_table(source: Source, shots: Shots) -> None:
    lines = source.text.split("\n")
    if re.fullmatch(r'"?sep=."?', lines[0].strip()):  # Excel's hint
        lines[0] = ""
    for n, line in enumerate(lines):
        if is_comment(source, n + 1, line):
            lines[n] = ""
    filled = ((n, line) for n, line in enumerate(lines, 1) if line.strip(' \t,;|"'))
    sample = list(itertools.islice(filled, _SAMPLE))
    start, delimiter, header = _find_header(source, sample)
    if not header:
        start = next((n for n, line in sample if _holds_data(line)), len(lines) + 1) - 1
    last_title = start - 1 if header else start
    titles = [(n, line) for n, line in sample if n <= last_title]
    for n, line in titles:
        if re.fullmatch(r"[-+]?[0-9]\S*|[^ -~]+[0-9][-0-9,; ]*", line.strip()):
            shots.add(n, line.strip())  # a mistyped shot is no title
        source.note(n, f"ignored the heading {shown(line.strip())}")
    if sum(map(bool, header)) > 1 or (header and not header[0]):
        _read_column(shots, _rows(source, lines, start, delimiter), header, delimiter)
        return
    body = [(n, without_comment(line).strip()) for n, line in sample if n > start]
    delimiter = next((d for d in "\t;|," if any(d in line for _, line in body)), "")
    _refuse_grouped(source, body)
    rows = list(itertools.islice(_rows(source, lines, start, delimiter, bare=True), _SAMPLE))
    column = _guess_column(source, rows, _split(titles[-1][1], delimiter) if titles else [])
    for n, cells in _rows(source, lines, start, delimiter, bare=True):
        if column is not None:
            _add_row(shots, n, cells, column)
        elif len(cells) > 1 and is_grouped(delimiter.join(cells)) and len(cells[0]) < 3:
            shots.add(n, delimiter.join(cells))
        else:
            for cell in filter(None, cells):
                _add_cell(shots, n, cell, several=True)


def _split(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        return words(line)
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return [line]


def _is_header(cell: str) -> bool:
    return bool(_HEADER.fullmatch(re.sub(r"[\W_]", "", cell.lower())))


def _holds_data(line: str) -> bool:
    cells = [cell.strip(" \"'[]") for cell in re.split(r"[\t;|,]", without_comment(line))]
    if cells == ["", "0"]:  # how pandas heads a series that has no name
        return False
    first = next(iter(words(cells[0])), "")
    return bool(span(first) or any(map(span, cells)) or ERROR_CELL.search(line))


def _find_header(source: Source, sample: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
    """The last line above the data that names a column of shots."""
    found: tuple[int, str, list[str]] = (0, "", [])
    for index, (n, line) in enumerate(sample[:30]):
        if _holds_data(line) and found[0]:
            break
        below = "\n".join(text for _, text in sample[index + 1 : index + 6])
        splits = [(d, _split(line, d)) for d in "\t;|," if d in line]
        if not splits:
            spaced = not _is_header(line) and len(words(below.split("\n")[0])) >= len(line.split())
            splits = [("", line.split() if spaced and "," not in below else [line])]
        for delimiter, cells in sorted(splits, key=lambda split: len(split[1])):
            named = [cell for cell in cells if _is_header(cell)]
            # Neither the row `1200,shot` nor the title `Shots, March` is a header.
            if not named or any(map(span, cells[:1])) or (delimiter not in below and below):
                continue
            if len(named) > 1:
                raise source.fault(
                    n, f"{shown(named[0])} and {shown(named[1])} may both hold shots. Rename one"
                )
            found = (n, delimiter, cells)
    return found


def _rows(
    source: Source, lines: list[str], start: int, delimiter: str, *, bare: bool = False
) -> Iterator[Row]:
    body: Iterator[str] = itertools.islice(lines, start, None)
    if bare or not delimiter:  # under a header, # may be a cell's own text
        body = map(without_comment, body)
    if not delimiter:
        for n, line in enumerate(body, start + 1):
            if line.isdigit():
                yield n, [line]
            elif cells := words(line.replace('"', "")):
                yield n, cells
        return
    ended = (line + "\n" for line in body)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    n = start + 1
    try:
        for cells in reader:
            if start + reader.line_num > n:
                _note_swallowed_rows(source, n, cells)
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield n, cells
            n = start + reader.line_num + 1
    except csv.Error as error:
        raise source.fault(
            n, f"cannot read this row ({error}). Check its quotes, or write one shot a line"
        ) from None


def _note_swallowed_rows(source: Source, line: int, cells: list[str]) -> None:
    """Two stray quotes, such as ditto marks, make one cell of all the rows between them."""
    for cell in cells:
        if any(map(_holds_data, cell.split("\n")[1:])):
            source.note(line, f"took {shown(cell)} for one cell, since it is in quotes")


def _read_column(shots: Shots, rows: Iterator[Row], header: list[str], delimiter: str) -> None:
    column = next(index for index, cell in enumerate(header) if _is_header(cell))
    for n, cells in rows:
        # Surplus cells mean that the columns have shifted, unless they are a remark's words.
        shifted = any(cells[len(header) :]) and (column or len(cells[0]) < 4)
        if shifted or (not delimiter and column and len(cells) < len(header)):
            raise shots.source.fault(
                n,
                f"this row has {len(cells)} cells under a header of {len(header)}. "
                "Save the file as CSV, with no thousands separators",
            )
        _add_row(shots, n, cells, column)


def _add_row(shots: Shots, line: int, cells: list[str], column: int) -> None:
    if cells[0].lower().rstrip(":") in _SUMMARY:  # a spreadsheet sums the shots too
        shots.source.note(line, f"ignored the row {shown(cells[0])}")
    else:
        _add_cell(shots, line, cells[column] if column < len(cells) else "")


def _add_cell(shots: Shots, line: int, cell: str, *, several: bool = False) -> None:
    if cell.isdigit() or is_error(cell):
        shots.add(line, cell)
    elif is_missing(cell):
        shots.source.note(line, "ignored a row with no shot")
    elif _is_header(cell):
        shots.source.note(line, "ignored a repeated header")
    else:
        cell = without_comment(cell).strip(" '[]")
        for word in words(cell) if several and not is_grouped(cell) else [cell]:
            shots.add(line, word)


def _refuse_grouped(source: Source, body: list[tuple[int, str]]) -> None:
    for n, line in body:
        # 100,101,102 is a list. 100,101 and 1,120,815,012 could be either.
        if is_grouped(line) and not (len(line) > 7 and line[:3].isdigit() and len(body) == 1):
            raise source.fault(
                n,
                f"{shown(line)} could be one shot with a thousands separator, or several. "
                "Write plain digits, one shot a line",
            )


def _guess_column(source: Source, rows: list[Row], title: list[str]) -> int | None:
    """The only column of a headless table that can hold shots, or None if all cells do."""
    wide = [(n, cells) for n, cells in rows if sum(map(bool, cells)) > 1]
    if not wide:
        return None
    line, width = wide[0][0], max(len(cells) for _, cells in rows)
    others = (cell for _, cells in rows for cell in cells if not (cell.isdigit() or is_error(cell)))
    numeric = all(span(word.strip("'[]")) for cell in others for word in words(cell))
    if numeric and len(rows) == 1 and len(title) != width:
        return None
    columns = [[c[i] if i < len(c) else "" for _, c in rows] for i in range(min(width, 200))]
    has_row_numbers = len(rows) > 1 and any(
        columns[0] == [str(n + first) for n in range(len(rows))] for first in (0, 1)
    )
    if numeric and not has_row_numbers and len(title) != width and _is_wrapped_list(rows):
        return None
    candidates = range(1 if has_row_numbers else 0, len(columns))
    likely = [index for index in candidates if _may_hold_shots(columns[index])]
    headed = len(title) == width and all(title[1:]) and not (has_row_numbers and width == 2)
    if len(likely) != 1 or headed:
        raise source.fault(line, f"cannot tell which column holds the shots. {_NAME_IT}")
    lengths = {len(cell) for cell in columns[likely[0]][:2] if not is_error(cell)}
    if len(wide) == 1 and line == rows[0][0] and len(lengths) > 1:
        raise source.fault(line, "this could be a title or a shot. Put # before any text")
    source.note(line, f"no header names the shots, so column {likely[0] + 1} was taken")
    return likely[0]


def _may_hold_shots(column: list[str]) -> bool:
    """Whether most cells are shots or ranges, and at least one is a plain whole number."""
    shots = [cell for cell in column if span(cell)]
    filled = [cell for cell in column if cell and not is_error(cell)]
    return 2 * len(shots) > len(filled) and any(cell.removesuffix(".0").isdigit() for cell in shots)


def _is_wrapped_list(rows: list[Row]) -> bool:
    """Whether the rows are a list with several shots a line, and no table of numbers."""
    table = [
        [s for c in cells for w in words(c) if (s := span(w.strip("'[]")))] for _, cells in rows
    ]
    spans = [each for row in table for each in row]
    if any(first != last for row in table for first, last in row[1:]):
        return True
    rising = all(a[1] < b[0] for a, b in itertools.pairwise(spans))
    widths = {len(cells) for _, cells in rows}
    if len(widths) == 1:
        return rising and widths != {2}  # pairs may be the ends of ranges
    leading = {len(str(first)) for row in table for first, _ in row[:1]}
    return rising or all(len(str(first)) in leading for first, _ in spans)
