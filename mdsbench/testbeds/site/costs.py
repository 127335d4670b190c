"""A rough model of what a round costs, for the time before any round has been measured."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mdsbench.engines.tree_paths import terms_of
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import EXTRAS, Case
from mdsbench.model.copies import source_of
from mdsbench.model.modes import THICK
from mdsbench.model.plan import Plan
from mdsbench.model.writes import KEEPER_CONNECTIONS
from mdsbench.testbeds.base import PlannedRound
from mdsbench.testbeds.site.paths import choose_tree_path
from mdsbench.workloads.base import Demand
from mdsbench.workloads.registry import workloads_of
from mdsbench.workloads.writes import amounts

_START_SECONDS = 0.3
_READS_AROUND_A_WINDOW = 4
"""Each client has a warm-up, a lead-in, a read across the window's end, and one more."""
_FILES_PER_VALUE = 3
"""A client that evaluates an expression itself may fetch this much more than it returns."""
_PASSES_IN_A_LOOK = 2
"""To find the way to a part of a signal, one client reads it whole and then tries the ways."""
_MESSAGE_BYTES = 100
_TRIPS_PER_FILE_WRITE, _TRIPS_TO_KEEP_A_SHOT = 40, 80


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    bytes: float = 0
    """What the clients receive."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def __mul__(self, factor: float) -> "Cost":
        return Cost(self.seconds * factor, self.bytes * factor)


def largest(costs: Iterable[Cost]) -> Cost:
    """The most seconds and the most bytes that any of the costs has."""
    costs = [Cost(), *costs]
    return Cost(max(each.seconds for each in costs), max(each.bytes for each in costs))


@dataclass(frozen=True)
class Conditions:
    """What the model must assume of the path, the server and the data."""

    bytes_per_s: float
    round_trip_s: float
    server_s: float = 0.0001
    """The server's time for each round trip."""
    window_bytes: float = math.inf
    """The most that one connection moves in a round trip."""
    signal_bytes: int = 1_000_000
    """The size of each of a site's own signals."""
    trips_per_file_read: int = 5
    trips_per_file_open: int = 6
    """A distributed client makes these round trips for each server in its tree path."""
    tree_bytes: int = 10_000
    """A distributed client reads this much to open a tree."""


def planned_rounds(plan: Plan, cases: list[Case]) -> Counter[PlannedRound]:
    """Every round of the cases, with how often it is played."""
    shots = len(plan.shots)
    rounds = Counter(
        {PlannedRound(case, shots if case.clients else 0): plan.most_rounds for case in cases}
    )
    if shots and not plan.settings.until_late:
        copied = {source_of(case) for case in cases if case.traits.reads_a_copy}
        rounds.update(PlannedRound(case, shots, is_first_pass=True) for case in copied)
        readers = [case for case in cases if case.clients and not case.traits.reads_a_copy]
        block = math.ceil(shots / max(1, len(readers)))
        rounds.update(PlannedRound(case, block, is_first_pass=True) for case in readers)
    for case in filter(plan.reads_parts, cases):
        look = replace(case, clients=1, writers=0, rate=0, habit="reuse", include="time+units")
        rounds[PlannedRound(look, shots, is_first_pass=True)] += _PASSES_IN_A_LOOK
    return rounds


