"""Which question a plan asks. `analysis/questions` has a module that answers each."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from mdsbench.model.axes import AXES, Case
from mdsbench.model.link import Link
from mdsbench.model.plan import Experiment, Plan

CONTEST, STUDY, SCALING, DISTANCE, UPGRADE = "contest", "study", "scaling", "distance", "upgrade"
WRITING, DEADLINE, ADVICE, PROOF, SURVEY = "writing", "deadline", "advice", "proof", "survey"
CROWD = "crowd"
_FOLLOWING_FROM_THE_CASES = ("", CONTEST, STUDY, SCALING, DISTANCE, UPGRADE, WRITING, DEADLINE)

LEAST_LEVELS = 3
"""It takes this many numbers of clients to show where throughput stops growing."""
FAR_S = 0.005
"""No path within one site has a round trip this long."""
_CHOICES = [name for name, axis in AXES.items() if not axis.sets_scene]


def question_of(plan: Plan, server_versions: Mapping[str, str]) -> str:
    """Flags can change what a plan's file states: with `--writers`, any plan is about writers."""
    if plan.question not in _FOLLOWING_FROM_THE_CASES:
        return plan.question
    if plan.has_writers:
        return (
            DEADLINE if any(case.writers and case.deadline_s for case in plan.cases()) else WRITING
        )
    if plan.replay and plan.replay.users:
        return CROWD
    if plan.question == UPGRADE or compared_axes(plan, server_versions):
        return UPGRADE
    has_one_scene = not any(each.varies_more_than(_CHOICES) for each in plan.experiments)
    if has_one_scene and (plan.question == DISTANCE or _is_one_search_on_each_path(plan)):
        return DISTANCE
    if axis_in_question(plan) == "clients" and _sweeps(plan.cases()):
        return SCALING
    return STUDY if plan.question == STUDY and not plan.signals else CONTEST


def compared_axes(plan: Plan, server_versions: Mapping[str, str]) -> list[str]:
    """The axes along which a run's versions take turns, with the clients' first.

    A site's servers count as versions if they report different ones, or if the question is about
    versions anyway. A run with writers has answers of its own, and versions are plain axes in it.
    """
    if plan.has_writers or plan.question in (ADVICE, PROOF):
        return []

    def varies(axis: str) -> bool:
        return all(each.axes.get(axis, [])[1:] for each in plan.experiments)

    axes = list(filter(varies, ["client_mdsplus", "server_mdsplus"]))
    differ = len(set(server_versions.values())) > 1
    if varies("server") and (axes or differ or plan.question == UPGRADE):
        axes.append("server")
    return axes


def why_no_versions(plan: Plan) -> str | None:
    """A notice for a plan about an upgrade that is given nothing to compare."""
    if plan.question != UPGRADE or compared_axes(plan, {}):
        return None
    return (
        "This run compares no versions. Give two folders in --client-mdsplus or "
        "--server-mdsplus, or two ports in --server"
    )


def axis_in_question(plan: Plan) -> str | None:
    """The axis that most experiments vary, or None if there is nothing to compare."""
    cases = {each.name: each.cases({}) for each in plan.experiments}
    experiments: dict[str, set[str]] = defaultdict(set)
    for each in plan.experiments:
        varied = [axis for axis in AXES if len({getattr(c, axis) for c in cases[each.name]}) > 1]
        for axis in [axis for axis in varied if axis in _CHOICES] or varied:
            experiments[axis].add(each.name)
    for each in plan.experiments:
        for axis in _contrasts(each, cases[each.name], cases.get(each.against or "", [])):
            experiments[axis] |= {each.name, str(each.against)}
    if swept := _sweeps(plan.cases()):
        experiments["clients"] |= swept

    def weight(axis: str) -> tuple[int, bool, bool, bool]:
        # Two modes run unasked, so a setting or a sweep that was asked for comes before them.
        is_setting = axis not in ("mode", "batch") and axis in _CHOICES
        return len(experiments[axis]), is_setting, axis == "clients" and bool(swept), axis == "mode"

    return max(experiments, key=weight, default=None)


def _contrasts(experiment: Experiment, own: list[Case], others: list[Case]) -> list[str]:
    """The axes that alone tell a case of the experiment from one of those that it is against."""
    found = []
    for axis in (axis for axis in AXES if others and len(experiment.axes.get(axis, ())) <= 1):
        values = {case.key({axis}): getattr(case, axis) for case in others}
        if any(values.get(c.key({axis}), getattr(c, axis)) != getattr(c, axis) for c in own):
            found.append(axis)
    return found


def _sweeps(cases: list[Case]) -> set[str]:
    """The experiments that raise the number of clients."""
    levels = Counter((case.experiment, case.key({"clients"})) for case in cases if case.clients)
    return {experiment for (experiment, _), count in levels.items() if count >= LEAST_LEVELS}


def _is_one_search_on_each_path(plan: Plan) -> bool:
    """Whether the experiments try the same settings, each on its own path, near and far."""
    first, *others = plan.experiments
    varied = {axis: values for axis, values in first.axes.items() if values[1:]}
    links = {each.axes.get("link", [Case().link])[0] for each in plan.experiments}
    return (
        len(varied) > 1
        and all(varied.items() <= each.axes.items() for each in others)
        and len(links) == len(plan.experiments)
        and {Link.parse(link).round_trip_s >= FAR_S for link in links} == {True, False}
    )
