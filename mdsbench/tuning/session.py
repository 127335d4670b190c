"""Tuning this host so that it can always be put back."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mdsbench.errors import MdsbenchError
from mdsbench.model.sysctls import check
from mdsbench.tuning.access import Access
from mdsbench.tuning.journal import RESTORE, Journal, load_journal
from mdsbench.tuning.state import OWNER, WATCHDOG, StateFolder, wait_until
from mdsbench.tuning.sysctl import Sysctls
from mdsbench.tuning.undo import Restoration, put, signals_blocked, undo
from mdsbench.tuning.watchdog import start_watchdog

_WAIT_SECONDS = 2


class TuningSession:
    """Holds the host's lock. Unless kept, its changes end with it, however it ends."""

    def __init__(self, keys: Sequence[str], purpose: str = "a run") -> None:
        self._sysctls = Sysctls()
        self._state = StateFolder(self._sysctls)
        wait_until(lambda: not _is_being_restored(self._state), _WAIT_SECONDS)
        self._lock = _take_lock(self._state)
        self._is_open = True
        try:
            if earlier := load_journal(self._state):
                raise MdsbenchError(
                    f"this host is still tuned by {earlier.describe()}. Run {RESTORE} first"
                )
            self._access = Access(self._sysctls, self._lock)
            original = self._access.settable(keys)
            self._access.prove(original)
            self._journal = Journal(purpose, original, token=os.urandom(8).hex())
            # In this order, no kill can leave a journal without a watchdog.
            start_watchdog(self._state, self._journal.token)
            self._journal.save(self._state)
        except BaseException:
            os.close(self._lock)
            raise

    def found(self) -> dict[str, str]:
        """The original values of the keys that this host has and can set."""
        return dict(self._journal.original)

    def set(self, values: Mapping[str, str]) -> None:
        """Set all of these or none. Other keys stay as they are."""
        if not self._is_open:
            raise MdsbenchError("this tuning session has ended. Start another")
        values = {key: " ".join(value.split()) for key, value in values.items()}
        before = self._checked_present_values(values)
        changes = {key: value for key, value in values.items() if value != before[key]}
        if changes:
            self._record({key: [before[key], value] for key, value in changes.items()})
            tried = {}
            try:
                for key, value in changes.items():
                    tried[key] = before[key]
                    put(self._access, key, value)
            except BaseException:
                self._roll_back(tried)
                raise
            self._record({key: [value] for key, value in changes.items()})
        self._access.flush_metrics()

    def keep(self, seconds: float | None = None) -> None:
        """End the session and leave its values: for so long, or else until `restore`."""
        with signals_blocked():
            self._journal.kept = True
            self._journal.until = None if seconds is None else time.time() + seconds
            self._journal.save(self._state)
            self._release()
        if seconds is None:
            _wait_for_watchdog_to_end(self._state)

    def close(self) -> Restoration:
        """Restore the host."""
        if not self._is_open:
            return Restoration()
        try:
            outcome = undo(self._journal, self._access, self._state)
        finally:
            self._release()
        _wait_for_watchdog_to_end(self._state)
        return outcome

    def _checked_present_values(self, values: Mapping[str, str]) -> dict[str, str]:
        journal, present = self._journal, self._sysctls.read(values)
        for key, value in values.items():
            check(key, value)
            if key not in journal.original or key not in present:
                raise MdsbenchError(f"{key} cannot be set on this host. Leave it out")
            if present[key] not in (value, journal.original[key], *journal.ours.get(key, [])):
                raise MdsbenchError(
                    f"someone else changed {key} to {present[key]} meanwhile, so it was left "
                    "alone. Stop whatever else tunes this host, such as tuned, and run again"
                )
        return present

    def _record(self, ours: Mapping[str, list[str]]) -> None:
        self._journal.ours.update(ours)
        self._journal.save(self._state)

    def _roll_back(self, before: Mapping[str, str]) -> None:
        with signals_blocked():
            for key in reversed(list(before)):
                # The kernel may have rounded our value, or taken only its first numbers.
                if (now := self._sysctls.read([key]).get(key, "")) != before[key]:
                    with suppress(MdsbenchError):
                        check(key, now)
                        self._record({key: [*self._journal.ours[key], now]})
                    with suppress(MdsbenchError):  # `close` tries again, and reports
                        put(self._access, key, before[key])

    def _release(self) -> None:
        self._is_open = False
        os.close(self._lock)


def restore() -> tuple[Journal, Restoration] | None:
    """Undo what the host's journal records, if it has one."""
    sysctls = Sysctls()
    state = StateFolder(sysctls)
    if load_journal(state) is None:
        return None
    lock = _take_lock(state)
    try:
        if (journal := load_journal(state)) is None:
            return None
        access = Access(sysctls, lock)
        # Someone without the rights must not disturb the journal, or its watchdog.
        present = access.settable(journal.ours)
        access.prove({key: now for key, now in present.items() if now in journal.ours[key]})
        outcome = undo(journal, access, state)
    finally:
        os.close(lock)
    _wait_for_watchdog_to_end(state)
    return journal, outcome


def _take_lock(state: StateFolder) -> int:
    state.create()
    lock: int | None = None

    def is_ours() -> bool:
        nonlocal lock
        lock = state.lock(OWNER)
        return lock is not None

    wait_until(is_ours, _WAIT_SECONDS)  # watchdogs and onlookers hold it briefly
    if lock is None:
        journal = load_journal(state)
        owner = journal.describe() if journal else "another process"
        raise MdsbenchError(f"this host is being tuned by {owner}. Wait for it, or stop it")
    return lock


def _is_being_restored(state: StateFolder) -> bool:
    journal = load_journal(state)
    return bool(journal and journal.is_due and state.is_held(WATCHDOG) and not state.is_held(OWNER))


def _wait_for_watchdog_to_end(state: StateFolder) -> None:
    wait_until(lambda: not state.is_held(WATCHDOG), _WAIT_SECONDS)
