"""What may be shown of a recorded program's command line, and of the commands in a run's flags."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mdsbench.model.plan import Plan
from mdsbench.model.settings import COMMANDS, HIDDEN_COMMAND, Settings

_HIDDEN = "..."
_PATH = re.compile(r"(?!-)[\w./+~-]+")
_INTERPRETER = re.compile(
    r"i?python[\d.]*|(?:ba|da|z|k|t?c)?sh|perl|ruby|node|julia|Rscript|java|octave|idl|gdl|tdic"
)
_WRAPPERS = frozenset(
    "env time timeout nice nohup stdbuf taskset numactl mpirun mpiexec srun conda uv".split()  # noqa: SIM905
)
"""These start another program, which is the one that a reader wants to know."""
_BEFORE_A_SCRIPT = ("-u", "-B", "-O", "-m", "-jar")
"""After any other option of an interpreter, the next word may be code or a value."""
_OPTION = re.compile(r"--[A-Za-z][\w-]*(?:=|$)|-[A-Za-z]|--$")
_TAKES_A_SECRET = re.compile(r"-p|--?[\w-]*(?:pass|pw|secret|token|key)[\w-]*", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def masked_command_line(words: Sequence[str]) -> list[str]:
    """The names of the program, of its script and of its options, with `...` for every value."""
    shown: list[str] = []
    is_wrapped = awaits_script = False
    for before, word in zip(["", *words], words, strict=False):
        name = word.rpartition("/")[2]
        follows_option = before.startswith("-") and before != "--" and "=" not in before
        may_be_program = not shown or (is_wrapped and not follows_option)
        is_known = name in _WRAPPERS or _INTERPRETER.fullmatch(name)
        if awaits_script and word in _BEFORE_A_SCRIPT:
            shown.append(word)
        elif awaits_script and _PATH.fullmatch(word):
            shown.append(word)
            awaits_script = False
        elif may_be_program and _PATH.fullmatch(word) and (not shown or is_known or "./" in word):
            shown.append(word)
            is_wrapped, awaits_script = name in _WRAPPERS, bool(_INTERPRETER.fullmatch(name))
        else:
            start = _OPTION.match(word) or (may_be_program and _ASSIGNMENT.match(word))
            kept = start[0] if start and not _TAKES_A_SECRET.fullmatch(before) else ""
            if not (shown or kept) and (first := _PATH.match(word)):
                kept = first[0]  # The path has a space, or a whole command was quoted as one word.
            shown.append(kept if word and kept == word else kept + _HIDDEN)
            awaits_script = False
    return shown


def commands_in(settings: Settings) -> dict[str, str]:
    return {name: command for name in COMMANDS if (command := getattr(settings, name))}


def with_commands(plan: Plan, commands: dict[str, str]) -> Plan:
    return replace(plan, settings=replace(plan.settings, **commands))  # type: ignore[arg-type]


def without_commands(plan: Plan) -> Plan:
    """The plan as it is saved. It says only which of the commands were given."""
    return with_commands(plan, dict.fromkeys(commands_in(plan.settings), HIDDEN_COMMAND))


def without_echoes(output: str, commands: Iterable[str]) -> str:
    """What the commands printed, with `...` for any word of theirs that an error may quote."""
    text = " ".join(commands).replace("{host}", " ")
    words = {
        *re.findall(r"""[^\s'"=;&|()<>]{3,}""", text),
        *re.findall(r"\w{4,}", text),
        *re.findall(r"(?<!\S)-\w(\w{3,})", text),  # as in -pSECRET
    }
    for word in sorted(words, key=len, reverse=True):
        output = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", _HIDDEN, output)
    return output
