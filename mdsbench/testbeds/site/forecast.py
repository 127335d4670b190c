"""The limits that a run states for itself before it connects, and the words that it uses."""

import math
from dataclasses import replace

from mdsbench.model.axes import Case
from mdsbench.model.link import Link
from mdsbench.model.path import PATH_BYTES, PATH_CONNECTIONS, PATH_SECONDS
from mdsbench.model.plan import Plan
from mdsbench.model.writes import SCRATCH_TREE
from mdsbench.testbeds.base import PlannedRound
from mdsbench.testbeds.site.costs import Conditions, Cost, CostModel, largest, planned_rounds
from mdsbench.workloads.writes import amounts

_LAN = Conditions(bytes_per_s=1e9 / 8, round_trip_s=0.0002)
# A slow site takes the most time, and a fast one gives the most data in a timed round.
_SLOW = Conditions(
    bytes_per_s=100e6 / 8,
    round_trip_s=0.1,
    server_s=0.005,
    window_bytes=1e6,
    signal_bytes=4_000_000,
    trips_per_file_read=10,
    trips_per_file_open=30,
    tree_bytes=1_000_000,
)
_FAST = Conditions(bytes_per_s=10e9 / 8, round_trip_s=0, server_s=0.00005, signal_bytes=4_000_000)
_UDT_WAIT_S = 0.3
"""MDSplus's UDT may hold an answer back this long, even on a LAN."""
USABLE_SHARE = 0.9
"""A run acts at this share of a limit, which leaves room for the reads that are under way."""
_MODEL_MARGIN = 1.5
MARGIN_THAT_VARIES = 3
"""A later round may take three times as long as a measured one, or read three times as fast."""
_SPARE_SECONDS, _SPARE_BYTES = 30, 1e6
_FIRST_LOOK_SECONDS, _FIRST_LOOK_CONNECTIONS = 20, 4
"""A first look's cost for each server and clients' installation, apart from measuring the path and
looking for the data."""
_SECONDS_TO_START_HOSTS = 60


class Forecast:
    """Upper bounds for a plan at a site, from the model alone."""

    def __init__(self, plan: Plan, cases: list[Case]) -> None:
        self.model = CostModel(plan)
        self._plan, self._cases = plan, cases
        self._servers = {case.address for case in cases if case.server or case.traits.uses_server}
        # A run with writers holds one more connection, which claims the scratch folder.
        at_once = max(map(self.model.at_once, cases)) + plan.has_writers
        self.at_once = max(at_once, PATH_CONNECTIONS) if self._servers else 0

    def first_look(self) -> Cost:
        """The most that the first look at the servers costs."""
        settings = self._plan.settings
        ways = {(c.address, c.mode, c.client_mdsplus): c for c in self._cases}.values()
        servers = len(self._servers)
        looks = servers * len({case.client_mdsplus for case in self._cases})
        connections = looks * _FIRST_LOOK_CONNECTIONS + servers * PATH_CONNECTIONS
        connections += sum(2 * self.model.servers(case) for case in ways)
        connections += 3 * looks if self._plan.has_writers else 0
        seconds = connections / settings.connect_rate
        seconds += looks * _FIRST_LOOK_SECONDS + servers * PATH_SECONDS
        if settings.hosts or settings.server_host:
            seconds += _SECONDS_TO_START_HOSTS
        size = min(PATH_BYTES, (settings.max_mb_s or math.inf) * 1e6 * PATH_SECONDS)
        return Cost(seconds, servers * size)

    def round(self, planned: PlannedRound) -> Cost:
        """The most that a round costs, unless the site is outside what is assumed."""
        if self._plan.timetable_s:  # A capture shows its own pace, so no slow path is assumed.
            known = self.model.cost(planned, _FAST)
            return Cost(known.seconds * MARGIN_THAT_VARIES, known.bytes * _MODEL_MARGIN)
        slow = _SLOW
        if planned.case.uses_udt:
            slow = replace(slow, round_trip_s=slow.round_trip_s + _UDT_WAIT_S)
        return largest(self.model.cost(planned, each) for each in (slow, _FAST)) * _MODEL_MARGIN

    def limit(self, cost: Cost) -> Cost:
        """The cost with room for a stall or a few errors, rounded up as it will be stated."""
        cost *= 1 / USABLE_SHARE
        seconds = cost.seconds + _SPARE_SECONDS + (self._plan.settings.timeout or 0)
        unit = _unit_of(seconds)[0]
        return Cost(
            unit * math.ceil(_round_up(seconds / unit)), _round_up(cost.bytes + _SPARE_BYTES)
        )

    def first_limit(self) -> Cost:
        settings = self._plan.settings
        if settings.budget:
            # Nothing is assumed of the work, so the run never has to go back on these.
            rate = settings.max_mb_s * 1e6 * _MODEL_MARGIN if settings.max_mb_s else math.inf
            most = Cost(0, min(rate, _FAST.bytes_per_s) * settings.budget) + self.first_look()
            if self._plan.timetable_s and not self._plan.least_pass_s:  # Its bytes are known.
                most = Cost(0, min(most.bytes, self._whole_run().bytes))
            return Cost(settings.budget, self.limit(most).bytes)
        return self.limit(self._whole_run())

    def _whole_run(self) -> Cost:
        rounds = planned_rounds(self._plan, self._cases)
        return sum((self.round(r) * n for r, n in rounds.items()), self.first_look())

    def statement(self) -> list[str]:
        """The lines that a run prints before it connects."""
        return [self.describe(self.first_limit()), *on_disks(self._plan, self._cases)]

    def describe(self, limit: Cost) -> str:
        if not self._servers:
            return f"At most {in_words(limit.seconds)}, and no connection to a server"
        return (
            f"At most {in_words(limit.seconds)}, {self.at_once:,} connections at once "
            f"and {volume(limit.bytes)}"
        )


