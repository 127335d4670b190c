"""A case that used up shared CPUs, predicted for a server and clients with CPUs of their own.

The prediction takes the CPU time of a read as measured, so it holds for CPUs as fast as these.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mdsbench.analysis.figures.group import MB, Figures
from mdsbench.analysis.figures.limits.bottleneck import Diagnosis, Limit
from mdsbench.analysis.figures.limits.cpus import testbed_ms_per_read
from mdsbench.analysis.figures.limits.time_spent import round_trips_of
from mdsbench.model.link import USUAL_SHARE_OF_A_BUFFER
from mdsbench.model.result import CaseResult

if TYPE_CHECKING:
    pass

SERVER_SIZES = (1, 2, 4, 8, 16)
"""The numbers of server CPUs that have a CSV column."""
_NEARBY_MS = 1


@dataclass(frozen=True)
class ReadCosts:
    """What one read of a case gives, and how long it occupies each thing that it needs."""

    clients: int
    mb: float
    server_s: float
    client_s: float
    link_s: float
    alone_s: float
    """A client waits for each answer, so it needs this long for a read even with no queue."""

    def mb_s_total(self, server_cpus: float, client_cpus: float = math.inf) -> float:
        """The rate at which the first thing is full. By default each client has its own host."""
        seconds_between_reads = max(
            self.server_s / server_cpus,
            self.client_s / client_cpus,
            self.link_s,
            self.alone_s / self.clients,
        )
        return self.mb / seconds_between_reads

    @property
    def server_cpus_needed(self) -> int:
        """More server CPUs than this would gain nothing."""
        return max(1, math.ceil(self.server_s * self.mb_s_total(math.inf) / self.mb))


def costs_of(record: CaseResult, figures: Figures, diagnosis: Diagnosis) -> ReadCosts | None:
    """None unless shared CPUs were the limit, and nothing unmeasured could take their place."""
    case, server_ms = record.case, figures.server_cpu_ms_per_read
    # Threads may wait for each other's locks, and cold reads for a disk, even with CPUs to spare.
    spreads = case.workers == case.server_model == "process" and case.cache == "warm"
    if diagnosis.limit is not Limit.SHARED_CPU or server_ms is None or not spreads:
        return None
    if not (figures.mb_s_total and figures.reads_per_s and figures.wire_mb_per_read):
        return None
    client_ms, rtt_ms = figures.client_cpu_ms_per_read or 0, figures.rtt_ms or 0
    link_ms = 1000 * figures.wire_mb_per_read / (figures.link_ceiling_mb_s or math.inf)
    buffers = filter(None, (figures.client_receive_buffer, figures.server_send_buffer))
    window_mb = USUAL_SHARE_OF_A_BUFFER * min(buffers, default=math.inf) / MB
    if math.isinf(window_mb) and rtt_ms > _NEARBY_MS:
        return None  # At a distance, a window that was not seen may be the next limit.
    alone_ms = (
        server_ms
        + client_ms
        + testbed_ms_per_read(record)
        + round_trips_of(record, figures) * rtt_ms
        + max(link_ms, figures.wire_mb_per_read / window_mb * rtt_ms)
    )
    return ReadCosts(
        clients=case.clients,
        mb=figures.mb_s_total / figures.reads_per_s,
        server_s=server_ms / 1000,
        client_s=client_ms / 1000,
        link_s=link_ms / 1000,
        # Those parts overlap a little, and a read takes no longer alone than it took in the queue.
        alone_s=min(alone_ms / 1000, case.clients / figures.reads_per_s),
    )


def predicted_columns(
    record: CaseResult, figures: Figures, diagnosis: Diagnosis
) -> dict[str, float | None]:
    """The CSV's columns for a server of each size, with each client on a host of its own."""
    costs = costs_of(record, figures, diagnosis)
    return {
        **{
            f"predicted_mb_s_total_server_cpus_{size}": costs.mb_s_total(size) if costs else None
            for size in SERVER_SIZES
        },
        "predicted_server_cpus_needed": costs.server_cpus_needed if costs else None,
    }
