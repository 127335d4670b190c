"""`--hosts`: a comma list, a range such as `node[01-16]`, a file, or `slurm`."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.cells import ERROR_CELL, filled_rows, is_error, is_missing, without_comment
from mdsbench.inputs.source import Source, shown
from mdsbench.tdi import syntax

SLURM = "slurm"
MOST_HOSTS = 1024
MOST_BYTES = 1_000_000
_MOST_TITLES = 10
_NAME = re.compile(r"[A-Za-z0-9_][\w.@-]*", re.ASCII)
_HOST_OR_RANGE = re.compile(r"(?:\[[^\]]*\]|[^\s,;])+")
_SCHEDULERS = re.compile(
    r"""(?<=\S)\s+[0-9]+\s+[\w.-]+@\S+(?:\s+\S+)?\s*$     # SGE: node01 4 all.q@node01 UNDEFINED
    | (?<=\S)\s+np=[0-9].*                                # PBS: node01 np=4 bigmem
    | (?<=[\w\]]):[0-9]+(?![^\s,;:])                      # MPICH: node01:4
    | (?<=[^\s:])[\s:]+[a-z][\w-]*\ ?=\ ?\S+              # Open MPI: node01 slots=4
    | (?<![^\s:])[0-9]+\*(?=\w)                           # LSF: 4*node01
    """,
    re.X,
)
"""What schedulers and MPI write beside a host's name."""
_COUNTED = re.compile(r"\s*(?:[^,;\s]+\s+[1-9][0-9]*(?:\s+|$))+")
"""A line that gives each host and then its number of cores."""
_LOGIN = re.compile(r"\b(?:user(?:[-_]?name)?|port) ?= ?\S+")
_NUMBERED = re.compile(r"[A-Za-z][\w-]{0,63}[0-9[]|\w[.@]\w")
"""A word with a number or a domain in it is more like a host than like a heading."""
_ADDRESS = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
_QUANTITY = re.compile(r"[0-9][0-9.-]*(?:[kmgt]i?b|[mg]hz)?", re.I)
_HOST_HEADINGS = (
    *("host", "hostname", "nodename", "nodelist", "node", "machine", "fqdn", "name"),
    *("hosts", "hostnames", "machines", "address", "ip", "nodes"),
)
"""The headers of a column of hosts, with the surest first."""
_OTHER_HEADINGS = ("cores", "cpus", "slots", "count", "memory", "state", "status", "total")
_ONE_A_LINE = "Write one host a line with # before other text, or start with a header `host`"


@dataclass(frozen=True)
class HostList:
    hosts: list[str]
    notes: list[str]


def expand_hosts(text: str) -> list[str]:
    return read_hosts(text).hosts


def read_hosts(text: str) -> HostList:
    source, notes = "--hosts", []
    if text == SLURM:
        text = os.environ.get("SLURM_JOB_NODELIST", "")
        if not text:
            raise MdsbenchError("--hosts slurm needs an allocation. Run it under sbatch or salloc")
    elif "/" in text or os.path.isfile(text):  # noqa: PTH113 (Path raises for a very long list)
        file = Source(text, source, MOST_BYTES, is_file=True)
        patterns = _patterns_in_file(file)
        if repeats := len(patterns) - len(set(patterns)):
            file.note(0, f"a host counts once, so {repeats} of {len(patterns)} names were dropped")
        source, text, notes = file.name, " ".join(patterns), file.notes()
    hosts: dict[str, None] = {}
    for pattern in _HOST_OR_RANGE.findall(text):
        hosts |= dict.fromkeys(checked_host(name, source) for name in _expand(pattern, source))
        if len(hosts) > MOST_HOSTS:
            raise _too_many(source)
    if not hosts:
        remedy = f"{source} names no host. Write them as a,b,c or node[01-16]"
        raise MdsbenchError("\n".join([remedy, *notes]))
    return HostList(list(hosts), notes)


def checked_host(name: str, source: str = "--server-host") -> str:
    if not _NAME.fullmatch(name):
        raise MdsbenchError(f"{source}: {name!r} is not a host name. Write a,b,c or node[01-16]")
    if _QUANTITY.fullmatch(name) and not _ADDRESS.fullmatch(name):
        raise MdsbenchError(
            f"{source}: {name!r} is a number, not a host. Write names in full, or as node[01-16]"
        )
    return name


def _patterns_in_file(source: Source) -> list[str]:
    """The hosts and ranges in a list, a scheduler's host file, or a table with a header."""
    # MPI needs no space before a comment.
    spaced = ((n, re.sub(r"(?<=[\w\]])#", " #", row)) for n, row in filled_rows(source))
    lines = [(n, line) for n, row in spaced if _words(line := without_comment(row))]
    for index, (_, line) in enumerate(lines[:_MOST_TITLES]):
        if (column := _column_under_header(source, line, lines[index + 1 :])) is not None:
            for n, title in lines[:index]:
                source.note(n, f"ignored the heading {shown(title.strip())}")
            return column
        if len(_words(line)) == 1 or _NUMBERED.search(line):
            break  # This may be a host, so it is no title.
    rows = {n: words for n, line in lines if (words := _hosts_in(source, n, line))}
    if sign := next(_signs_of_other_text(rows), None):
        raise source.fault(sign[0], f"{sign[1]}. {_ONE_A_LINE}")
    return [word for words in rows.values() for word in words]