class CostModel:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._settings, self._workloads = plan, plan.settings, workloads_of(plan)
        self._servers_by_address: dict[str, int] = {}

    def servers(self, case: Case) -> int:
        """How many servers each of the case's clients may be connected to at once."""
        if not case.traits.uses_server:
            return 0
        if not case.traits.reads_files:
            return 1
        count = 1 if case.mode == THICK else self._servers_in_tree_paths(case)
        return count + 1 if self._workloads[case.workload].needs_ptdata(case) else count

    def at_once(self, case: Case) -> int:
        """How many connections a round of the case may hold at once."""
        return case.clients * self.servers(source_of(case)) + case.writers

    def is_timed(self, planned: PlannedRound) -> bool:
        """Whether the round reads for a set time, so that it reads more if reads are faster."""
        workload = self._workloads[planned.case.workload]
        if not planned.case.clients:
            return True
        if workload.work(planned.case).is_pass:
            return bool(self._plan.least_pass_s) and not planned.is_first_pass
        return workload.reads_in_a_round(planned.case) is None

    def cost(self, planned: PlannedRound, conditions: Conditions) -> Cost:
        reading = self._reading(planned, conditions) if planned.case.clients else Cost()
        if not planned.case.writers:
            return reading
        return reading + self._writing(planned.case, conditions, reading.seconds)

    def _writing(self, case: Case, conditions: Conditions, reading_s: float) -> Cost:
        """What the writers add to a round, with reading back all that they wrote."""
        writers, size = case.as_writers, amounts.write_bytes(case)
        trips = _TRIPS_PER_FILE_WRITE if writers.traits.reads_files else 1
        write = self._exchange(writers, conditions, trips, size)
        cap = (self._settings.max_mb_s or math.inf) * 1e6
        each_s = max(write.seconds, case.write_every, case.writers * size / cap)
        window_s = max(self._settings.duration, reading_s)
        count = min(
            amounts.WRITES_AROUND_A_WINDOW + max(1, window_s / each_s),
            amounts.most_writes(case, self._settings),
        )
        keeping = self._exchange(writers, conditions, _TRIPS_TO_KEEP_A_SHOT, 0)
        checking = self._exchange(writers, conditions, 1, size) * count
        seconds = _START_SECONDS + keeping.seconds + max(0, count * each_s - reading_s)
        connections = case.writers + KEEPER_CONNECTIONS
        return Cost(
            seconds + checking.seconds + connections * self._connect_interval_s(writers),
            case.writers * (checking.bytes + count * trips * _MESSAGE_BYTES),
        )

    def _reading(self, planned: PlannedRound, conditions: Conditions) -> Cost:
        case, workload = planned.case, self._workloads[planned.case.workload]
        work, clients = workload.work(case), case.clients
        connect, opening = self._connecting(case, conditions), self._opening(case, conditions)
        start = Cost(_START_SECONDS + clients * self._connect_interval_s(case))

        if demands := workload.demands(case):
            return start + self._known_pass(planned, conditions, demands)
        if work.is_pass:
            signals, trees = len(self._plan.signals), max(1, len(workload.trees))
            requests = signals
            if case.traits.batches:
                requests = min(signals, trees * math.ceil(signals / (case.batch or signals)))
            request = self._request(case, conditions, signals / requests)
            shot = request * requests + opening * trees
            each = connect + shot * math.ceil(planned.shots / clients)
            if self.is_timed(planned):
                each += shot * (self._plan.least_pass_s / shot.seconds)
        else:
            request = self._request(case, conditions, work.batch_size)
            if self.is_timed(planned):
                count = _READS_AROUND_A_WINDOW + max(1, self._settings.duration / request.seconds)
            else:
                count = max(1, case.requests / clients)
            each = connect + opening + request * count
        return start + Cost(each.seconds, clients * each.bytes)

    def _known_pass(
        self, planned: PlannedRound, conditions: Conditions, demands: list[Demand]
    ) -> Cost:
        case, costs = planned.case, []
        for each in demands:
            trips, size = each.requests, each.data_bytes
            if case.traits.reads_files:
                trips, size = each.reads * conditions.trips_per_file_read, size * _FILES_PER_VALUE
            cost = self._exchange(case, conditions, trips, size) + Cost(each.pause_s)
            cost += self._connecting(case, conditions) * each.connections
            cost += self._opening(case, conditions) * each.opens
            waits_s = case.clients * each.connections * self._connect_interval_s(case)
            if case.rate:
                waits_s += case.clients * each.requests / case.rate
            if cap := self._settings.max_mb_s:
                waits_s += case.clients * cost.bytes / (cap * 1e6)
            waits_s = max(waits_s, self._plan.timetable_s - cost.seconds)
            again = self._plan.least_pass_s / (cost.seconds + waits_s)
            costs.append((cost + Cost(waits_s)) * (1 + again))
        return replace(sum(costs, Cost()), seconds=largest(costs).seconds)

    # The next three give one client's cost, while all the others do the same.

    def _connecting(self, case: Case, conditions: Conditions) -> Cost:
        return self._exchange(case, conditions, 3 * self.servers(case), 0)

    def _opening(self, case: Case, conditions: Conditions) -> Cost:
        if not case.traits.reads_files:
            return self._exchange(case, conditions, 2, 0)
        servers = max(1, self.servers(case))
        trips = conditions.trips_per_file_open * servers
        return self._exchange(case, conditions, trips, conditions.tree_bytes)

    def _request(self, case: Case, conditions: Conditions, reads: float) -> Cost:
        work, mode = self._workloads[case.workload].work(case), case.traits
        parts = 1 + len(EXTRAS[case.include])
        size = reads * parts * (work.read_bytes or conditions.signal_bytes)
        trips = 1 if mode.batches else parts
        if mode.reads_files:
            trips *= conditions.trips_per_file_read
            if work.may_fetch_more and work.read_bytes:
                size *= _FILES_PER_VALUE
        cost = self._exchange(case, conditions, trips, size)
        least_s: list[float] = []
        if case.habit != "reuse":
            cost += self._opening(case, conditions)
        if case.habit == "reconnect":
            cost += self._connecting(case, conditions)
            least_s.append(case.clients * self._connect_interval_s(case))
        if case.rate:
            least_s.append(case.clients / case.rate)
        if cap := self._settings.max_mb_s:
            least_s.append(case.clients * size / (cap * 1e6))
        return Cost(max([cost.seconds, *least_s]), cost.bytes)

    def _exchange(self, case: Case, conditions: Conditions, trips: int, size: float) -> Cost:
        size += trips * _MESSAGE_BYTES
        sending_s = max(
            case.clients * size / conditions.bytes_per_s,
            size / conditions.window_bytes * conditions.round_trip_s,
        )
        seconds = trips * (conditions.round_trip_s + conditions.server_s) + sending_s
        return Cost(seconds, size if case.traits.uses_server else 0)

    def _connect_interval_s(self, case: Case) -> float:
        is_paced = self._settings.testbed == "site" and case.traits.uses_server
        return 1 / self._settings.connect_rate if is_paced else 0

    def _servers_in_tree_paths(self, case: Case) -> int:
        if self._settings.testbed != "site":
            return 1
        if case.server not in self._servers_by_address:
            try:
                path = choose_tree_path(self._workloads[case.workload], case.server)[0]
            except MdsbenchError:
                return 1  # The first look will say what is wrong, and skip the case.
            # Where the user's own variables hold, any of them may be a subtree's.
            paths = [path] if path else [v for k, v in os.environ.items() if k.endswith("_path")]
            servers = {term.server for each in paths for term in terms_of(each) if term.server}
            self._servers_by_address[case.server] = max(1, len(servers))
        return self._servers_by_address[case.server]
