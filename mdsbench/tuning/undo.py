"""Putting a journal's original values back."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from mdsbench.errors import MdsbenchError
from mdsbench.model.sysctls import CONGESTION_CONTROL
from mdsbench.tuning.access import Access
from mdsbench.tuning.journal import JOURNAL, RESTORE, Journal
from mdsbench.tuning.state import StateFolder
from mdsbench.tuning.sysctl import not_allowed


@dataclass
class Restoration:
    restored: dict[str, str] = field(default_factory=dict)
    left_alone: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[str]:
        again = [f"this host is still tuned. Run {RESTORE} as root"] if self.failures else []
        return [*self.left_alone, *self.failures, *again]


@contextmanager
def signals_blocked() -> Iterator[None]:
    """Hold back the signals that would stop us halfway."""
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def put(access: Access, key: str, value: str) -> None:
    """Set one key and read it back."""
    access.write(key, value)
    if (now := access.sysctls.read([key]).get(key)) != value:
        if key == CONGESTION_CONTROL:  # Some versions of sysctl report success after a refusal.
            raise MdsbenchError(
                f"set {key} to {value}, but it reads back as {now}. Either its module is not "
                f"loaded, or {not_allowed(value)}"
            )
        raise MdsbenchError(f"set {key} to {value}, but it reads back as {now}. Try another value")


def undo(journal: Journal, access: Access, state: StateFolder) -> Restoration:
    """Restores every key that it can. The journal stays if any fails. The caller holds the lock."""
    outcome = Restoration()
    with signals_blocked():
        if journal.kept:
            _mark_unfinished(journal, state)
        for key in reversed(journal.ours):
            original, now = journal.original[key], access.sysctls.read([key]).get(key)
            if now == original:
                continue
            if now is None:
                outcome.failures.append(f"cannot read {key} to set it back to {original}")
            elif now not in journal.ours[key]:
                outcome.left_alone.append(
                    f"someone else changed {key} to {now}, so it was left alone (it was {original})"
                )
            else:
                try:
                    put(access, key, original)
                    outcome.restored[key] = original
                except MdsbenchError as error:
                    outcome.failures.append(str(error))
        if not outcome.failures:
            state.remove(JOURNAL)
    return outcome


def _mark_unfinished(journal: Journal, state: StateFolder) -> None:
    """Keeps a half-restored host from passing for a tuned one, should we be killed."""
    journal.kept = False
    with suppress(MdsbenchError):  # a full disk must not stop the restoring
        journal.save(state)
