"""The DIII-D study's own figures, to show beside ours."""

import functools
import tomllib

from mdsbench.files import shipped
from mdsbench.fixtures.definition import STUDY_SAMPLES
from mdsbench.plan.axes import Case


def study_figure(case: Case) -> str | None:
    """What the study reported for a case like this one, in MB/s per client or in words."""
    if case.samples != STUDY_SAMPLES or case.wire_compression:
        return None
    for like, by_mode in _figures():
        if all(getattr(case, axis) == value for axis, value in like.items()):
            return by_mode.get(case.mode)
    return None


@functools.cache
def _figures() -> list[tuple[dict[str, object], dict[str, str]]]:
    document = tomllib.loads((shipped("results") / "study.toml").read_text())
    return [(figure.pop("case"), figure) for figure in document["figure"]]
