"""What a result keeps of a replayed recording, and the fixes that a replay can try."""

import shlex
from dataclasses import dataclass, field

from mdsbench.errors import unknown
from mdsbench.model.modes import Mode

NO_FIX = "none"
FIXES = {
    "reconnects": "keep the connection",
    "reopens": "open each shot once",
    "repeats": "read each value once",
    "evaluations": "evaluate each signal once",
    "failures": "skip what fails",
}
"""What each fix does, by the code of the finding that it answers. That of the fix `evaluations`
is `repeats` too."""
NEW_ERROR = "new error"
"""The kind of error of a request that fails now, and did not when it was recorded."""
MOST_DIFFERENT = 0.1
"""A replay whose round trips or bytes differ from the program's by more than this has no rate."""


def fixes_in(value: str) -> list[str]:
    """The fixes in a value of the axis `fix`, such as reconnects+repeats."""
    return [] if value == NO_FIX else value.split("+")


def as_one_fix(codes: list[str]) -> str:
    return "+".join(code for code in FIXES if code in codes) or NO_FIX


def parse_fix(text: str) -> str:
    codes = [code.strip() for code in fixes_in(text.lower())]
    for code in codes:
        if code not in FIXES:
            raise unknown("value", code, [NO_FIX, *FIXES])
    return as_one_fix(codes)


def fix_in_words(value: str) -> str:
    return " + ".join(FIXES.get(code, code) for code in fixes_in(value)) or "as recorded"


@dataclass
class Skipped:
    """The recorded requests that are not sent, for one reason."""

    reason: str
    count: int
    example: str


@dataclass(frozen=True)
class Replayed:
    """The facts of a recording. Its requests stay in its own file."""

    checksum: str
    """A digest of the requests that are sent, so that a run on other ones can be told apart."""
    mode: str
    """The mode in which the program read."""
    connections: int
    requests: int
    """How many are sent, with opens and closes. A getMany is one."""
    round_trips: int
    waiting_s: float
    """`round_trips` and `waiting_s` are what the replayed part cost all the program's threads."""
    wall_s: float
    """How long the whole program ran."""
    skipped: list[Skipped] = field(default_factory=list)
    unknown_functions: list[str] = field(default_factory=list)
    """The functions that `--allow-functions` would let through."""
    is_of_files: bool = False
    """Whether it is a distributed program's, whose file operations are replayed as they were."""
    processes: int = 1
    """How many of the program's processes logged in."""
    users: dict[str, float] = field(default_factory=dict)
    """Of a capture: how long each user waited for the requests that are sent."""
    clients_of_a_load: int = 1
    timetable_s: float = 0
    """How many clients it takes to play those users once, and how long."""

    def load_of(self, clients: int) -> str:
        return f"{clients // self.clients_of_a_load}x the load"

    def plays_files(self, mode: Mode) -> bool:
        return self.is_of_files and mode.reads_files and mode.uses_server


def how_to_allow(functions: list[str]) -> str:
    """The remedy for requests that were skipped for calling these. It is empty if none were."""
    if not functions:
        return ""
    names = shlex.quote(",".join(functions))
    return f"If you know that they only read, give --allow-functions {names}"
