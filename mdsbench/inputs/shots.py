"""`--shots`: a file, or a list such as `100-120,130`."""

import re
from dataclasses import dataclass

from mdsbench.inputs.shot_numbers import Shots, is_grouped, words
from mdsbench.inputs.shot_table import read_shot_table
from mdsbench.inputs.signal_yaml import add_yaml_shots
from mdsbench.inputs.source import Source, names_a_file, shown
from mdsbench.inputs.yaml_nodes import load

MOST_BYTES = 200_000_000
_LIST = re.compile(r"(?:[-+0-9\s,;.\[\]\u2013]|to)*", re.I)


@dataclass(frozen=True)
class ShotList:
    shots: list[int]
    notes: list[str]


def read_shots(source: str) -> ShotList:
    # A file that happens to be called 1200 must not change what `--shots 1200` means.
    typed = bool(_LIST.fullmatch(source))
    origin = Source(source, "--shots", MOST_BYTES, is_file=not typed and names_a_file(source))
    shots = Shots(origin)
    if origin.is_yaml:
        add_yaml_shots(shots, load(origin))
    elif origin.is_file:
        read_shot_table(origin, shots)
    elif typed:
        _read_typed(origin, shots)
    else:
        raise origin.fault(
            0, f"{shown(source)} is neither a file nor a list such as 100-120,130. Check the path"
        )
    if not shots.found:
        raise origin.fault(0, "found no shot. Write one a line, or a list such as 100-120,130")
    return ShotList(list(shots.found), origin.notes())


def _read_typed(source: Source, shots: Shots) -> None:
    text = source.text.strip().strip("[]")
    parts = words(re.sub("[,;]", " ", text))
    if len(parts) > 1 and is_grouped(text):
        # Neighbours such as 100,101 are what a list looks like; 199,051 and 45,678 are not.
        numbers = [int(part) for part in parts if part.isdigit()]
        if any(part[0] == "0" for part in parts) or max(numbers) - min(numbers) > 100:
            raise source.fault(
                0,
                f"{shown(text)} could be one shot with a thousands separator, or several. "
                "Write plain digits, or put a space after each comma",
            )
        if len(parts) == 2:
            source.note(0, f"took {shown(text)} for two shots")
    for part in parts:
        shots.add(0, part)
