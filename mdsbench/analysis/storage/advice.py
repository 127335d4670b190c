"""A fault in words: what is wrong, its cure, and what that was seen to gain."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from mdsbench.analysis.answers.findings import Finding, Topic
from mdsbench.analysis.answers.winners import interval
from mdsbench.analysis.storage import faults
from mdsbench.analysis.storage.costs import name_of, round_trips, why_costly
from mdsbench.analysis.storage.cures import cure_for, only_passes_on
from mdsbench.analysis.storage.faults import Fault, faults_in
from mdsbench.analysis.storage.gains import Gain, gains_of
from mdsbench.analysis.words import a_few, duration, factor, joined, size
from mdsbench.model.link import Link
from mdsbench.model.modes import DEFAULT_MODES
from mdsbench.model.survey import Proof, Survey

_MOST_NAMED, _MOST_IN_EVIDENCE = 2, 5
_WORTH_THE_DISK = 1.2
_WORTH_LEADING = 1.2
_ON_A_COPY = "This rewrites shot {}. Try it on a copy first, with every tree path set to the copy."
_OVERLAPS = "Another cure rewrites some of these nodes too, so survey again between the two."
_MERGED = "Programs that fetch segments by number will get other rows."
_NO_UNITS = "The time base of segments has no units."


@dataclass(frozen=True)
class Advice:
    fault: Fault
    proof: Proof | None
    survey: Survey
    overlaps: bool = False
    """Whether another fault has some of the same nodes."""

    @property
    def _is_tried(self) -> bool:
        return bool(self.proof and not self.proof.failure)

    @cached_property
    def gains(self) -> list[Gain]:
        return (
            gains_of(self.proof, Link.parse(self.survey.link))
            if self._is_tried and self.proof
            else []
        )

    @property
    def disk_gain(self) -> float | None:
        proof = self.proof
        return proof.bytes_before / proof.bytes_after if proof and proof.bytes_after else None

    @property
    def gain(self) -> float | None:
        """In the mode that gains most. Dead space slows no read, so its gain is the disk's."""
        if self.fault.datafile:
            return self.disk_gain
        return self.gains[0].ratio.value if self.gains else None

    @property
    def is_refuted(self) -> bool:
        """Whether its cure was tried, and spoilt the values or gained nothing."""
        if self.proof and self.proof.changes_values:
            return True
        is_sure = len(self.gains) == len(DEFAULT_MODES) and all(
            each.ratio.high for each in self.gains
        )
        helps = any(each.helps for each in self.gains) or (self.disk_gain or 0) >= _WORTH_THE_DISK
        return is_sure and not helps

    @property
    def in_brief(self) -> str:
        """For a screen that has no room for its sentences."""
        gain = f" ({factor(self.gain)} times)" if self.gain and not self.is_refuted else ""
        return f"[{self.fault.code}] {a_few(list(map(name_of, self.fault.paths)), 1)}{gain}"

    @cached_property
    def finding(self) -> Finding:
        fault = self.fault
        claim, cure, side_effect = self._words()
        evidence = [
            f"{each.path}: {why_costly(each)}, {size(each.stored_bytes)} stored; a distributed "
            f"client needs about {round_trips(each):,} round trips."
            for each in fault.nodes[:_MOST_IN_EVIDENCE]
            if not fault.datafile
        ]
        evidence += self._proof_in_words()
        if self.is_refuted:
            remedy, example = f"Leave it: {self._outcome()}.", []
        else:
            remedy = f"{cure}: {self._outcome()}."
            warning = _ON_A_COPY.format(fault.home.shot)
            evidence.append(
                " ".join(filter(None, [warning, side_effect, _OVERLAPS * self.overlaps]))
            )
            example = [f"# {warning}", *cure_for(fault, self.survey)]
        claim = f"[{fault.code}] {claim}."
        return Finding(Topic.ADVICE, fault.code, claim, evidence, remedy, example=example)

    def _words(self) -> tuple[str, str, str]:
        """The fault, its cure, and what else the cure changes."""
        fault, nodes = self.fault, self.fault.nodes
        names = [name_of(each.path) for each in nodes]
        who = joined(names) if len(names) <= _MOST_NAMED else a_few(names, 1)
        has, is_ = ("has", "is") if len(nodes) == 1 else ("have", "are")
        if datafile := fault.datafile:
            dead = f"{size(datafile.dead_bytes or 0)} of the {size(datafile.bytes)}"
            cause = f", left by rewriting {who}" if nodes else ""
            return (
                f"{dead} of {datafile.tree} shot {datafile.shot} is unused{cause}",
                "Clean the datafile",
                "",
            )
        first, total = nodes[0], size(sum(each.bytes for each in nodes))
        up_to = "" if len({why_costly(each) for each in nodes}) == 1 else "up to "
        if fault.code == faults.SMALL_SEGMENTS:
            sizes = sorted(each.bytes / each.segments for each in nodes)
            each_of = " to ".join(dict.fromkeys(map(size, (sizes[0], sizes[-1]))))
            counts = sorted(each.segments for each in nodes)
            many = " to ".join(dict.fromkeys(f"{each:,}" for each in (counts[0], counts[-1])))
            claim = f"{who} {has} {many} segments of {each_of}"
            return claim, f"Use segments of {size(faults.SEGMENT_BYTES)}", _MERGED
        if fault.code == faults.UNCOMPRESSED:
            later = "For later shots, set compress_on_put and compress_segments in the model."
            return f"{who} {has} {total} that is not compressed", "Compress it", later
        if fault.code == faults.UNSEGMENTED:
            claim = f"{who} {has} {up_to}{size(first.bytes)} in one record, all read for any part"
            return claim, "Use segments", _NO_UNITS
        if fault.code == faults.LONG_CHAIN:
            claim = f"{who} {is_} read through {up_to}{first.reach.depth:,} references"
            if only_passes_on(nodes, self.survey):
                return claim, "Refer to the last directly", "A later change in between is missed."
            return claim, "Store the result", "It will not follow a later change of calibration."
        is_counts = first.narrow and first.narrow.step
        held = "16-bit counts" if is_counts else "float32 values"
        cure = "Store the counts and their scale" if is_counts else "Store float32"
        narrows = any(each.narrow and each.narrow.dtype != each.dtype for each in nodes)
        return f"{who} {has} {held} stored as {first.dtype}", cure, "Readers get float32." * narrows

    def _outcome(self) -> str:
        proof, disk = self.proof, self.disk_gain
        if not proof or proof.failure:
            why = proof.failure if proof else "there was no time"
            return why if self.is_refuted else f"not proved, since {why}"
        part = f" of {faults.RANGE_SHARE:.0%}" * (self.fault.code == faults.UNSEGMENTED)
        best = next((each for each in self.gains if each.helps), None)
        if best:
            gain = f"{best.mode} reads{part} get {factor(best.ratio.value)} times as fast"
        elif disk and (disk >= _WORTH_THE_DISK or not self.gains):
            gain = f"it takes {factor(disk)} times less disk"
        else:
            gain = "reads got no faster" if self.is_refuted else "no gain in reading was clear"
        losses = [
            f"{each.mode} reads{part} take {factor(1 / each.ratio.value)} times as long"
            for each in self.gains
            if each.hurts
        ]
        if disk and disk <= 1 / _WORTH_THE_DISK:
            losses.append(f"it takes {factor(1 / disk)} times the disk")
        return ", but ".join([gain, *losses[:1]])

    def _proof_in_words(self) -> list[str]:
        proof = self.proof
        if not proof or proof.failure:
            return []
        lines = [
            f"On a copy, {a_few([name_of(path) for path in proof.nodes], 3) or 'every node'} kept "
            "the same values."
        ]
        if proof.bytes_after:
            before, after = size(proof.bytes_before), size(proof.bytes_after)
            lines[0] += f" The disk space went from {before} to {after}."
        for each in self.gains:
            added = (
                "" if each.is_over_the_link else ", whose time was added for the counted traffic"
            )
            lines.append(
                f"A {each.mode} client took {duration(each.before_s)} before and "
                f"{duration(each.after_s)} after, a ratio of {factor(each.ratio.value)}"
                f"{interval(each.ratio)}, on the link {self.survey.link}{added}."
            )
        return lines


def advice_on(survey: Survey) -> list[Advice]:
    """What was seen to gain little comes after the rest, and what was tried in vain last."""
    found, all_faults = [], faults_in(survey)
    named = Counter(path for each in all_faults if not each.datafile for path in each.paths)
    for fault in all_faults:
        paths = set(fault.paths)
        proofs = (p for p in survey.proofs if p.code == fault.code and p.fault_at in paths)
        overlaps = not fault.datafile and any(named[path] > 1 for path in paths)
        found.append(Advice(fault, next(proofs, None), survey, overlaps))
    return sorted(
        found, key=lambda each: (each.is_refuted, (each.gain or math.inf) < _WORTH_LEADING)
    )
