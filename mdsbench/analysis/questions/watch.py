"""Who is loading a server, and what to do about them."""

import shlex
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mdsbench.analysis.answers.findings import Answer, Finding, NextStep, Topic
from mdsbench.analysis.words import counted, duration, joined, number, percent, size
from mdsbench.model.watch import IDLE_S, OTHERS, SHARED, UNKNOWN, Client, Span, Watch

_HEAVY_SHARE, _HEAVY_TIMES_THE_REST = 0.3, 3
_HEAVY_BYTES_S, _HEAVY_CPUS = 2e6, 0.5
_SPELL_S, _SPELL_BYTES_S = 30, 20e6
_STORM_LOGINS, _STORM_A_SECOND, _STORM_IN_A_MINUTE = 10, 1, 120
_IDLE_CONNECTIONS = 5
_SPINNING_S, _SHORTEST_S = 30, 3
_GROWING_BYTES, _GROWING_CONNECTIONS, _GROWING_PARTS = 50e6, 5, 4
NEAR_CAP = 0.8
"""From this share of a listener's cap on connections, both `watch` and `doctor` warn."""
_MOST_SHARES, _LEAST_SHARE = 3, 0.01


@dataclass(frozen=True)
class Blame(Finding):
    """A finding about one user of one host. That about a port has neither."""

    user: str | None = None
    host: str | None = None


def users_of(watch: Watch) -> list[Client]:
    """The heaviest first. Bytes that nobody could be given are no user."""
    users = [each for each in watch.clients if each.user != SHARED and not _is_unsplit(each)]
    return sorted((each for each in users if any(_load(each))), key=_load, reverse=True)


def _load(client: Client) -> tuple[float, ...]:
    held = client.connections, client.last.memory or 0, client.most_idle
    return client.bytes, client.cpu_s or 0, client.logins, *held, client.disconnects


def unsplit_bytes(watch: Watch) -> int:
    return sum(each.bytes for each in watch.clients if _is_unsplit(each))


def _is_unsplit(client: Client) -> bool:
    return client.user == UNKNOWN and not (client.connections or client.logins)


def findings_of(watch: Watch) -> list[Blame]:
    """The most urgent come first: those that shut others out, then those that slow them."""
    clients = [each for each in users_of(watch) if each.user != OTHERS]
    shared = [each for each in watch.clients if each.user == SHARED]
    found = list(_near_cap(watch))
    for code, rule, judged in (
        ("spinning", _spinning, clients + shared),
        ("heavy", _heavy(watch), clients),
        ("login-storm", _login_storm, sorted(clients, key=lambda each: -each.logins)),
        ("idle", _idle, clients),
        ("growing", _growing, clients + shared),
    ):
        for client in judged:
            if said := rule(client, watch):
                claim, remedy = f"{_called(client)} {said[0]}", said[1]
                found.append(
                    Blame(
                        Topic.PROBLEM,
                        code,
                        claim,
                        remedy=remedy,
                        user=client.user,
                        host=client.hosts,
                    )
                )
    return found


Verdict = tuple[str, str] | None
"""What the client does, and the cure."""


def _called(client: Client) -> str:
    if client.user == SHARED:
        return f"mdsip's {client.host}"
    return f"Someone on {client.host}" if client.user == UNKNOWN else client.name


def _long_enough(watch: Watch, seconds: float) -> float:
    """A brief watch cannot wait as long as a long one would, to be sure."""
    return max(_SHORTEST_S, min(seconds, watch.seconds / 2))


def _near_cap(watch: Watch) -> Iterator[Blame]:
    for port in watch.server.ports if watch.server else []:
        if port.cap and port.peak >= NEAR_CAP * port.cap:
            claim = (
                f"Port {port.number} had {port.peak:,} of the {port.cap:,} connections that it "
                "allows. Beyond those, it refuses clients."
            )
            remedy = f"End those that are idle, or raise the cap: {port.cap_setting}."
            yield Blame(Topic.PROBLEM, "near-cap", claim, remedy=remedy)


def _spinning(client: Client, watch: Watch) -> Verdict:
    going = [each for each in client.last.spins if each.seconds >= _long_enough(watch, _SPINNING_S)]
    spin = max(going, key=lambda each: each.seconds, default=client.longest_spin)
    if not spin or not (going or spin.seconds >= _SPINNING_S):
        return None
    used = f"{percent(spin.cpu_s / spin.seconds)} of a CPU for {duration(spin.seconds)}"
    if not going:
        return f"used {used} with no traffic, and has stopped.", "Ask what the request was."
    if client.user == SHARED:
        whose = f" It has not answered {joined(spin.waiting)}." if spin.waiting else ""
        remedy = "Unless that is a long computation, restart mdsip, which drops all its clients."
        return f"has used {used} on a request that does not end.{whose}", remedy
    kill = f"`sudo kill {' '.join(str(each.pid) for each in going[:10])}`"
    if spin.has_left:
        return f"has left, but the request goes on: {used}.", f"End it with {kill}."
    return f"has used {used} with no traffic.", f"Unless that is a long computation, {kill}."


