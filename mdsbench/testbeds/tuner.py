"""Toggles profiles on real hosts between rounds, only where `--tune-hosts` asks for it."""

import os
import sys
from collections.abc import Container
from pathlib import Path

from mdsbench.errors import LostError, MdsbenchError
from mdsbench.hosts.agent import Agent
from mdsbench.hosts.host import Host, Service, in_parallel
from mdsbench.model.axes import Case
from mdsbench.model.loss import AS_FOUND
from mdsbench.model.plan import Plan
from mdsbench.model.profile import DEFAULT, Profile
from mdsbench.model.result import Tuning
from mdsbench.model.settings import Settings
from mdsbench.model.sysctls import CONGESTION_CONTROL
from mdsbench.testbeds.base import Context
from mdsbench.tuning.access import COMMAND_SECONDS
from mdsbench.tuning.journal import RESTORE, StillTunedError
from mdsbench.tuning.session import TuningSession
from mdsbench.tuning.sysctl import Sysctls
from mdsbench.tuning.undo import Restoration


def why_not_tuned(case: Case, settings: Settings) -> str | None:
    if case.profile != DEFAULT and not settings.tune_hosts:
        return "a profile would change real hosts here, which needs --tune-hosts"
    if case.sysctls and case.clients and settings.tune_hosts not in ("server", "all"):
        return "the server's congestion control governs reads; to set it, give --tune-hosts server"
    if case.sysctls and not settings.tune_hosts:
        return "--congestion would change real hosts here, which needs --tune-hosts"
    if case.sysctls and settings.testbed == "loopback":
        return why_not_in_kernel(case.congestion, Sysctls().root)
    return None


def congestion_controls(which: str, root: Path) -> list[str]:
    """Those that are "available" or "allowed" on this host. It is empty if the kernel hides it."""
    try:
        return (root / f"net/ipv4/tcp_{which}_congestion_control").read_text().split()
    except OSError:
        return []


def why_not_in_kernel(congestion: str, root: Path) -> str | None:
    """Why this host lacks a congestion control, if it does. A module is loaded when it is set."""
    available = congestion_controls("available", root)
    modules = Path("/lib/modules", os.uname().release, "kernel/net/ipv4")
    if not available or congestion in available or any(modules.glob(f"tcp_{congestion}.ko*")):
        return None
    return (
        f"this kernel has no congestion control {congestion}. "
        f"Load its module, or choose from: {', '.join(available)}"
    )


def why_no_change(case: Case, plan: Plan, server: Host | None) -> str | None:
    """Spares the rounds of a congestion control that the plan measures as the default too."""
    found = server.facts.sysctls.get(CONGESTION_CONTROL) if server else None
    is_in_profile = CONGESTION_CONTROL in plan.profiles[case.profile].settings
    if case.congestion == found and AS_FOUND in plan.values("congestion") and not is_in_profile:
        return f"{found} is the server's default congestion control already"
    return None