def _hosts_in(source: Source, n: int, line: str) -> list[str]:
    """The words of a line or a cell, without the counts and settings of its hosts."""
    if error := ERROR_CELL.search(line):
        before, after = line[: error.start()], ERROR_CELL.sub("", line[error.start() :])
        # Only in a list such as `a,#N/A,b` do hosts follow. Other words remark on the error.
        is_list = re.match(r"\"?[\t,;]", after) and (_words(before) or _NUMBERED.search(after))
        ignored = error[0] if is_list else line[error.start() :]
        source.note(n, f"ignored {shown(ignored.strip())}: an error cell names no host")
        line = before + after if is_list else before
    if login := _LOGIN.search(line):
        source.note(n, f"ignored {shown(login[0])}. Put it in ~/.ssh/config or --launcher")
    line = _SCHEDULERS.sub("", line)
    return _words(line)[::2] if _COUNTED.fullmatch(line) else _words(line)


def _column_under_header(
    source: Source, header: str, lines: list[tuple[int, str]]
) -> list[str] | None:
    """The hosts in the lines, if `header` heads a column of hosts."""
    delimiter = next((each for each in "\t;," if each in header), " ")
    named = _cells(ERROR_CELL.sub("?", header), delimiter)  # #NAME? is not the header `name`.
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in named]
    columns = [headings.index(each) for each in _HOST_HEADINGS if each in headings]
    if not columns or _NUMBERED.search(header):
        return None
    hosts = []
    for n, line in lines:
        if line == header or _words(line)[0].lower().rstrip(":") == "total":
            source.note(n, f"ignored the row {shown(line.strip())}")
            continue
        cells = _cells(line, delimiter)
        if len(headings) == 1:
            cells = [line]
        elif len(cells) != len(headings) and (columns[0] or any(cells[len(headings) :])):
            raise source.fault(
                n,
                f"this row has {len(cells)} cells under a header of {len(headings)}. {_ONE_A_LINE}",
            )
        cell = cells[columns[0]].strip(" \"'")
        if is_missing(cell):
            why = f": {shown(cell)} is an error cell" if is_error(cell) else ""
            source.note(n, f"ignored a row with no host{why}")
        elif re.search(r"[\w\]]\s+\w", cell) and len(headings) > 1:
            raise source.fault(n, f"{cell!r} is not one host. {_ONE_A_LINE}")
        else:
            hosts += _hosts_in(source, n, cell)
    return hosts


def _signs_of_other_text(rows: dict[int, list[str]]) -> Iterator[tuple[int, str]]:
    """Yields each line that plainly holds more than hosts, with the reason."""
    later_words = Counter(word for words in rows.values() for word in words[1:])
    first_words = {words[0] for words in rows.values()}
    numbered = [n for n, words in rows.items() if any(map(_NUMBERED.search, words))]
    for n, words in rows.items():
        for word in words:
            if word.lower() in (*_HOST_HEADINGS, *_OTHER_HEADINGS):
                yield n, f"{word!r} is a heading, not a host"
            elif _QUANTITY.fullmatch(word) and not _ADDRESS.fullmatch(word):
                yield n, f"{word!r} is a number, not a host"
            elif later_words[word] > 1 and word not in first_words and not _NUMBERED.search(word):
                yield n, f"{word!r} stands beside several hosts, so it is no host itself"
        if len(words) > 1 and numbered and n < numbered[0]:
            yield n, f"{' '.join(words)!r} looks like a title"
        if len(words) > 1 and _ADDRESS.fullmatch(words[0]) and not _ADDRESS.fullmatch(words[1]):
            yield n, "an address and its name would count as two hosts"


def _words(text: str) -> list[str]:
    return _HOST_OR_RANGE.findall(re.sub("[\"']", "", text))


def _cells(line: str, delimiter: str) -> list[str]:
    """Splits a row at the delimiters that are outside quotes and a range's brackets."""
    return [cell for cell in syntax.split(line, delimiter) if cell or delimiter != " "]


def _expand(pattern: str, source: str) -> list[str]:
    pieces = re.split(r"\[([^\]]*)\]", pattern)
    choices = [_numbers(piece, source) if n % 2 else [piece] for n, piece in enumerate(pieces)]
    if math.prod(map(len, choices)) > MOST_HOSTS:
        raise _too_many(source)
    return ["".join(parts) for parts in itertools.product(*choices)]


def _numbers(ranges: str, source: str) -> list[str]:
    numbers: list[str] = []
    for each in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", each.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not (match and span):
            raise MdsbenchError(f"{source}: [{ranges}] is not a range. Write it as [01-16,20]")
        if len(numbers) + len(span) > MOST_HOSTS:
            raise _too_many(source)
        numbers += [str(number).zfill(len(match[1])) for number in span]
    return numbers


def _too_many(source: str) -> MdsbenchError:
    return MdsbenchError(f"{source} names more than {MOST_HOSTS} hosts. Use fewer")
