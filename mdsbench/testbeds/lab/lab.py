"""The lab: hosts in network namespaces, with shaped links and sysctls of their own."""

import itertools
import os
import re
import socket
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mdsbench.errors import LostError, MdsbenchError, ProcessLimitError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host
from mdsbench.hosts.rpc import Child, RpcChannel, pack, unpack
from mdsbench.model.axes import Case
from mdsbench.model.link import Link
from mdsbench.model.result import Ceiling, Tuning
from mdsbench.model.settings import Settings
from mdsbench.model.sysctls import (
    CONGESTION_CONTROL,
    KEYS,
    NO_METRICS_SAVE,
    RECEIVE_BUFFERS,
    SEND_BUFFERS,
)
from mdsbench.testbeds.base import Arrangement, Context, ServerState
from mdsbench.testbeds.lab.network import Faults, Network, address_of, burst_bytes
from mdsbench.testbeds.lab.pinning import divide, why_not_divided
from mdsbench.testbeds.lab.plain_tcp import LIMIT_SECONDS, Receiver, Sender
from mdsbench.testbeds.lab.read_only import NotProtectedError
from mdsbench.testbeds.own_servers import OwnServers
from mdsbench.testbeds.servers.admission import Anyone
from mdsbench.testbeds.tuner import congestion_controls, why_no_change, why_not_in_kernel
from mdsbench.tuning.sysctl import PROC_SYS, ROOT_VARIABLE, not_allowed
from mdsbench.workloads.archive.search import Archive, functions_of

MOST_CLIENT_HOSTS, MOST_WRITER_HOSTS = 8, 4
_SETUP_SECONDS = 60
_FIRST_KERNEL_TO_RESTRICT = (5, 13)
"""Since then, a network namespace may use only the congestion controls that its host allows."""
_FASTEST_BITS_PER_S = 25e9
_FAST_BITS_PER_S = 1e9
"""From this rate on, the timed wire would take CPU from the clients. Only a delay calls for it."""
_LEAST_READ_TO_WARN_BYTES, _MOST_BURSTS_TO_WARN = 2000, 10
_AMPLE_BUFFERS = dict.fromkeys([RECEIVE_BUFFERS, SEND_BUFFERS], "4096 131072 268435456")


class NoLabError(MdsbenchError):
    """The lab cannot be built with this kernel, or by this user."""


