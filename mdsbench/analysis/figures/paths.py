"""What the path that was measured at a site says about a case."""

from mdsbench.model.address import parse_address
from mdsbench.model.link import PAYLOAD_SHARE
from mdsbench.model.path import SitePath
from mdsbench.model.profile import DEFAULT
from mdsbench.model.result import CaseResult, Result
from mdsbench.model.roles import Role

BEYOND_ERROR = 1.15
"""A case that moves this many times a measured limit shows that the limit did not hold for it."""
FULL_LINK = 0.85
"""A link this full is the limit unless CPUs were used up."""
_NEAR_THE_CARD = 0.85


def path_of(result: Result, record: CaseResult) -> SitePath | None:
    path = result.paths.get(record.case.address)
    return path if path and record.case.mode in path.modes else None


def window_of(result: Result, record: CaseResult) -> float | None:
    """The TCP window of a link in user space, or the one that held a site's first look back.

    A profile comes after that look, and may change it.
    """
    if ceiling := result.ceilings.get(record.case.link):
        return ceiling.window_bytes
    if record.lead is Role.WRITERS:  # The first look measured the other direction.
        return None
    path = path_of(result, record)
    return path.window_bytes if path and record.case.profile == DEFAULT else None


def site_capacity(result: Result, record: CaseResult, wire_bytes_per_s: float) -> float | None:
    """The bytes a second that the case's path can carry, or None if only a lower bound is known."""
    card = _card_bytes_per_s(result, record)
    if not result.paths:
        return card  # No path was measured, so nothing better is known.
    path = path_of(result, record)
    measured = (path.bytes_per_s if path else None) or 0
    if path and not path.is_lower_bound and wire_bytes_per_s < BEYOND_ERROR * measured:
        return measured
    # The network cards are an upper bound, so a lower bound that comes near them settles it.
    return card if card and max(measured, wire_bytes_per_s) >= _NEAR_THE_CARD * card else None


def _card_bytes_per_s(result: Result, record: CaseResult) -> float | None:
    """Nothing passes faster than the fastest network card at either end."""
    clients = [result.hosts[host] for host in record.software]
    server = result.hosts.get(record.server_host or "")
    if not record.case.server or parse_address(record.case.server).is_loopback:
        return None
    if server and any(each.machine == server.machine for each in clients):
        return None
    cards = [each.fastest_card_bits_per_s for each in clients]
    ends = [sum(cards) if all(cards) else 0, server.fastest_card_bits_per_s if server else 0]
    return min(filter(None, ends), default=0) / 8 * PAYLOAD_SHARE or None
