"""Reading a plan file, and the options that override it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mdsbench.errors import MdsbenchError, unknown
from mdsbench.files import read_text, shipped
from mdsbench.model.axes import AXES
from mdsbench.model.modes import DEFAULT_MODES
from mdsbench.model.plan import Experiment, Plan
from mdsbench.model.questions import ADVICE, PROOF
from mdsbench.model.settings import SETTINGS, Settings

ONLY_AS_FLAGS = (
    *("before_round", "launcher", "remote_setup", "remote_python", "mdsplus_dir"),
    *("tune_hosts", "yes", "connect_rate", "allow_functions"),
    *("allow_writes", "scratch", "scratch_mb"),
    *(name for name, axis in AXES.items() if axis.runs_code),
)
"""These options run commands, change hosts or waive a safeguard, so no file may set them."""
_BOTH_MODES = {"mode": list(DEFAULT_MODES)}

Table = dict[str, Any]


def shipped_plans() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("plans").glob("*.toml"))}


def read_plan(source: str, for_own_work: bool = False) -> Plan:
    """A shipped plan by its name, or a TOML file.

    For the user's own signals or recording, its `own_work` tables stand in for its experiments.
    """
    return _read(_locate(source), for_own_work)


def parse_options(options: Mapping[str, object]) -> tuple[Table, Table]:
    """The axes and the settings among a user's options, checked and parsed."""
    given = _checked_keys({k: v for k, v in options.items() if v is not None}, "option")
    return _parse_axes(given), _parse_settings(given)


def _locate(source: str) -> Path:
    plans = shipped_plans()
    if source in plans:
        return plans[source]
    if Path(source).exists() or "/" in source or source.endswith(".toml"):
        return Path(source)
    raise unknown("plan", source, plans)


def _read(path: Path, for_own_work: bool) -> Plan:
    text = read_text(path)
    try:
        if stray := sorted({"name", "against", "extra"} & (table := tomllib.loads(text)).keys()):
            raise MdsbenchError(f"{stray[0]} is about one experiment. Put it under [[experiment]]")
        document = _checked_keys(table, "key", "experiment", "own_work", "question")
        if not document:
            raise MdsbenchError('the plan is empty. Give it an axis, such as workload = "raw"')
        tables = document.get("experiment", [{"name": path.stem}])
        if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
            raise MdsbenchError("start each experiment with [[experiment]]")
        _refuse_risks(document)
        common = _BOTH_MODES | _parse_axes(document)
        experiments = [_experiment(table, n, common) for n, table in enumerate(tables, start=1)]
        _check_names(experiments)
        if (own := document.get("own_work")) is not None:
            tables = own if isinstance(own, list) else [own]
            if not (tables and all(isinstance(each, dict) for each in tables)):
                raise MdsbenchError("start each experiment for your own work with [[own_work]]")
            others = [_experiment(table, n, common) for n, table in enumerate(tables, start=1)]
            _check_names(others)
            experiments = others if for_own_work else experiments
        if (question := str(document.get("question", ""))) in (ADVICE, PROOF):
            raise MdsbenchError(f"only `mdsbench advise` asks the question {question!r}. Remove it")
        given = _parse_settings(document)
        least_pass_s = given.get("duration", 0)
        return Plan(
            path.stem,
            experiments,
            Settings(**given),
            least_pass_s=least_pass_s,
            settles="rounds" not in given,
            question=question,
        )
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MdsbenchError(f"{path} is not valid TOML: {error}") from None
    except MdsbenchError as error:
        raise MdsbenchError(f"{path}: {error}") from None


def _experiment(table: Table, number: int, common: Table) -> Experiment:
    name = str(table.get("name", "")).strip() or f"experiment-{number}"
    try:
        table = _checked_keys(table, "key", "name", "against", "extra")
        if misplaced := [key for key in table if key in SETTINGS]:
            raise MdsbenchError(f"{misplaced[0]} holds for the whole run. Move it to the top")
        _refuse_risks(table)
        against = str(table["against"]) if "against" in table else None
        if not isinstance(is_extra := table.get("extra", False), bool):
            raise MdsbenchError("extra takes true or false")
        return Experiment(name, common | _parse_axes(table), against, is_extra)
    except MdsbenchError as error:
        raise MdsbenchError(f"experiment {name!r}: {error}") from None


def _refuse_risks(table: Table) -> None:
    if risky := [key for key in ONLY_AS_FLAGS if key in table]:
        raise MdsbenchError(
            f"a plan may come from anyone, so it cannot set {risky[0]}. "
            f"Give {(AXES | SETTINGS)[risky[0]].flag} on the command line"
        )


def _check_names(experiments: list[Experiment]) -> None:
    names = [each.name for each in experiments]
    for each in experiments:
        if names.count(each.name) > 1:
            raise MdsbenchError(f"two experiments are named {each.name!r}. Rename one")
        others = [name for name in names if name != each.name]
        if each.against is not None and each.against not in others:
            raise unknown("experiment to compare against", each.against, others)


def _checked_keys(table: Mapping[str, Any], kind: str, *extra: str) -> Table:
    known = [*AXES, *SETTINGS, *extra]
    renamed = {key.replace("-", "_"): value for key, value in table.items()}
    for key in renamed:
        if key not in known:
            raise unknown(kind, key, known)
    return renamed


def _parse_axes(table: Table) -> Table:
    return {key: AXES[key].parse_list(value) for key, value in table.items() if key in AXES}


def _parse_settings(table: Table) -> Table:
    return {key: SETTINGS[key].parse(value) for key, value in table.items() if key in SETTINGS}