class Lab(OwnServers):
    name = "lab"

    def __init__(self, context: Context) -> None:
        cases = context.plan.cases()
        readers = min(MOST_CLIENT_HOSTS, max(1, *(case.clients for case in cases)))
        writers = min(MOST_WRITER_HOSTS, max(case.writers for case in cases))
        names = ["server", "ptdata", *(f"client{n}" for n in range(1, readers + 1))]
        names += [f"writer{n}" for n in range(1, writers + 1)]
        archive = context.archive
        self._network, (server, ptdata, *others) = _build(names, archive)
        self.clients, self._writers = others[:readers], others[readers:]
        places = (server, address_of(0)), (ptdata, address_of(1))
        super().__init__(context, Anyone(), *places, archive)
        self._wiring: tuple[str, Faults | None] = ("", None)
        self._faulty_rounds = itertools.count()
        self._cpus = os.sched_getaffinity(0)
        self._division = divide(self._cpus, 0)
        if NO_METRICS_SAVE in server.facts.sysctls:
            # Only the machine's real root may flush TCP's cached metrics, so none are kept.
            for host in self.hosts:
                host.call(Agent.set_sysctls, {NO_METRICS_SAVE: "1"})
        self._found = {
            key: value
            for key, value in server.facts.sysctls.items()
            if not KEYS[key].host_wide and key != NO_METRICS_SAVE
        }
        self._current = self._found
        context.warn_about_profiles(server, only=self._found)
        if context.plan.settings.tune_hosts:
            context.notice("The lab has sysctls of its own, so --tune-hosts changes no real host")

    @property
    def hosts(self) -> list[Host]:
        return [*super().hosts, *self._writers]

    @property
    def writers(self) -> list[Host]:
        """Like acquisition, the writers have hosts of their own, and share the server's link."""
        return self._writers

    @cached_property
    def why_no_delay(self) -> str | None:
        try:
            _ask(self._network, Network.lay_timed_wire)
        except (MdsbenchError, OSError) as error:
            return (
                f"delaying or dropping packets needs /dev/net/tun ({error}). "
                "Run `sudo modprobe tun`, and make the device readable and writable to you"
            )
        return None

    @classmethod
    def ruled_out(cls, case: Case, settings: Settings) -> str | None:
        if (Link.parse(case.link).bits_per_s or 0) > _FASTEST_BITS_PER_S:
            return "the lab cannot shape a link that fast; use --link none"
        if case.queue and not Link.parse(case.link).bits_per_s:
            return "a queue fills only before a link with a rate; use one such as --link 1gbit"
        if settings.archive and case.cache == "cold":
            return "--cache cold is for the fixtures. Drop your own caches with --before-round"
        if case.sysctls and (reason := _why_never_set(case.congestion, settings)):
            return reason
        return why_not_divided(case.server_cpus)

    def unsupported(self, case: Case) -> str | None:
        if (Link.parse(case.link).round_trip_s or case.drops_packets) and self.why_no_delay:
            return self.why_no_delay
        return self._why_no_congestion_control(case) or super().unsupported(case)

    def prepare(self, cases: list[Case]) -> None:
        self._pin(0)
        super().prepare(cases)
        self._warn_about_bursts(cases)
        self._tune({key: _AMPLE_BUFFERS.get(key, found) for key, found in self._found.items()})
        for link in dict.fromkeys(case.link for case in cases):
            self._shape(link)
            self.ceilings[link] = measure_ceiling(self.server, address_of(0), self.clients[0])
        self._tune(self._found)

    def arrange(self, case: Case) -> Arrangement:
        self._pin(case.server_cpus)
        self._shape(case.link, self._faults(case))
        profile = self._context.plan.profiles[case.profile]
        values = profile.values_for(self._found) | case.sysctls
        self._tune(self._found | values)
        tuning = Tuning(
            {host.name: values for host in self.hosts if values},
            not_applied=[key for key in profile.settings if key not in values],
        )
        return replace(super().arrange(case), tuning=tuning)

    def server_state(self) -> ServerState:
        state = super().server_state()
        if self._division.server != self._division.others:
            _ask(self._network, Network.check_pinning, self._division)
        wire_s: float = _ask(self._network, Network.wire_cpu_seconds)
        packets = _ask(self._network, Network.packets) if self._wiring[1] else None
        return replace(state, testbed_cpu_s=state.testbed_cpu_s + wire_s, packets=packets)

    def close(self) -> None:
        super().close()
        self._network.close(grace=2)

    def _why_no_congestion_control(self, case: Case) -> str | None:
        """Try the case's congestion control, as newer kernels hide which ones are allowed."""
        if case.sysctls and CONGESTION_CONTROL not in self._found:
            return "before Linux 4.15, the lab cannot have a congestion control of its own"
        if reason := why_no_change(case, self._context.plan, self.server):
            return reason
        values = self._context.plan.profiles[case.profile].values_for(self._found) | case.sysctls
        if CONGESTION_CONTROL in values:
            try:
                self._tune(self._current | {CONGESTION_CONTROL: values[CONGESTION_CONTROL]})
            except LostError:
                raise
            except MdsbenchError as error:
                return str(error)
            finally:
                self._tune(self._found)
        return None

    def _pin(self, server_cpus: int) -> None:
        division = divide(self._cpus, server_cpus)
        # A pinned case is always pinned anew, in case something strayed in the last one.
        if server_cpus or division != self._division:
            self._division = division
            _ask(self._network, Network.pin, division)

    def _faults(self, case: Case) -> Faults | None:
        """Each round loses other packets, or the rounds would agree more than real ones do."""
        if not case.drops_packets:
            return None
        seed = f"{self._context.plan.settings.seed} {next(self._faulty_rounds)}"
        return Faults(case.loss_share, case.queue, seed)

    def _shape(self, link: str, faults: Faults | None = None) -> None:
        if (link, faults) != self._wiring:
            parsed = Link.parse(link)
            is_timed = bool(faults) or self._uses_timed_wire(parsed)
            _ask(self._network, Network.shape, parsed, is_timed, faults)
            self._wiring = link, faults

    def _uses_timed_wire(self, link: Link) -> bool:
        is_slow = link.bits_per_s is not None and link.bits_per_s < _FAST_BITS_PER_S
        return (is_slow or link.round_trip_s > 0) and not self.why_no_delay

    def _warn_about_bursts(self, cases: list[Case]) -> None:
        """Say where the shaper alone sets the rate, and its burst is a tenth of a read or more."""
        context, warnings = self._context, {}
        for case in cases:
            link = Link.parse(case.link)
            is_timed = case.drops_packets or self._uses_timed_wire(link)
            if not link.bits_per_s or not case.traits.uses_server or is_timed:
                continue
            workload = context.workloads[case.workload] if case.clients else context.writes
            size = workload.work(case).request_bytes or 0
            burst = burst_bytes(link.bits_per_s, splits_packets=True)
            if _LEAST_READ_TO_WARN_BYTES <= size <= _MOST_BURSTS_TO_WARN * burst:
                remedy = f"Use --link {link}@0.1ms to have every byte timed"
                if self.why_no_delay:
                    remedy = f"To time every byte is to delay it, and {self.why_no_delay}"
                what = "reads" if case.clients else "writes"
                warnings[link] = (
                    f"On {link} the lab lets up to {burst / 1000:,.0f} KB pass at once after a "
                    f"pause, so {what} of {size / 1000:,.0f} KB may "
                    f"look faster than on a real link. {remedy}"
                )
        for warning in warnings.values():
            self._context.notice(warning)

    def _tune(self, values: dict[str, str]) -> None:
        changes = {key: value for key, value in values.items() if self._current[key] != value}
        if changes:
            # If a write fails, these values are unknown, and the next call must set them again.
            self._current = self._current | dict.fromkeys(changes, "")
            for host in self.hosts:
                host.call(Agent.set_sysctls, changes)
            self._current = values


