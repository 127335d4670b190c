"""The users of a capture, each played on the capture's own timetable."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mdsbench.clients.job import Task
from mdsbench.clients.script import Due, Pause, Step, UserHands, has_file_work
from mdsbench.engines.base import Target
from mdsbench.errors import MdsbenchError
from mdsbench.model.axes import AXES, Case
from mdsbench.model.plan import Plan
from mdsbench.workloads.base import Probe
from mdsbench.workloads.replay.datasets import RecordedRequests, place_of_files, task_of
from mdsbench.workloads.replay.dealing import with_repeats_marked
from mdsbench.workloads.replay.program import LEAST_PAUSE_SECONDS, Program

_MOST_CLIENTS = 2000
_FOR_ONE_PROGRAM = ("mode", "fix", "pauses", "rate", "time_range", "resample")


def multiplied(plan: Plan, program: Program) -> Plan:
    """For a capture, `--clients` says how many times over. The plan then has the true number."""
    for name in _FOR_ONE_PROGRAM:
        if any(getattr(case, name) != getattr(Case(mode="thin"), name) for case in plan.cases()):
            raise MdsbenchError(
                f"a capture's users are played as they were. Drop {AXES[name].flag}"
            )
    if (most := max(plan.values("clients")) * program.workers) > _MOST_CLIENTS:
        raise MdsbenchError(
            f"that takes {most:,} clients, and the limit is {_MOST_CLIENTS:,}. Give a lower "
            "--clients, or capture fewer hosts"
        )
    experiments = [
        replace(e, axes=e.axes | {"clients": [n * program.workers for n in e.axes["clients"]]})
        for e in plan.experiments
    ]
    # On a timetable no case is faster than another, so more rounds have nothing to settle.
    settings = replace(plan.settings, rounds=plan.first_rounds)
    return replace(plan, experiments=experiments, settings=settings, settles=False)


def hands_of(program: Program, requests: int) -> UserHands:
    """A hand holds the connections of one user and one mode that followed each other."""
    until = program.time_of(requests)
    timed: dict[tuple[str, int, str], list[tuple[Step, float, float]]] = defaultdict(list)
    for connection, each in zip(program.connections, program.conversations, strict=True):
        own = zip(each.steps, each.began, each.seconds, strict=True)
        timed[connection.user, connection.process, connection.mode] += [
            one for one in own if one[1] <= until and not isinstance(one[0], Pause)
        ]
    origin = min(began for steps in timed.values() for _, began, _ in steps)
    hands: list[list[Step]] = []
    for steps in timed.values():
        hand, due = list[Step](), -LEAST_PAUSE_SECONDS
        for step, began, _ in steps:
            if began - origin >= due + LEAST_PAUSE_SECONDS:
                hand.append(Due(due := began - origin))
            hand.append(step)
        # The time of its end tells whether the user kept up.
        hands.append(hand + [Due(began + seconds - origin) for _, began, seconds in steps[-1:]])
    return UserHands(
        with_repeats_marked(hands),
        users=[user for user, _, _ in timed],
        captured_s=[sum(seconds for _, _, seconds in steps) for steps in timed.values()],
        span_s=max(began + s for steps in timed.values() for _, began, s in steps) - origin,
    )


@dataclass
class CapturedUsers(RecordedRequests):
    is_moved: bool = False
    """As for a distributed program."""

    def task(
        self, case: Case, target: Target, shots: Sequence[int], machines: Mapping[str, Probe]
    ) -> Task:
        hands = hands_of(self.program, case.requests)
        thin: list[list[Step]] = [
            [step for step in hand if not isinstance(step, Due)]
            for hand in hands.hands
            if not has_file_work(hand)
        ]
        self._rehearse(thin, case.span, target, next(iter(machines.values())))
        self._check_batches(thin, case.span)
        server, folders = place_of_files(target, self.is_moved)
        return task_of(
            replace(hands, has_own_process=self.has_own_process, server=server, folders=folders)
        )
