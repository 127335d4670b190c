"""All that is derived from one case: its figures, its limit, its remarks and its CSV columns."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from mdsbench.analysis.figures.group import Figures, figures_of
from mdsbench.analysis.figures.hosts import HostFigures, figures_by_host, server_load
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis, diagnose
from mdsbench.analysis.figures.limits.more_cpus import predicted_columns
from mdsbench.analysis.figures.remarks.case import remarks_on
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.replay import replay_figures
from mdsbench.analysis.figures.steps import StepFigures, step_figures
from mdsbench.analysis.figures.writing import FOR_EITHER_GROUP, WriteFigures, Writing, writing_of
from mdsbench.model.axes import AXES, Case
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.versions import client_version, server_version


@dataclass(frozen=True, eq=False)
class Row:
    """Where writers are alone, all but the columns holds them in the place of readers. So they are
    judged and compared as readers are."""

    record: CaseResult
    figures: Figures
    steps: StepFigures
    remarks: list[Remark]
    hosts: list[HostFigures]
    diagnosis: Diagnosis
    columns: dict[str, Any]
    """The case's row of the CSV."""
    writing: Writing | None = None

    @property
    def writes(self) -> WriteFigures:
        return self.writing.columns if self.writing else WriteFigures()

    @property
    def case(self) -> Case:
        return self.record.case

    @property
    def is_ok(self) -> bool:
        return self.figures.status == "ok"

    @property
    def rates(self) -> list[float]:
        """The bytes a second of each round."""
        return [each.bytes_per_s for each in self.record.rounds]

    @property
    def fault(self) -> str | None:
        """Why the case failed, or how its values differ from those of the other cases."""
        return self.record.failure or next((r.text for r in self.remarks_of(Kind.DISAGREE)), None)

    def remarks_of(self, kinds: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]


def row_of(result: Result, record: CaseResult, own_data: str | None) -> Row:
    writing = writing_of(result, record) if record.case.writers else None
    if writing and not record.case.clients:
        record = replace(writing.record, case=record.case)
        figures, steps, diagnosis = writing.figures, StepFigures(), writing.diagnosis(result)
        remarks, hosts = writing.remarks(result, diagnosis), []
        kept = {name: getattr(figures, name) for name in FOR_EITHER_GROUP}
        of_readers = Figures(**kept)
    else:
        figures = of_readers = figures_of(result, record)
        steps = step_figures(record, figures)
        diagnosis = diagnose(result, record, figures)
        remarks, hosts = remarks_on(result, record, figures, diagnosis), figures_by_host(record)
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
        **asdict(writing.columns if writing else WriteFigures()),
        **asdict(replay_figures(result, record)),
        **asdict(steps),
        **asdict(server_load(record)),
        **predicted_columns(record, of_readers, diagnosis),
        "bad_shots": " ".join(map(str, sorted(result.bad_shots))),
        "client_version": client,
        "server_version": server_version(result, record),
        "case_key": record.case.key(),
    }
    columns |= record.case.implied_values()
    return Row(record, figures, steps, remarks, hosts, diagnosis, columns, writing)