class Tuner:
    def __init__(self, context: Context, server: Host | None, clients: list[Host]) -> None:
        self._context = context
        self._tune_hosts = context.plan.settings.tune_hosts
        self._hosts = [server, *clients] if server else clients
        self._unseen = [] if server else ["the server"]
        chosen = {"server": self._hosts[:1], "clients": clients, "all": self._hosts}
        # Hosts that share a network stack share its sysctls, and its lock.
        self._chosen = {host.facts.stack: host for host in chosen.get(self._tune_hosts or "", [])}
        # Each of the following is keyed by network stack.
        self._sessions: dict[str, Service[TuningSession]] = {}
        self._found: dict[str, dict[str, str]] = {}
        self._profiles: dict[str, dict[str, Profile]] = {}
        self._changed: set[str] = set()
        self._server = server
        self._refusals: dict[str, str | None] = {}
        """Why each congestion control that has been tried cannot be set, if it cannot."""

    def why_no_congestion_control(self, case: Case) -> str | None:
        """Sets it for a moment, since only that shows whether kernel and sudo allow it."""
        if reason := why_no_change(case, self._context.plan, self._server):
            return reason
        if case.sysctls and case.congestion not in self._refusals:
            reasons = (self._refusal(host, case.sysctls) for host in self._chosen.values())
            self._refusals[case.congestion] = next(filter(None, reasons), None)
        return self._refusals.get(case.congestion)

    def begin(self) -> None:
        """Check privileges and take each host's lock. Nothing changes yet."""
        for host in {host.facts.stack: host for host in self._hosts}.values():
            if notice := host.facts.sysctl_notice:
                self._context.notice(f"{host.name}: {notice}, so no real sysctl is read or set")
        for stack, host in self._chosen.items():
            # tuned's conditions are about the host that is tuned, not the one that read the file.
            identity = host.call(Agent.identity)
            profiles = {name: p.on(identity) for name, p in self._context.plan.profiles.items()}
            self._profiles[stack] = profiles
            keys = {key for each in profiles.values() for key in each.settings}
            if None in self._refusals.values():
                keys.add(CONGESTION_CONTROL)
            if not keys:
                continue
            try:
                session = host.start({}, TuningSession, sorted(keys))
            except MdsbenchError as error:
                raise MdsbenchError(f"cannot tune {host.name}: {error}") from None
            # Each key may take a sudo command of its own, and so may the flush.
            self._sessions[stack] = session.within(COMMAND_SECONDS * (len(keys) + 2))
            self._found[stack] = session.call(TuningSession.found)
            self._context.warn_about_profiles(host)
        if self._sessions:
            self._context.notice(f"Tuning {self._names(self._sessions)} between rounds")

    def apply(self, case: Case) -> Tuning:
        profiles = {stack: each[case.profile] for stack, each in self._profiles.items()}
        values = {
            stack: profiles[stack].values_for(found) | case.sysctls
            for stack, found in self._found.items()
        }
        wanted = {stack: found | values[stack] for stack, found in self._found.items()}
        self._changed |= {stack for stack in wanted if wanted[stack] != self._found[stack]}
        in_parallel(
            lambda stack: self._sessions[stack].call(TuningSession.set, wanted[stack]), wanted
        )
        asked = {
            stack: keys
            for stack, each in profiles.items()
            if (keys := [*each.settings, *case.sysctls])
        }
        if not asked:
            return Tuning()
        tuned = {h.name: values[h.facts.stack] for h in self._hosts if h.facts.stack in asked}
        missed = [key for stack, keys in asked.items() for key in keys if key not in values[stack]]
        return Tuning(
            tuned,
            not_applied=list(dict.fromkeys(missed)),
            untuned=self._unseen + [host.name for host in self._hosts if host.name not in tuned],
        )

    def close(self) -> None:
        sessions, still_tuned, restored = self._sessions, [], []
        for stack, outcome in zip(sessions, in_parallel(_restore, sessions.values()), strict=True):
            for notice in outcome.notices:
                self._context.notice(f"{sessions[stack].host.name}: {notice}")
            if outcome.failures:
                still_tuned.append(sessions[stack].host.name)
            elif stack in self._changed and not outcome.notices:
                restored.append(stack)
        if restored:
            self._context.notice(f"Tuned {self._names(restored)}, and restored every sysctl there")
        if still_tuned and sys.exception() is None:  # an error on its way must not be hidden
            raise StillTunedError(
                f"could not restore the sysctls of {', '.join(still_tuned)}. "
                f"Run {RESTORE} there, as root"
            )

    def _refusal(self, host: Host, values: dict[str, str]) -> str | None:
        try:
            session = host.start({}, TuningSession, list(values)).within(3 * COMMAND_SECONDS)
            try:
                session.call(TuningSession.set, values)
            finally:
                for notice in _restore(session).notices:
                    self._context.notice(f"{host.name}: {notice}")
                session.stop()
        except LostError:
            raise
        except MdsbenchError as error:
            return f"on {host.name}, {error}"
        return None

    def _names(self, stacks: Container[str]) -> str:
        return ", ".join(dict.fromkeys(h.name for h in self._hosts if h.facts.stack in stacks))


def _restore(session: Service[TuningSession]) -> Restoration:
    try:
        return session.call(TuningSession.close)
    except LostError as error:
        unknown = (
            f"its sysctls were not seen restored ({error}). Its watchdog should restore them; "
            "check with `mdsbench tuning status` there"
        )
        return Restoration(left_alone=[unknown])
    except (MdsbenchError, OSError) as error:
        return Restoration(failures=[str(error)])
