"""A fault in words: what is wrong, its cure, and what that was seen to gain."""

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
_ON_A_COPY = "This rewrites the shot. Try it on a copy first, with every tree path set to the copy."
_MERGED = "Programs that fetch segments by number will get other rows."
_NO_UNITS = "The time base of segments has no units."


@dataclass(frozen=True)
class Advice:
    fault: Fault
    proof: Proof | None
    survey: Survey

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
            evidence.append(f"{_ON_A_COPY} {side_effect}".rstrip())
            example = [f"# {_ON_A_COPY}", *cure_for(fault, self.survey)]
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
            return f"{dead} of tree {datafile.tree} is unused{cause}", "Clean the datafile", ""
        first, total = nodes[0], size(sum(each.bytes for each in nodes))
        up_to = "" if len({why_costly(each) for each in nodes}) == 1 else "up to "
        if fault.code == faults.SMALL_SEGMENTS:
            claim = f"{who} {has} {up_to}{why_costly(first)}"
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
        best = next((each for each in self.gains if each.helps or not each.ratio.high), None)
        if best:
            gain = f"{best.mode} reads{part} get {factor(best.ratio.value)} times as fast"
        elif disk and (disk >= _WORTH_THE_DISK or not self.gains):
            gain = f"it takes {factor(disk)} times less disk"
        else:
            gain = "reads got no faster"
        losses = [
            f"{each.mode} reads{part} take {factor(1 / each.ratio.value)} times as long"
            for each in self.gains
            if each.hurts
        ]
        return ", but ".join([gain, *losses[:1]])

    def _proof_in_words(self) -> list[str]:
        proof = self.proof
        if not proof or proof.failure:
            return []
        lines = [
            f"On a copy, {a_few([name_of(path) for path in proof.nodes], 3) or 'every node'} kept "
            f"the same values. The disk space went from {size(proof.bytes_before)} to "
            f"{size(proof.bytes_after)}."
        ]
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
    """What was tried in vain comes last."""
    found = []
    for fault in faults_in(survey):
        paths = set(fault.paths)
        proofs = (p for p in survey.proofs if p.code == fault.code and p.fault_at in paths)
        found.append(Advice(fault, next(proofs, None), survey))
    return sorted(found, key=lambda each: each.is_refuted)
