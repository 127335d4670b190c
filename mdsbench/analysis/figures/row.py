"""All that is derived from one case: its figures, its limit, its remarks and its CSV columns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from mdsbench.analysis.figures.copy import copy_figures
from mdsbench.analysis.figures.group import CommonFigures, Figures, figures_of
from mdsbench.analysis.figures.hosts import HostFigures, figures_by_host, server_load
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis, diagnose
from mdsbench.analysis.figures.limits.more_cpus import predicted_columns
from mdsbench.analysis.figures.remarks.case import remarks_on
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.replay import replay_figures
from mdsbench.analysis.figures.steps import StepFigures, step_figures
from mdsbench.analysis.figures.writing import WriteFigures, write_figures, writers_part
from mdsbench.model.axes import AXES, Case
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.roles import Role
from mdsbench.model.versions import client_version, server_version


@dataclass(frozen=True)
class GroupFigures:
    """What is derived from one group of a case: its readers, or its writers."""

    record: CaseResult
    """The case as this group took part in it. Its rounds hold the group's rates and tallies."""
    figures: Figures
    diagnosis: Diagnosis
    remarks: list[Remark]


@dataclass(frozen=True, eq=False)
class Row:
    """A case is judged by its leading group, which is its readers, or else its writers.

    The record, figures, remarks and diagnosis are those of that group.
    """

    record: CaseResult
    figures: Figures
    steps: StepFigures
    remarks: list[Remark]
    hosts: list[HostFigures]
    diagnosis: Diagnosis
    columns: dict[str, Any]
    """The case's row of the CSV."""
    groups: dict[Role, GroupFigures]
    writes: WriteFigures
    releases: Mapping[str, str] = field(default_factory=dict)
    """For each axis whose value is a folder of MDSplus: the release, if that tells it apart."""

    def label(self, axis: str) -> str:
        """One axis of the case, in words."""
        release = self.releases.get(axis)
        return AXES[axis].label(release) if release else self.record.label(axis)

    @property
    def writing(self) -> GroupFigures | None:
        return self.groups.get(Role.WRITERS)

    @property
    def case(self) -> Case:
        return self.record.case

    @property
    def is_ok(self) -> bool:
        return self.figures.status == "ok"

    @property
    def fault(self) -> str | None:
        """Why the case failed, or how what it read differs from what the other cases read."""
        wrong = (r.text for r in self.remarks if r.is_other_work or r.kind is Kind.DISAGREE)
        return self.record.failure or next(wrong, None)

    def remarks_of(self, kinds: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]


def row_of(result: Result, record: CaseResult, own_data: str | None) -> Row:
    groups = {role: _group_figures(result, part) for role, part in _parts_of(record).items()}
    reading, writing = groups.get(Role.READERS), groups.get(Role.WRITERS)
    lead = reading or groups[Role.WRITERS]
    record = replace(lead.record, case=record.case) if lead is writing else record
    figures, diagnosis, remarks = lead.figures, lead.diagnosis, lead.remarks
    writes = write_figures(writing.record, writing.figures) if writing else WriteFigures()
    of_readers = figures if reading else _without_reads(figures)
    steps = step_figures(record, figures) if reading else StepFigures()
    hosts = figures_by_host(record) if reading else []
    texts = [each.text for each in remarks if each.detail] if figures.status == "ok" else []
    client = client_version(record)
    columns = {
        "experiment": record.case.experiment,
        "engine": result.engine,
        "engine_version": (record.case.client_mdsplus and client) or result.engine_version,
        "testbed": result.testbed,
        **{axis: getattr(record.case, axis) for axis in AXES},
        "own_data": own_data,
        **asdict(of_readers),
        "bottleneck": diagnosis.bottleneck,
        "evidence": diagnosis.evidence,
        "ceiling_share": figures.ceiling_share,
        "remarks": "; ".join(texts),
        **asdict(writes),
        **asdict(replay_figures(result, record)),
        **asdict(steps),
        **asdict(copy_figures(record)),
        **asdict(server_load(record)),
        **predicted_columns(record, of_readers, diagnosis),
        "bad_shots": " ".join(map(str, sorted(result.bad_shots))),
        "client_version": client,
        "server_version": server_version(record),
        "case_key": record.case.key(),
    }
    columns |= record.case.implied_values()
    return Row(record, figures, steps, remarks, hosts, diagnosis, columns, groups, writes)


def _parts_of(record: CaseResult) -> dict[Role, CaseResult]:
    parts = {Role.READERS: record} if record.case.clients else {}
    return parts | ({Role.WRITERS: writers_part(record)} if record.case.writers else {})


def _group_figures(result: Result, part: CaseResult) -> GroupFigures:
    figures = figures_of(result, part)
    diagnosis = diagnose(result, part, figures)
    return GroupFigures(part, figures, diagnosis, remarks_on(result, part, figures, diagnosis))


def _without_reads(figures: Figures) -> Figures:
    """Where writers are alone, the columns about reads are blank."""
    return Figures(**{each.name: getattr(figures, each.name) for each in fields(CommonFigures)})
