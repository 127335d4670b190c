"""What lost packets cost a case, and whether its loss and congestion control took effect.

A client cannot count what never reached it. But the packets behind a lost one arrive out of order
for about a round trip, and the kernel counts those.
"""

import math
from collections.abc import Iterator

from mdsbench.analysis.figures.group import Figures, total_tally
from mdsbench.analysis.figures.remarks.remark import Remark
from mdsbench.analysis.words import counted, percent
from mdsbench.model.counters import Traffic
from mdsbench.model.loss import BBR, LEAST_TIMEOUT_S, SEGMENT_BYTES, reno_window
from mdsbench.model.result import CaseResult
from mdsbench.model.roles import Role
from mdsbench.model.sysctls import CONGESTION_CONTROL

_FEW_LOSSES = 5
"""A new connection overshoots, and takes about this many losses to reach its lasting rate."""
_BULK_SEGMENTS = 10
"""In a message this long, the packets that follow a lost one reveal it without a timeout."""


def loss_ms(record: CaseResult, figures: Figures, left_ms: float) -> float:
    """The time that loss can explain of a read, of which `left_ms` are still unexplained."""
    tally, rtt_ms = total_tally(record), figures.rtt_ms
    if not (tally.traffic and rtt_ms and left_ms):
        return 0
    traffic, reads = tally.traffic, tally.all_reads
    received = traffic.segments_received or (traffic.bytes_received or 0) / SEGMENT_BYTES
    if traffic.out_of_order is None:  # Before Linux 5.4, only the server can tell.
        lost = float(figures.retransmissions or 0)
    else:
        lost = traffic.out_of_order / max(1, received / reads * rtt_ms / left_ms)
    round_trips = _reno_round_trips(received, lost)
    sent, resent = traffic.segments_sent or 0, traffic.retransmissions or 0
    if sent > _BULK_SEGMENTS * max(reads, tally.round_trips):
        return (round_trips + _reno_round_trips(sent, resent)) * rtt_ms / reads
    return (round_trips * rtt_ms + resent * (1000 * LEAST_TIMEOUT_S + rtt_ms)) / reads


def _reno_round_trips(packets: float, lost: float) -> float:
    return packets / reno_window(min(1, lost / packets)) if packets else 0


def signs_of_loss(record: CaseResult, figures: Figures) -> str:
    """The counts that show loss, from the side that knows best."""
    if figures.packets_sent:
        dropped = (figures.packets_lost or 0) + (figures.packets_overflowed or 0)
        return f"the link dropped {dropped:,} of {figures.packets_sent:,} packets"
    traffic, signs = total_tally(record).traffic or Traffic(), []
    if figures.retransmissions:
        signs.append(f"the server resent {counted(figures.retransmissions, 'packet')}")
    elif figures.out_of_order_share:
        signs.append(f"{percent(figures.out_of_order_share)} of the packets arrived out of order")
    if traffic.retransmissions:
        signs.append(
            f"the {record.nouns.client}s resent {counted(traffic.retransmissions, 'packet')}"
        )
    return " and ".join(signs)


def remarks(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    yield from _loss(record, figures)
    if record.case.queue and figures.packets_overflowed == 0:
        yield Remark("", "the short queue never overflowed")
    if record.case.sysctls and (reason := _congestion_not_in_effect(record, figures)):
        detail = f"{record.case.congestion} is not tested: {reason}"
        yield Remark("congestion control not tested", detail, untested="congestion")


def _loss(record: CaseResult, figures: Figures) -> Iterator[Remark]:
    case, lost = record.case, figures.packets_lost
    if not case.loss_share or lost is None:
        return
    if not lost:
        detail = f"loss is not tested: none of {figures.packets_sent:,} packets was lost"
        yield Remark("loss not tested", detail, untested="loss")
    elif figures.congestion_in_effect == BBR:
        return  # Its rate does not fall with each loss, so a few are as good as many.
    elif (each := lost / figures.rounds / case.lead.clients) < _FEW_LOSSES:
        yield Remark(
            "few losses",
            f"a {record.nouns.client} lost only about {counted(math.ceil(each), 'packet')} in a "
            "round, so a longer transfer may be slower",
        )


def _congestion_not_in_effect(record: CaseResult, figures: Figures) -> str | None:
    """What counts is the sender's: the server's for reads, and the clients' own for writes."""
    asked, traffic = record.case.congestion, total_tally(record).traffic
    if not record.case.traits.uses_server:
        return f"these {record.nouns.client}s use no network"
    if record.lead is Role.WRITERS:
        seen = " ".join(traffic.congestion) if traffic else None
    else:  # Sockets that come and go may have escaped us, but they take the host's setting.
        on_the_server = record.rounds[0].sysctls.get(record.server_host or "", {})
        seen = figures.congestion_in_effect or on_the_server.get(CONGESTION_CONTROL)
    if not seen:
        return "the sender's sockets were not seen"
    return None if seen == asked else f"the sender's sockets used {seen}"
