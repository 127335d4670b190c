"""Toggles profiles on real hosts between rounds, only where `--tune-hosts` asks for it."""

from contextlib import suppress

from mdsbench.errors import LostError, MdsbenchError
from mdsbench.hosts.host import Host, Service, in_parallel
from mdsbench.plan.axes import Case
from mdsbench.result.model import Tuning
from mdsbench.testbeds.base import Context
from mdsbench.tuning.profile import DEFAULT
from mdsbench.tuning.session import TuningSession


class Tuner:
    def __init__(self, context: Context, server: Host | None, clients: list[Host]) -> None:
        self._context = context
        self._asked = context.plan.settings.tune_hosts
        self._hosts = [*filter(None, [server]), *clients]
        self._unseen = [] if server else ["the server"]
        if self._asked in ("server", "all") and server is None:
            raise MdsbenchError(
                "tuning the server needs a worker there. "
                "Add --server-host, or use --tune-hosts clients"
            )
        chosen = {"server": self._hosts[:1], "clients": clients, "all": self._hosts}
        # Hosts that share a network stack share its sysctls, and its lock.
        self._chosen = {host.facts.stack: host for host in chosen.get(self._asked or "", [])}
        self._sessions: dict[str, Service[TuningSession]] = {}
        self._found: dict[str, dict[str, str]] = {}

    def unsupported(self, case: Case) -> str | None:
        if case.profile != DEFAULT and not self._asked:
            return "a profile would change real hosts here, which needs --tune-hosts"
        return None

    def begin(self) -> None:
        """Check privileges and take each host's lock. Nothing changes yet."""
        profiles = self._context.plan.profiles.values()
        keys = sorted({key for profile in profiles for key in profile.settings})
        for stack, host in self._chosen.items() if keys else ():
            try:
                self._sessions[stack] = host.start({}, TuningSession, keys)
            except MdsbenchError as error:
                raise MdsbenchError(f"cannot tune {host.name}: {error}") from None
            self._found[stack] = self._sessions[stack].call(TuningSession.found)
            self._context.warn_about_profiles(host)

    def apply(self, case: Case) -> Tuning:
        profile = self._context.plan.profiles[case.profile]
        values = {stack: profile.values_for(found) for stack, found in self._found.items()}
        in_parallel(
            lambda s: self._sessions[s].call(TuningSession.set, self._found[s] | values[s]), values
        )
        if not profile.settings:
            return Tuning()
        tuned = {h.name: values[h.facts.stack] for h in self._hosts if h.facts.stack in values}
        return Tuning(
            tuned,
            not_applied=[k for k in profile.settings if any(k not in v for v in values.values())],
            untuned=self._unseen + [host.name for host in self._hosts if host.name not in tuned],
        )

    def close(self) -> None:
        for session in self._sessions.values():
            with suppress(LostError):  # a host that we have lost restores itself
                for notice in session.call(TuningSession.close):
                    self._context.notice(f"{session.host.name}: {notice}")
