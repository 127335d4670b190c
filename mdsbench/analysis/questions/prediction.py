"""A case on another link, predicted from its round trips, wire bytes and CPU time.

A `Model` is one account of a case, and gives the measured rate on the link that it was measured
on. Time that nothing explains allows several accounts, and their predictions make a range.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mdsbench.analysis.figures.group import MB
from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.limits.cpus import cpus_for_case, shares_cpus_with_server
from mdsbench.analysis.figures.limits.time_spent import connections_per_read, round_trips_of
from mdsbench.analysis.figures.paths import path_of, window_of
from mdsbench.analysis.figures.remarks.remark import Kind
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.judge.verdicts import WORTH_IT
from mdsbench.analysis.summary import Summary
from mdsbench.errors import MdsbenchError
from mdsbench.model.link import PAYLOAD_SHARE, USUAL_SHARE_OF_A_BUFFER, Link
from mdsbench.model.loss import LEAST_TIMEOUT_S, RENO, SEGMENT_BYTES, reno_window
from mdsbench.model.result import Result
from mdsbench.model.sysctls import RECEIVE_BUFFERS, SEND_BUFFERS

_STOCK_MAXIMUM = {SEND_BUFFERS: 4 << 20, RECEIVE_BUFFERS: 6 << 20}
_FIRST_WINDOW_BYTES = 10 * SEGMENT_BYTES
"""A new connection sends this much in its first round trip, and doubles it in each one after."""
_NARROW = 1.1
"""A range whose ends are within this ratio is as good as a figure."""
_CROWDED_LINK = 0.5
"""On a link that is this full, several clients may be queueing for it."""
_LOSSY = 0.1
"""A case that spent this share of its time on loss says too little about another path."""
_DELAYS_S = [0.00001 * 1.02**step for step in range(583)]
_RATES_BITS_PER_S = [1e6 * 1.02**step for step in range(699)]


@dataclass(frozen=True)
class Model:
    """Sizes, counts and times are for one read. No term shrinks as the link gets worse."""

    clients: int
    data_bytes: float
    wire_bytes: float
    round_trips: float
    fixed_s: float
    """The part of a read that no link changes."""
    window_bytes: float
    most_reads_per_s: float
    """What the hosts allow all the clients together."""
    work_s: float = 0
    """CPU and disk time. A slow link hides some of it, which a faster one brings out."""
    connections: float = 0
    link_share: float = 1
    filled_bytes_per_s: float = 0
    """Clients that queue for a link fill one up to this rate, and that share of a faster one."""
    correction: float = 1
    """Makes up for what the terms above overstate on the link that was measured."""
    loss: float = 0

    def with_loss(self, loss: float) -> "Model":
        """The same case under Reno, on a connection that has lasted."""
        window_bytes = min(self.window_bytes, reno_window(loss) * SEGMENT_BYTES)
        return replace(self, window_bytes=window_bytes, loss=loss)

    def seconds_on(self, link: Link) -> float:
        """The time that a lone read spends on the link."""
        rate, delay_s = _bytes_per_s(link), link.round_trip_s
        steady_s = self.wire_bytes / rate + min(1, self.connections) * self._slow_start_s(link)
        # Each window of an answer but the last waits a round trip for its acknowledgement.
        unhindered = min(self.wire_bytes, self.window_bytes * min(1, self.round_trips))
        windowed_s = (
            self.wire_bytes - unhindered
        ) / self.window_bytes * delay_s + unhindered / rate
        # Only a timeout reveals that a request was lost, or the last packet of its answer.
        timeouts_s = 2 * self.round_trips * self.loss * (LEAST_TIMEOUT_S + delay_s)
        return self.round_trips * delay_s + timeouts_s + max(steady_s, windowed_s)

    def reads_per_s(self, link: Link) -> float:
        alone_s = max(
            self.fixed_s + self.seconds_on(link),
            self.work_s + self.round_trips * link.round_trip_s,
            1e-9,
        )
        rate = _bytes_per_s(link)
        by_the_link = (
            min(rate, max(self.link_share * rate, self.filled_bytes_per_s)) / self.wire_bytes
        )
        return self.correction * min(self.clients / alone_s, by_the_link, self.most_reads_per_s)

    def mb_s_per_client(self, link: Link) -> float:
        return self.reads_per_s(link) * self.data_bytes / self.clients / MB

    def _slow_start_s(self, link: Link) -> float:
        """How long the link stands idle while a new connection opens its window."""
        idle_s, window, sent = 0.0, _FIRST_WINDOW_BYTES, _FIRST_WINDOW_BYTES
        while sent < self.wire_bytes and window < self.window_bytes:
            idle_s += max(0, link.round_trip_s - window / _bytes_per_s(link))
            window *= 2
            sent += window
        return idle_s


@dataclass(frozen=True)
class Prediction:
    """MB/s per client. There is no single value if the range is wide and no account stands out."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Fit:
    models: list[Model]
    """Every account that fits the measurement, with the likeliest first."""
    is_explained: bool
    """What was measured accounts for most of a read, so the first model stands out."""

    def at(self, link: Link) -> Prediction:
        rates = [model.mb_s_per_client(link) for model in self.models]
        is_settled = self.is_explained or max(rates) <= _NARROW * min(rates)
        return Prediction(rates[0] if is_settled else None, min(rates), max(rates))


