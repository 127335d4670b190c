"""A report as plain text in tables and lists. The formats only render it."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    align: str
    """A letter for each column: l for words, which may wrap, and r for figures."""
    rows: list[list[str]]


@dataclass(frozen=True)
class Layout:
    heading: list[str]
    tables: list[Table]
    notes: list[str] = field(default_factory=list)
