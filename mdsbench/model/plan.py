"""A plan: experiments, each a cross product of axes."""

import itertools
import math
import re
import zlib
from collections.abc import Container, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from mdsbench.model.axes import AXES, Case
from mdsbench.model.profile import Profile
from mdsbench.model.replay import Replayed
from mdsbench.model.settings import Settings
from mdsbench.model.spans import Span

MOST_ROUNDS = 12
"""A case that is in several comparisons may need more rounds than the last look has."""

_SHOT = re.compile(r"\$SHOT\b")


@dataclass(frozen=True)
class Signal:
    tree: str | None
    """The tree's name in lower case, or None if the expression needs no open tree."""
    expression: str
    """The TDI to evaluate, in which $SHOT is the shot being read."""
    name: str
    span: Span | None = None
    """The part that its list asks for, in the unit of its own time base. The axes override it."""

    def in_shot(self, shot: int) -> "Signal":
        """With no tree open, TDI has no $SHOT of its own."""
        if self.tree:
            return self
        return replace(self, expression=_SHOT.sub(str(shot), self.expression))


@dataclass(frozen=True)
class Picks:
    """What the user left for the run to pick, and what it then picked."""

    is_due: bool = False
    """Until the run has looked at the trees, the signals hold the wildcards themselves."""
    takes_newest: bool = False
    is_sample: bool = False
    wildcards: list[str] = field(default_factory=list)
    sure_wildcards: list[str] = field(default_factory=list)
    """The others, such as A*B, may be arithmetic, and the tree decides."""
    nodes: list[str] = field(default_factory=list)
    """The signals that the user did not name."""
    left_out: list[str] = field(default_factory=list)
    """Sentences on the nodes and shots that were passed over."""

    @property
    def needs_the_trees(self) -> bool:
        """Whether the plan cannot run as it stands."""
        return self.is_due and bool(self.takes_newest or self.sure_wildcards)


@dataclass(frozen=True)
class Settling:
    """How a run goes about it when it measures until its comparisons are settled."""

    looks: dict[int, float] = field(default_factory=lambda: {4: 0.5, 6: 0.3, 10: 0.2})
    """The numbers of rounds at which a comparison is judged, each with its share of the error
    rate. Testing after every round would name a false winner several times as often."""
    seconds: float = 115
    """Doubts get further looks for as long as the run would end within this time."""
    always_warms_up: bool = True
    """Whether every round has a warm-up before its lead-in. If not, one round of each case has."""


BRISK = Settling({3: 0.4, 5: 0.25, 10: 0.2}, seconds=68, always_warms_up=False)
"""For the study, which is a newcomer's first command, and whose differences are large. Its shares
add up to less than 1, since the first look errs a little more often where one side is noisier."""


@dataclass(frozen=True)
class Experiment:
    name: str
    axes: dict[str, list[Any]]
    against: str | None = None
    """Another experiment, whose cases are compared with this one's."""
    is_extra: bool = False
    """It goes beyond what the plan asks, so it is left out wherever it cannot run."""

    @property
    def size(self) -> int:
        return math.prod(len(values) for values in self.axes.values())

    def varies_more_than(self, axes: Container[str]) -> bool:
        return any(len(values) > 1 and axis not in axes for axis, values in self.axes.items())

    def cases(self, defaults: Mapping[str, Any]) -> list[Case]:
        # The link varies slowest and the mode fastest, so that cases to compare stand together.
        order = ["link", *(name for name in AXES if name not in ("link", "mode")), "mode"]
        names = [name for name in order if name in self.axes]
        cases = (
            Case(self.name, **{**defaults, **dict(zip(names, values, strict=True))})
            for values in itertools.product(*(self.axes[name] for name in names))
        )
        # A batch size makes no new case of other modes.
        return list(dict.fromkeys(case for case in cases if case.clients or case.writers))


@dataclass(frozen=True)
class Plan:
    name: str
    experiments: list[Experiment]
    settings: Settings = field(default_factory=Settings)
    profiles: dict[str, Profile] = field(default_factory=dict)
    """Every profile that a case names, as it was when the plan was loaded."""
    signals: list[Signal] = field(default_factory=list)
    shots: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be used of the user's files."""
    least_pass_s: float = 0
    """A pass over the shots is repeated until it has taken this long, if `--duration` was given."""
    settles: bool = False
    """Whether each comparison is measured until it is settled, since no `--rounds` was given."""
    replay: Replayed | None = None
    """The recording that is replayed. `signals` then lists its requests, and there are no shots."""
    test: str = ""
    """The pytest test that measures it, by which a history tells equal cases apart."""
    commands_key: str = ""
    """Where `--resume` finds the settings' commands in the user's cache. No result holds them."""
    question: str = ""
    """What the run asks, which decides how it is answered. `model/questions.py` has the names."""
    sampled_from: list[int] = field(default_factory=list)
    """All of the user's shots, if `shots` are only as many as fitted the budget of `advise`."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """For the fixes of a recorded program: the code that would mend each of its findings."""
    picks: Picks = field(default_factory=Picks)
    settling: Settling = field(default_factory=Settling)

    @property
    def timetable_s(self) -> float:
        """How long a round of a capture's users lasts if they keep up. It is 0 for other work."""
        return self.replay.timetable_s if self.replay else 0

    @property
    def most_rounds(self) -> int:
        return MOST_ROUNDS if self.settles else self.settings.rounds

    @property
    def first_rounds(self) -> int:
        """How many rounds every case is due before any is judged."""
        return min(self.settling.looks) if self.settles else self.settings.rounds

    def error_share(self, rounds: int) -> float:
        """The share of the error rate for an interval or a test that rests on so many rounds."""
        if not self.settles:
            return 1
        looks = self.settling.looks
        return looks[next((look for look in looks if look >= rounds), max(looks))]

    def warms_up(self, rounds_before: int) -> bool:
        """A lead-in alone gives the same rate, but its first reads cost more CPU than the rest.

        The round that has both is the second, so that the first fills the table sooner.
        """
        return rounds_before == 1 or self.settling.always_warms_up or not self.settles

    def is_extra(self, case: Case) -> bool:
        return any(each.is_extra for each in self.experiments if each.name == case.experiment)

    def without_extras(self) -> "Plan":
        asked = [each for each in self.experiments if not each.is_extra]
        return replace(self, experiments=asked or self.experiments)

    def values(self, axis: str) -> list[Any]:
        """The values that the experiments give to an axis, in their order."""
        return list(dict.fromkeys(v for each in self.experiments for v in each.axes.get(axis, [])))

    @property
    def has_writers(self) -> bool:
        return any(self.values("writers"))

    def reads_parts(self, case: Case) -> bool:
        """Whether the case asks for a time range or a step, by its axes or by the signals' list."""
        is_asked = case.span or any(each.span for each in self.signals)
        return bool(case.clients and is_asked)

    def own_data(self) -> str | None:
        """Names the site's signals and shots, so that runs on other ones can be told apart."""
        if self.replay:
            return f"{self.replay.requests} recorded requests ({self.replay.checksum})"
        if not self.signals:
            return None
        signals = sorted(
            (each.tree or "", each.expression + (f" {astuple(each.span)}" if each.span else ""))
            for each in self.signals
        )
        checksum = zlib.crc32(ascii((signals, sorted(self.shots))).encode())
        return f"{len(signals)} x {len(self.shots)} ({checksum:08x})"

    def cases(self, defaults: Mapping[str, Any] | None = None) -> list[Case]:
        """`defaults` stand in for axes that the plan leaves open."""
        return [case for each in self.experiments for case in each.cases(defaults or {})]