def preview(plan: Plan, cases: list[Case]) -> list[str]:
    """The lines in which `--dry-run` says what the plan would cost."""
    expected, budget = _expected(plan, cases), plan.settings.budget
    if plan.settings.testbed != "site":
        time = f"It takes about {in_words(expected.seconds)}, and longer on slow CPUs"
        if budget:
            time += f", but ends within its budget of {in_words(budget)}"
        return [time, *on_disks(plan, cases)]
    lines = Forecast(plan, cases).statement()
    if expected.bytes:
        data = f", with signals of {volume(_LAN.signal_bytes)}," if plan.shots else ""
        lines.append(
            f"On a LAN of 1 Gbit/s{data} its rounds take about {in_words(expected.seconds)} "
            f"and read about {volume(expected.bytes)}"
        )
    return lines


def on_disks(plan: Plan, cases: list[Case]) -> list[str]:
    copying = "Until it ends, it keeps a copy of your signals in the clients' TMPDIR or /var/tmp"
    has_a_copy = plan.shots and any(case.traits.reads_a_copy for case in cases)
    return [*writing(plan, cases), *([copying] if has_a_copy else [])]


def writing(plan: Plan, cases: list[Case]) -> list[str]:
    """What the plan's writers may write, if it has any. These bounds are never revised."""
    sizes = [
        (amounts.disk_bytes(each.case, amounts.most_writes(each.case, plan.settings)), count)
        for each, count in planned_rounds(plan, cases).items()
        if each.case.writers
    ]
    if not sizes:
        return []
    cap = plan.settings.scratch_mb * 1e6
    total, most = sum(min(cap, size) * n for size, n in sizes), min(cap, max(sizes)[0])
    return [
        f"It writes at most {volume(_round_up(total))}, of which at most {volume(_round_up(most))} "
        f"is on the disk at once, and only to the scratch tree {SCRATCH_TREE}"
    ]


def expected_seconds(plan: Plan, cases: list[Case]) -> float:
    """A guess, not a bound. It takes a link that is not shaped for a LAN."""
    return _expected(plan, cases).seconds


def _expected(plan: Plan, cases: list[Case]) -> Cost:
    model, total = CostModel(plan), Cost()
    for planned, count in planned_rounds(plan, cases).items():
        link = _LAN
        if plan.settings.testbed != "site":
            shaped = Link.parse(planned.case.link)
            rate = shaped.bits_per_s / 8 if shaped.bits_per_s else _LAN.bytes_per_s
            link = Conditions(rate, shaped.round_trip_s + _LAN.round_trip_s)
        total += model.cost(planned, link) * count
    return total


def in_words(seconds: float) -> str:
    unit, name = _unit_of(seconds)
    return f"{math.ceil(max(1, seconds / unit)):,} {name}"


def volume(size: float) -> str:
    unit, name = next((u for u in [(1e12, "TB"), (1e9, "GB")] if size >= u[0]), (1e6, "MB"))
    return f"{float(f'{size / unit:.2g}'):,.10g} {name}"


def _unit_of(seconds: float) -> tuple[int, str]:
    if seconds <= 120:
        return 1, "s"
    return (60, "minutes") if seconds <= 7200 else (3600, "hours")


def _round_up(value: float) -> float:
    """Round up to two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step