def fits_of(summary: Summary, loss: float = 0) -> dict[Row, Fit]:
    """A `loss` is predicted as Reno meets it."""
    if summary.has_writers:
        raise MdsbenchError(
            "a result with writers cannot be predicted for another link. Measure it with --link"
        )
    fits = {row: fit for row in summary.rows if (fit := fit_of(summary.result, row))}
    if not fits and any(map(met_loss, summary.rows)):
        raise MdsbenchError(
            "that result cannot predict another link, since lost packets shaped its rates. "
            "Use a run on a clean path, or measure the link with `mdsbench run --link --loss`"
        )
    if not fits:
        raise MdsbenchError(
            "no case in that result has wire bytes and round trips to predict from. "
            "Use a thin or distributed run over TCP, not paced, on Linux 4.6 or later"
        )
    return {
        row: replace(fit, models=[model.with_loss(loss) for model in fit.models])
        for row, fit in fits.items()
    }


def met_loss(row: Row) -> bool:
    parts = row.diagnosis.time_ms
    return row.case.drops_packets or parts.get("loss", 0) > _LOSSY * sum(parts.values())


def check_loss_is_predictable(summary: Summary, asked: str | None) -> None:
    """`asked` is the congestion control to predict for. By default it is the measured one."""
    seen = {row.figures.congestion_in_effect for row in summary.rows if row.is_ok}
    if others := ({asked} if asked else seen) - {RENO}:
        name = min(each or "a congestion control that was not seen" for each in others)
        raise MdsbenchError(
            f"loss cannot be predicted under {name}, since only Reno follows a formula. Add "
            "--congestion reno for a cautious figure, or measure with `mdsbench run --loss`"
        )


def fit_of(result: Result, row: Row) -> Fit | None:
    """None for a case whose wire was not counted, that was paced, or that loss held back."""
    figures, parts = row.figures, row.diagnosis.time_ms
    if met_loss(row):
        return None
    if not (parts and figures.wire_mb_per_read and figures.reads_per_s and figures.mb_s_total):
        return None
    server_s, client_s = (
        (ms or 0) / 1000 for ms in (figures.server_cpu_ms_per_read, figures.client_cpu_ms_per_read)
    )
    measured = Model(
        clients=row.case.clients,
        data_bytes=figures.mb_s_total / figures.reads_per_s * MB,
        wire_bytes=figures.wire_mb_per_read * MB,
        round_trips=round_trips_of(row.record, figures),
        fixed_s=0,
        window_bytes=_window_bytes(result, row),
        most_reads_per_s=max(figures.reads_per_s, _cpus_allow(result, row, server_s, client_s)),
        work_s=server_s + client_s + parts["disk"] / 1000,
        connections=connections_per_read(row.record),
    )
    links = _links_measured_on(result, row, measured.wire_bytes * figures.reads_per_s)
    fits = [_fit_on(link, measured, row, figures.reads_per_s) for link in links]
    return Fit([model for fit in fits for model in fit.models], fits[0].is_explained)


def _fit_on(link: Link, model: Model, row: Row, reads_per_s: float) -> Fit:
    total_s, found = model.clients / reads_per_s, row.diagnosis
    waiting_s = model.round_trips * link.round_trip_s
    model = replace(model, work_s=max(0, min(model.work_s, total_s - waiting_s)))
    if link.round_trip_s:
        spare_s = max(0, total_s - waiting_s - model.work_s)
        least = model.wire_bytes / (min(1, model.round_trips) + spare_s / link.round_trip_s)
        if found.limit is Limit.TCP_WINDOW or least > model.window_bytes:
            model = replace(model, window_bytes=least)
    rest_s = max(0, total_s - model.seconds_on(link))
    model = replace(model, fixed_s=min(rest_s, model.work_s))

    # The time that is left over may be a delay in each read, or a queue for a host or the link.
    wire_bytes_per_s = reads_per_s * model.wire_bytes
    share = wire_bytes_per_s / _bytes_per_s(link)
    delayed = replace(model, fixed_s=rest_s)
    queued_for_a_host = replace(model, most_reads_per_s=reads_per_s)
    queued_for_the_link = replace(model, link_share=share, filled_bytes_per_s=wire_bytes_per_s)
    is_explained = rest_s - model.fixed_s <= total_s / 2
    if model.clients == 1 or share < _CROWDED_LINK:
        models = [delayed, queued_for_a_host]
    else:
        models = [delayed, queued_for_a_host, queued_for_the_link]
    if model.clients > 1 and found.is_full:
        models = [queued_for_the_link if found.limit is Limit.NETWORK else queued_for_a_host]
        # A full link hides the time of a server that was not seen, however long it is.
        if found.limit is Limit.NETWORK and row.figures.server_cpu_ms_per_read is None:
            models.append(delayed)
        is_explained = len(models) == 1
    corrected = [replace(each, correction=reads_per_s / each.reads_per_s(link)) for each in models]
    return Fit(corrected, is_explained)


