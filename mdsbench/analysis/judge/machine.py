"""How much of a change between two runs the speed of our own machines explains.

Those are the clients' machines, which in the lab also run the server. A site's own server gets no
such allowance, since its users wait longer whatever made it slow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from mdsbench.analysis.figures.limits.bottleneck import Limit
from mdsbench.analysis.figures.limits.cpus import Side
from mdsbench.analysis.figures.noise import borrowed_noise, client_cpu_s, server_cpu_s
from mdsbench.analysis.figures.row import Row
from mdsbench.analysis.stats import Variance
from mdsbench.analysis.words import percent
from mdsbench.model.night import Night, Rate, speed_from
from mdsbench.model.result import Result

_UNMEASURED = 0.10
"""By how much the CPU time of a read is taken to differ between two runs, as a standard deviation,
if one of them has no yardstick. A virtual machine's did by that much."""
_UNSEEN = 0.25
"""Yardsticks miss what a machine does during rounds. That counts as this share of their scatter."""
_ROUGHNESS = 0.5
"""No yardstick slows just as a read does, so a change of speed is unsure by this share of it."""
_LEAST_CHANGE = 0.05
_MUCH_STOLEN = 0.03
"""Each wake-up may wait for a CPU that was taken, so reads lose far more than this share."""


@dataclass(frozen=True)
class Speed:
    """A machine's speed in one run, over its speed in earlier ones."""

    ratio: float
    sampling: float
    """The variance of its logarithm, as the yardsticks' own scatter shows it."""
    scatter: float
    """The variance of a single yardstick."""

    @property
    def variance(self) -> float:
        """How far it may be from what the machine did to the CPU time of a read."""
        return self.sampling + _UNSEEN**2 * self.scatter + (_ROUGHNESS * math.log(self.ratio)) ** 2

    @property
    def is_changed(self) -> bool:
        return abs(math.log(self.ratio)) > max(_LEAST_CHANGE, 2 * math.sqrt(self.sampling))


def speed_over(old: Sequence[Rate | None], new: Rate | None) -> Speed | None:
    known = [each for each in old if each]
    if not (new and known):
        return None
    ratio = new.value / geometric_mean(each.value for each in known)
    sampling = (new.variance or 0) + sum(each.variance or 0 for each in known) / len(known) ** 2
    return Speed(ratio, sampling, fmean((x.variance or 0) * x.rounds for x in (*known, new)))


@dataclass(frozen=True)
class MachineEffect:
    """What a case's rate would have done between two runs, had only the machine changed."""

    speed: Speed | None = None
    ratio: float = 1
    variance: float = 0
    """That of the ratio's logarithm."""
    of_one_round: Variance | None = None
    """For a case that had only one round: how much such a round varies."""
    evidence: str = ""
    """How the machine was slower, if it clearly was."""


def machine_effect(
    nights: Sequence[Night], old: Row | None, result: Result, row: Row
) -> MachineEffect:
    """`nights` are those of the case's baseline, and `old` is the case on the last of them."""
    share, of_one_round = _cpu_share(result, row), _of_one_round(result, row)
    speed = speed_over([each.speed for each in nights], speed_from(result.yardsticks.clients))
    if speed is None or met_other_work(row):  # Other work upsets the yardstick too.
        effect = MachineEffect(None, 1, (share * _UNMEASURED) ** 2, of_one_round)
    else:
        ratio, variance = 1 - share + share * speed.ratio, share**2 * speed.variance
        evidence = f"it was {percent(1 - speed.ratio)} slower at fixed work"
        is_slower = speed.is_changed and speed.ratio < 1
        effect = MachineEffect(speed, ratio, variance, of_one_round, evidence if is_slower else "")
    return _with_fewer_cpus(effect, old, row) if old else effect


def _with_fewer_cpus(effect: MachineEffect, old: Row, new: Row) -> MachineEffect:
    """A case that has filled the CPUs is also slowed if they are fewer than it used before."""
    cpus, then = new.diagnosis.busy_cpus, old.figures
    if not cpus or cpus.side is Side.SERVER or cpus.by_other_work or cpus.are_pinned:
        return effect
    server_ms = then.server_cpu_ms_per_read if cpus.side is Side.SHARED else 0
    used = then.cpus_for((then.client_cpu_ms_per_read or 0) + (server_ms or 0))
    if cpus.count * (1 + _LEAST_CHANGE) >= used:
        return effect
    part = cpus.count / used
    return replace(
        effect,
        ratio=effect.ratio * part,
        variance=effect.variance + (_ROUGHNESS / 2 * math.log(part)) ** 2,
        evidence=f"its CPUs were {cpus.count:g}, where the earlier run kept {used:.1f} busy",
    )


def met_other_work(row: Row) -> bool:
    """Whether other work used up the CPUs of the machines that ran its clients."""
    cpus = row.diagnosis.busy_cpus
    return bool(cpus and cpus.by_other_work and cpus.side is not Side.SERVER) or was_robbed(row)


def was_robbed(row: Row) -> bool:
    """Whether a hypervisor took the clients' CPUs away. No CPU time shows that, nor a yardstick."""
    loads = [each.load.get(host) for each in row.record.rounds for host in row.record.software]
    return fmean([load.cpu_stolen for load in loads if load] or [0]) > _MUCH_STOLEN


def _cpu_share(result: Result, row: Row) -> float:
    """The share of a read's time that goes with the speed of our machines."""
    parts, cpus = row.diagnosis.time_ms, row.diagnosis.busy_cpus
    if cpus and cpus.side is not Side.SERVER and row.diagnosis.is_full:
        return 1
    ours = [Limit.CLIENT_CPU.value]
    if runs_the_server(result, row):  # A read's unexplained time is then spent waking each other.
        ours += [Limit.SERVER_CPU.value, "other"]
    return sum(parts.get(name, 0) for name in ours) / (sum(parts.values()) or 1)


def runs_the_server(result: Result, row: Row) -> bool:
    """Whether the case's server was seen on a machine that also ran clients."""
    machines = {result.hosts[host].machine for host in row.record.software}
    server = row.record.server_host
    return server is not None and result.hosts[server].machine in machines


def _of_one_round(result: Result, row: Row) -> Variance | None:
    """Where CPUs set a rate, it varies as their time for a read does."""
    if row.figures.rounds > 1 or row.diagnosis.limit is not Limit.SHARED_CPU:
        return None
    return borrowed_noise(lambda one: client_cpu_s(one) + server_cpu_s(one), result, row.record)
