"""All that a command has to say, in the one shape that every format is written from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mdsbench.analysis.answers.findings import Answer, Finding
from mdsbench.analysis.answers.table import Table

if TYPE_CHECKING:
    from mdsbench.report.html.drawing import Chart

Document = dict[str, Any]


@dataclass(frozen=True)
class PageParts:
    """What only a page shows."""

    lead: "Chart | None"
    """The one chart that stands with the answer."""
    charts: Sequence["Chart"] = ()
    folded: Sequence["Chart"] = ()
    """These are shown and printed only if the reader unfolds them."""
    left_out: int = 0
    origin: str = ""
    """When, where and with what it was measured."""
    environment: Sequence[Table] = ()
    notices: Sequence[str] = ()
    how_to_read: str = ""


@dataclass(frozen=True)
class Report:
    """The parts that take long to make are functions, since most formats do not need them."""

    heading: Sequence[str]
    tables: Sequence[Table]
    answer: Answer | None = None
    findings: Sequence[Finding] = ()
    """Those beyond the answer's own."""
    notes: Sequence[str] = ()
    document: Callable[[], object] = dict
    rows: Callable[[], Iterable[Mapping[str, Any]]] = list
    """What JSON and CSV hold."""
    page: Callable[[], PageParts] = lambda: PageParts(None)