def _links_measured_on(result: Result, row: Row, wire_bytes_per_s: float) -> list[Link]:
    """The case's link, or the fastest and the slowest that it may have been."""
    if result.testbed != "site":
        return [Link.parse(row.case.link)]
    path, ceiling_mb_s = path_of(result, row.record), row.figures.link_ceiling_mb_s
    if ceiling_mb_s and (result.paths or row.diagnosis.limit is Limit.NETWORK):
        rates = [max(ceiling_mb_s * MB, wire_bytes_per_s)]
    else:  # The ceiling of a result that has no paths is only the speed of the network cards.
        at_least = max(wire_bytes_per_s, (path and path.bytes_per_s) or 0)
        rates = [ceiling_mb_s * MB if ceiling_mb_s else math.inf, at_least]
    return [Link(8 * rate / PAYLOAD_SHARE, (row.figures.rtt_ms or 0) / 1000) for rate in rates]


def _bytes_per_s(link: Link) -> float:
    return (link.bits_per_s or math.inf) / 8 * PAYLOAD_SHARE


def _window_bytes(result: Result, row: Row) -> float:
    seen = row.record.rounds[0].sysctls
    ends = {SEND_BUFFERS: row.record.server_host, RECEIVE_BUFFERS: row.hosts[0].host}
    maxima = {
        key: int(seen.get(host or "", {}).get(key, f"{_STOCK_MAXIMUM[key]}").split()[-1])
        for key, host in ends.items()
    }
    if row.case.tcp_window and row.figures.client_receive_buffer:
        maxima[RECEIVE_BUFFERS] = row.figures.client_receive_buffer
    allowed = USUAL_SHARE_OF_A_BUFFER * min(maxima.values())
    return min(allowed, window_of(result, row.record) or math.inf)


def _cpus_allow(result: Result, row: Row, server_s: float, client_s: float) -> float:
    """The reads a second at which one side's CPUs would be used up."""
    client_cpus = cpus_for_case(result, row.record, [each.host for each in row.hosts])
    if shares_cpus_with_server(result, row.record, row.hosts[0].host):
        sides = [(client_cpus, server_s + client_s)]
    else:
        server = row.record.server_host
        server_cpus = cpus_for_case(result, row.record, [server]) if server else math.inf
        sides = [(client_cpus, client_s), (server_cpus, server_s)]
    return min((cpus / seconds for cpus, seconds in sides if seconds), default=math.inf)


def stays_limited_by_this_machine(row: Row, model: Model, link: Link) -> bool:
    """Such a case had no verdict when it was measured, and a prediction cannot give it one."""
    is_as_fast = model.mb_s_per_client(link) * WORTH_IT > (row.figures.mb_s_per_client or 0)
    return is_as_fast and bool(row.remarks_of(Kind.MACHINE))


def crossing_delay(a: Model, b: Model, link: Link) -> float | None:
    """The round trip, up to 1 s, at which two cases change places at this link's rate."""
    return _crossing(a, b, _DELAYS_S, lambda delay: Link(link.bits_per_s, delay))


def crossing_rate(a: Model, b: Model, link: Link) -> float | None:
    """The rate, up to 1 Tbit/s, at which they change places at this link's round trip."""
    return _crossing(a, b, _RATES_BITS_PER_S, lambda rate: Link(rate, link.round_trip_s))


def _crossing(
    a: Model, b: Model, steps: Sequence[float], link_at: Callable[[float], Link]
) -> float | None:
    leader = 0.0
    for step in steps:
        lead = math.log(a.mb_s_per_client(link_at(step)) / b.mb_s_per_client(link_at(step)))
        if lead * leader < 0:
            return step
        leader = lead if abs(lead) > 0.001 else leader  # on a full link, equal bytes are a tie
    return None