def _heavy(watch: Watch) -> Callable[[Client, Watch], Verdict]:
    all_bytes = [each.bytes for each in watch.clients]
    all_cpu_s = [_working_cpu_s(each) for each in watch.clients]

    def rule(client: Client, watch: Watch) -> Verdict:
        cpu_s = _working_cpu_s(client)
        if _stands_out(client.bytes, all_bytes, _HEAVY_BYTES_S * watch.seconds):
            does = f"moves {_rate_and_share(client.bytes, all_bytes, watch.seconds)}."
        elif _stands_out(cpu_s, all_cpu_s, _HEAVY_CPUS * watch.seconds):
            does = f"keeps {cpu_s / watch.seconds:.1f} CPUs busy."
        elif not (does := _heavy_spell(client, watch)):
            return None
        return does, "Have them run `mdsbench record` on the program, or capture it as below."

    return rule


def _heavy_spell(client: Client, watch: Watch) -> str:
    """An hour that slowed everyone would be lost in the mean of days."""
    step, span = max(client.spans.items(), key=lambda each: each[1].bytes, default=(0, Span()))
    if watch.step_s < _SPELL_S or span.bytes < _SPELL_BYTES_S * watch.step_s:
        return ""
    everyone = [each.spans[step].bytes for each in watch.clients if step in each.spans]
    if not _stands_out(span.bytes, everyone, 0):
        return ""
    when = f"in the {duration(watch.step_s)} from {watch.time_at(step * watch.step_s):%a %H:%M}"
    return f"moved {_rate_and_share(span.bytes, everyone, watch.step_s)}, {when}."


def _stands_out(mine: float, everyone: Sequence[float], least: float) -> bool:
    if not mine or mine < max(least, _HEAVY_SHARE * sum(everyone)):
        return False
    rest = [each for each in everyone if each]
    rest.remove(mine)
    return not rest or mine >= _HEAVY_TIMES_THE_REST * statistics.median(rest)


def _rate_and_share(mine: int, everyone: Sequence[int], seconds: float) -> str:
    return f"{number(mine / seconds / 1e6)} MB/s, {percent(mine / sum(everyone))} of all"


def _working_cpu_s(client: Client) -> float:
    """What a spinning process burns has its own finding."""
    spins = client.last.spins or filter(None, [client.longest_spin])
    return max(0, (client.cpu_s or 0) - sum(each.cpu_s for each in spins))


def _login_storm(client: Client, watch: Watch) -> Verdict:
    """Many workers that each log in once, and stay, are no storm."""
    brief = client.logins - client.connections
    is_steady = brief >= max(_STORM_LOGINS, _STORM_A_SECOND * watch.seconds)
    if not (is_steady or client.busiest_minute - client.connections >= _STORM_IN_A_MINUTE):
        return None
    does = f"logs in {number(client.logins / watch.seconds)} times a second."
    if not (is_steady and watch.server):
        when = watch.time_at(client.busiest_at - watch.started)
        does = f"logged in {client.busiest_minute:,} times in one minute, at {when:%Y-%m-%d %H:%M}."
    return does, "Have the program connect once, outside its loop."


def _idle(client: Client, watch: Watch) -> Verdict:
    idle = [each for each in client.last.idle_s if each >= _long_enough(watch, IDLE_S)]
    if len(idle) >= _IDLE_CONNECTIONS:
        does = f"holds {len(idle):,} connections, idle for {duration(min(idle))} or more."
    elif client.most_idle >= _IDLE_CONNECTIONS:
        does = f"held {client.most_idle:,} connections that were idle for a minute or more."
    else:
        return None
    return does, "Have the program call `disconnect()`, or use one connection throughout."


