"""What a case is judged against: an earlier run of it, or its level in a history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.remarks.remark import Kind, Remark
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.stats import Estimate, Variance, of_rounds, ratio_from
from mdsbench.model.night import Night, Rate


def rate_of(row: Row) -> Rate:
    return Rate.of([each / MB for each in row.rates])


@dataclass(frozen=True)
class Baseline:
    mb_s: float
    variances: Sequence[Variance] | None
    """All that blurs a ratio to it, but for the new run's own rounds. None if that is unknown."""
    columns: Mapping[str, Any]
    row: Row | None = None
    """The earlier run, or the level's latest night. pytest-benchmark saves too little for one."""
    remarks: Sequence[Remark] = ()
    nights: Sequence[Night] = ()
    """The nights that it is the mean of, if it comes from a history."""
    noise: float | None = None
    """The standard deviation of those nights, as a share of the rate."""
    least_usual_mb_s: float | None = None
    """A night slower than this is unusual for the site. A short history cannot say."""

    @classmethod
    def of(cls, row: Row, drift: float) -> "Baseline":
        """`drift` is the standard deviation of two runs' ratio that their rounds do not show."""
        rate = rate_of(row)
        own = of_rounds(rate)
        variances = [own, Variance(drift**2)] if own else None
        return cls(rate.value, variances, row.columns, row, row.remarks)

    def ratio_of(self, new: Row, share: float = 1) -> Estimate:
        """The new run's rate over this one."""
        rate = rate_of(new)
        ratio, own = rate.value / self.mb_s, of_rounds(rate)
        if own is None or self.variances is None:
            return Estimate(ratio)
        return ratio_from(ratio, [*self.variances, own], share)

    def remarks_of(self, kinds: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]
