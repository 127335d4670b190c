"""How much the writers of one round may write. The forecast states it, and they keep to it."""

import math

from mdsbench.model.axes import Case
from mdsbench.model.settings import Settings
from mdsbench.model.writes import ROW, rows_in_a_segment

WRITES_AROUND_A_WINDOW = 4
"""Each writer has a warm-up, a lead-in, a write across the window's end, and one more."""
_BYTES_AROUND_A_WRITE, _BYTES_AROUND_A_WRITER = 400, 50_000
"""These are ample for what MDSplus stores beside the values: headers, times, nodes and indices."""
_EXTRA_WINDOW_SECONDS, _LEAD_IN_SECONDS = 60, 30
"""Writers are timed while the readers are, but for at most a minute beyond `--duration`."""
_MOST_WRITES = 2**24
"""Up to here, a float32 can tell every write's number from every other's."""


def write_bytes(case: Case) -> int:
    return 4 * case.write_size


def longest_window_s(settings: Settings) -> float:
    """Slow readers stretch a round, and the writers beside them are timed for up to this long."""
    return settings.duration + _EXTRA_WINDOW_SECONDS


def disk_bytes(case: Case, writes: int) -> int:
    """The most that the scratch shot takes once each writer has made so many writes."""
    if case.write == ROW:
        writes += rows_in_a_segment(case.write_size)
    each = writes * (write_bytes(case) + _BYTES_AROUND_A_WRITE) + _BYTES_AROUND_A_WRITER
    return case.writers * each


def least_writes(case: Case, settings: Settings) -> int:
    """What each writer is certain to need in a round, if it keeps up."""
    paced = math.ceil(settings.duration / case.write_every) if case.write_every else 0
    return WRITES_AROUND_A_WINDOW + paced


def most_writes(case: Case, settings: Settings, room_bytes: float = math.inf) -> int:
    """What each writer is allowed in a round, within `--scratch-mb` and within `room_bytes`."""
    spare = min(room_bytes, settings.scratch_mb * 1e6) - disk_bytes(case, 0)
    most = min(_MOST_WRITES, int(spare / (disk_bytes(case, 1) - disk_bytes(case, 0))))
    if case.write_every:
        due = math.ceil((longest_window_s(settings) + _LEAD_IN_SECONDS) / case.write_every)
        most = min(most, WRITES_AROUND_A_WINDOW + due)
    return max(0, most)


def rate_caps(case: Case, settings: Settings) -> tuple[float | None, float | None]:
    """The readers' and the writers' part of `--max-mb-s`, in bytes a second.

    Paced writers are never held back, since that would make them late. The readers get the rest.
    """
    if not settings.max_mb_s:
        return None, None
    cap = settings.max_mb_s * 1e6
    if not case.writers:
        return cap, None
    if case.write_every:
        return cap - case.writers * write_bytes(case) / case.write_every, None
    return (cap / 2, cap / 2) if case.clients else (None, cap)