def _why_never_set(congestion: str, settings: Settings) -> str | None:
    """Why the lab cannot have a congestion control, as far as this host's own lists show."""
    allowed = congestion_controls("allowed", PROC_SYS)
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    # Loopback, which stands in where there is no lab, may tune the host itself.
    is_bound = release >= _FIRST_KERNEL_TO_RESTRICT and not settings.tune_hosts
    is_barred = is_bound and allowed and congestion not in allowed
    return why_not_in_kernel(congestion, PROC_SYS) or (
        not_allowed(congestion) if is_barred else None
    )


def _build(names: list[str], archive: Archive | None) -> tuple[Child, list[Host]]:
    ours, theirs = zip(*(socket.socketpair() for _ in names), strict=True)
    descriptors = [end.fileno() for end in theirs]
    # The lab's sysctls are its own, and a stand-in for them would leave every profile idle.
    network = Child("the lab", {ROOT_VARIABLE: ""} | functions_of(archive), inherit=descriptors)
    for end in theirs:
        end.close()
    try:
        _ask(network, Network)
        _map_ids(network.pid)
        _ask(network, Network.build, descriptors, archive.folders if archive else [])
    except BaseException as error:
        network.close()
        for end in ours:
            end.close()
        has_its_own_words = isinstance(error, ProcessLimitError | NotProtectedError)
        if has_its_own_words or not isinstance(error, MdsbenchError | OSError):
            raise
        raise NoLabError(
            f"the lab cannot be built here ({error}). It needs user namespaces, veth, bridge and "
            "tbf; `mdsbench doctor` says how to get them"
        ) from None
    channels = (RpcChannel(end, f"lab host {name}") for name, end in zip(names, ours, strict=True))
    return network, [Host(name, channel) for name, channel in zip(names, channels, strict=True)]


def _ask(network: Child, method: Callable[..., object], *arguments: object) -> Any:
    return unpack(network.exchange(pack(method, *arguments), _SETUP_SECONDS))


def _map_ids(pid: int) -> None:
    """Let everyone in the new user namespace be who they are outside it."""
    process = Path(f"/proc/{pid}")
    (process / "setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        try:  # root maps every id, or it could not read an installation that another user owns
            (process / name).write_text("".join(f"{at} {at} {size}\n" for at, _, size in ranges))
        except PermissionError:
            (process / name).write_text(f"{own} {own} 1\n")


def measure_ceiling(server: Host, address: str, client: Host) -> Ceiling:
    sender, receiver = server.start({}, Sender, address), client.start({}, Receiver)
    try:
        port = sender.call(Sender.port)
        return Ceiling(*receiver.within(2 * LIMIT_SECONDS).call(Receiver.measure, address, port))
    finally:
        sender.stop()
        receiver.stop()
