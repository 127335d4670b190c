"""Telling rows from comments. The cell of a formula that failed starts with # too."""

import re
from collections.abc import Iterator

from mdsbench.inputs.source import Source, shown

_LETTER = "A-Z\u00c0-\u00de\u0100-\u017e\u0386-\u03a9\u0410-\u042f"  # Latin, Greek, Cyrillic
_COMMON = (
    rf"#[{_LETTER}]/[{_LETTER}]!?"
    r"|#(?i:N/A|NV|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|WERT|BEZUG)!)"
    r"|(?:Err|Errore?|Erro|Fehler|Fout) ?:[57][0-9]{2}"
)
_RARE = rf"#[¡¿]?[{_LETTER}_./0]{{2,20}}[!?]|#(?:GETTING_DATA|HIÁNYZIK|NENÍ_K_DISPOZICI|YOK)"
ERROR_CELL = re.compile(
    rf"""(?<![^\s,;|"'])(?:{_COMMON})(?![^\s,;|"'])"""
    # A comment such as #WHY? has the shape of the others, so they count only as whole cells.
    rf"""|(?:^|(?<=[\t,;|])) *["']?(?:{_RARE})["']? *(?=[\t,;|]|$)"""
    # A column that is too narrow is copied as ####. Alone on a line, that is a ruler.
    r"""|^"?#{3,}"?(?=[\t,;|]+[^\s,;|])|(?<=[\t,;|])"?#{3,}"?(?=[\t,;|]|$)"""
)
_MISSING = {"", "na", "n/a", "nan", "null", "none", "<na>", "-"}
_HASH = re.compile(r'^[\s"]*#|\s#')
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t])"(?:[^"]|"")*+$')
_LONGEST_CELL = 4_000
_LIKE_A_ROW = re.compile(r'\s*(?:"?#[0-9]|"#(?:[^"]|"")*"[\t,;]+"?[^\s,;"])')


def is_error(cell: str) -> bool:
    return bool(ERROR_CELL.match(cell) or re.fullmatch("#{3,}", cell))


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or says in some program's way that it has no value."""
    return cell.lower() in _MISSING or is_error(cell)


def without_comment(line: str) -> str:
    """The line up to the first # that follows a space or nothing, and is no error cell."""
    if "#" not in line:
        return line
    comment = _HASH.search(ERROR_CELL.sub(lambda cell: "?" * len(cell[0]), line))
    return line[: comment.start()] if comment else line


def is_comment(source: Source, n: int, line: str) -> bool:
    """Whether the line is all comment. One that could be a row, as `#41200` could, gets a note."""
    if "#" not in line or without_comment(line):
        return False
    if _LIKE_A_ROW.match(line):
        source.note(n, f"took {shown(line.strip())} for a comment")
    return True


def filled_rows(source: Source) -> Iterator[tuple[int, str]]:
    """Yields each row that is neither blank nor a comment, with the number of its first line."""
    lines = enumerate(source.text.split("\n"), 1)
    for n, row in lines:
        if (
            not row.strip(' \t,;"')
            or re.match(r'[\s"]*sep=."?$', row)
            or is_comment(source, n, row)
        ):
            continue
        # A spreadsheet's cell may run over several lines.
        while row.count('"') % 2 and _OPEN_QUOTE.search(row):
            more = next(lines, None)
            if more is None or len(row) > _LONGEST_CELL:
                raise source.fault(n, "a quote is never closed. Close it")
            if re.match(r'[^"]*[,;\t]', more[1]):  # Two ditto marks swallow a row in this way.
                source.note(more[0], f"took this line for part of a quoted cell of line {n}")
            row += " " + more[1]
        yield n, row
