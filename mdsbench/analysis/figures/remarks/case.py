"""All of a case's remarks, and the checks that its settings took effect."""

from collections.abc import Iterator

from mdsbench.analysis.figures import copy, endurance, loss, replay
from mdsbench.analysis.figures.group import MB, Figures, total_tally
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis
from mdsbench.analysis.figures.remarks import hosts, passes, tcp, udt
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.words import counted
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.roles import Role
from mdsbench.model.tally import CHANGED, CRASH, DISCONNECTED, TIMEOUT

_LEAST_REAL_SAVING = 0.99
_MOSTLY = 0.5
_FOR_A_DROPPED_CONNECTION = (
    "The client connected again and went on. Look in the server's log for an mdsip that crashed, "
    "hung or was killed, and for a firewall that cuts connections"
)


def remarks_on(
    result: Result, record: CaseResult, figures: Figures, diagnosis: Diagnosis
) -> list[Remark]:
    if figures.status != "ok":
        return [Remark("", f"{figures.status}: {figures.reason}")]
    is_a_copy = record.case.traits.reads_a_copy
    return [
        *_workload(record),
        *passes.remarks(result, record),
        *_errors(record),
        *hosts.remarks(result, record, figures, diagnosis),
        *_stored_compression(record, figures),
        *(copy.remarks(record) if is_a_copy else _wire_compression(record, figures)),
        *_cache(record, figures),
        *_malloc(record),
        *endurance.remarks(record),
        *passes.about_unreadable_signals(result, record),
        *replay.remarks(result, record),
        *(() if is_a_copy else _network(result, record, figures)),
    ]


def _network(result: Result, record: CaseResult, figures: Figures) -> Iterator[Remark]:
    yield from (udt if record.case.uses_udt else tcp).remarks(result, record, figures)
    yield from loss.remarks(record, figures)


def _workload(record: CaseResult) -> Iterator[Remark]:
    if record.work.stand_in:
        yield Remark("stand-in", record.work.stand_in, Kind.STAND_IN)
    for axis in record.work.unaffected_by:
        yield Remark("", "", untested=axis)
    for note in record.notes:
        yield Remark("", note)


def _errors(record: CaseResult) -> Iterator[Remark]:
    for kind, errors in total_tally(record).errors.items():
        detail = (
            f"{counted(errors.count, record.nouns.request)} failed ({kind}), as in {errors.example}"
        )
        if kind == CHANGED:
            remedy = "Check that the shot is not being written, and that no signal varies by itself"
            detail = f"values changed within a pass, as in {errors.example}"
            yield Remark("values disagree", detail, Kind.DISAGREE, remedy=remedy)
        elif kind in (DISCONNECTED, CRASH, TIMEOUT):
            yield Remark("dropped", detail, Kind.DROPPED, remedy=_FOR_A_DROPPED_CONNECTION)
        else:
            yield Remark("with errors", detail, Kind.ERRORS)


def _stored_compression(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    ratio = figures.stored_ratio
    if "compression" in record.work.unaffected_by:
        return
    if record.case.compression == "on" and ratio and 1 / ratio > _LEAST_REAL_SAVING:
        detail = "stored compression is not tested: this data did not shrink"
        # Rows and small writes never shrink, which is worth no more than a note.
        short = "" if record.lead is Role.WRITERS else "not compressed"
        yield Remark(short, detail, untested="compression")


def _wire_compression(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    plain = record.stored_bytes if record.case.traits.reads_files else record.data_bytes
    if figures.wire_mb_per_read is None or plain is None:
        if record.case.wire_compression:
            detail = "wire compression is not tested: there are no wire bytes to see it in"
            yield Remark("wire compression not tested", detail, untested="wire_compression")
        return
    shrank = figures.wire_mb_per_read * MB < plain * _LEAST_REAL_SAVING
    if record.case.wire_compression and not shrank:
        detail = "wire compression is not tested: the bytes on the wire did not shrink"
        yield Remark("wire compression not tested", detail, untested="wire_compression")
    elif shrank and not record.case.wire_compression:
        detail = "the server compressed its answers on the wire, unasked"
        yield Remark("wire compressed", detail, untested="wire_compression")


def _cache(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    from_disk = (figures.disk_mb_per_read or 0) * MB
    if record.case.cache == "cold" and from_disk < _MOSTLY * (record.stored_bytes or 1):
        yield Remark(
            "cold not tested",
            "a cold cache is not tested: most reads did not reach a disk. The fixtures may be "
            "in memory (set XDG_CACHE_HOME), or clients warmed them for each other",
            untested="cache",
        )


def _malloc(record: CaseResult) -> Iterator[Remark]:
    if record.case.malloc != "default":
        return
    variables = {name for software in record.software.values() for name in software.variables}
    if inherited := sorted(name for name in variables if name.startswith("MALLOC_")):
        detail = f"malloc is not at glibc's default: the environment sets {', '.join(inherited)}"
        yield Remark("", detail, untested="malloc")