def _growing(client: Client, watch: Watch) -> Verdict:
    """The least that it held must rise in each part of the watch: a step or a peak is no leak."""
    steps = int(watch.seconds / watch.step_s)
    edges = [steps * part // _GROWING_PARTS for part in range(_GROWING_PARTS + 1)]
    parts = [
        [client.spans[n] for n in range(*ends) if n in client.spans] for ends in pairwise(edges)
    ]
    if steps < 2 * _GROWING_PARTS or not all(parts):
        return None
    floors = [sum(part[1:], part[0]) for part in parts]

    def rise(of: Callable[[Span], int], least: float) -> bool:
        rises = [of(later) - of(earlier) for earlier, later in pairwise(floors)]
        return sum(rises) >= least and min(rises) >= sum(rises) / 10

    if rise(lambda each: each.connections, _GROWING_CONNECTIONS):
        does = (
            f"holds ever more connections: {floors[0].connections:,}, then {client.connections:,}."
        )
        return does, "Have the program close each one that it opens."
    if client.last.memory and rise(lambda each: each.memory, _GROWING_BYTES):
        does = f"holds ever more memory: {size(floors[0].memory)}, then {size(client.last.memory)}."
        return does, "Have the program close its trees and free its TDI variables, or reconnect."
    return None


def answer_of(watch: Watch) -> Answer:
    found = [replace(each, claim=f"[{each.code}] {each.claim}") for each in findings_of(watch)]
    is_partial = bool(watch.server and watch.server.elsewhere)
    shares = Finding(Topic.RATE, "shares", _shares(watch, is_calm=not (found or is_partial)))
    return Answer(
        "Who is loading the server", [shares], [*found, *caveats_of(watch)], "", _step(watch)
    )


def _shares(watch: Watch, is_calm: bool) -> str:
    users = users_of(watch)
    if not users:
        return f"Nobody used mdsip in {duration(watch.seconds)}."
    total, logins = sum(each.bytes for each in watch.clients), sum(each.logins for each in users)
    if total:
        amounts = {_called(each): each.bytes / total for each in users}
        whole = f"Of {number(total / watch.seconds / 1e6)} MB/s, "
    elif logins:
        amounts = {_called(each): each.logins / logins for each in users}
        whole = f"Of {counted(logins, 'login')}, "
    else:
        amounts, whole = {}, "No traffic was seen"
    leading = sorted(amounts, key=amounts.__getitem__, reverse=True)[:_MOST_SHARES]
    named = [
        f"{name} had {percent(amounts[name])}" for name in leading if amounts[name] >= _LEAST_SHARE
    ]
    said = joined(named) or ("no user had 1%" if amounts else "")
    return f"{whole}{said}.{' No user stands out.' if is_calm else ''}"


def caveats_of(watch: Watch) -> list[Finding]:
    said, server = {}, watch.server
    if not server:
        said["log-only"] = "A log tells only of logins. Watch the live server for bytes and CPU."
    elif not server.logs and watch.clients:
        said["no-log"] = (
            f"{joined(server.forbidden_logs)} cannot be read, so users go by their local account. "
            "Use sudo, or a group that may read it."
            if server.forbidden_logs
            else "No log was found, so users go by their local account. Give --log FILE."
        )
    elif server.nameless:
        said["not-in-log"] = (
            f"{joined(server.logs)} lacks the login of {counted(server.nameless, 'connection')}, "
            "whose user goes by the local account. If it is the wrong log, give --log FILE."
        )
    if server and server.elsewhere:
        said["other-port"] = (
            f"The bytes of {counted(server.elsewhere, 'connection')} on other ports are missing. "
            "Give each port as --port, or use sudo with no --port."
        )
    if watch.was_cut_off:
        said["cut-off"] = "The watch ended early, since the connection to the server was lost."
    if not server and any(each.host == UNKNOWN for each in watch.clients):
        said["no-hosts"] = "mdsip logs no hosts if its listener takes IPv6 too, so they show as ?."
    if any(each.user == SHARED and each.last.memory for each in watch.clients):
        said["shared"] = (
            "One process serves many connections, as under `mdsip -m`, so its CPU, memory and "
            "trees cannot be split by user."
        )
    if server and server.hides_files and not server.is_root:
        said["not-root"] = "With sudo, it would also show the open trees, and every port in use."
    total = sum(each.bytes for each in watch.clients)
    if unsplit_bytes(watch) > _LEAST_SHARE * total:
        said["unsplit"] = (
            f"{percent(unsplit_bytes(watch) / total)} of the bytes are in no user's figure: "
            "several users of one host could have moved them."
        )
    if server and not server.counts_every_end:
        said["brief-connections"] = "The kernel left out the bytes of some brief connections."
    return [Finding(Topic.CAVEAT, code, text) for code, text in said.items()]


def _step(watch: Watch) -> NextStep | None:
    if not (watch.server and watch.server.ports):
        return None
    ports = " or ".join(f"tcp port {each.number}" for each in watch.server.ports)
    command = f"sudo tcpdump -i any -s 0 -B 65536 -G 60 -W 1 -w mdsip.pcap {shlex.quote(ports)}"
    purpose = "To see their requests, capture a minute on the server for `record --capture`"
    return NextStep("capture", purpose, command)
