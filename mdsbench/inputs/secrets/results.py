"""Takes out of a result what may be secret. Results that earlier releases saved hold it all."""

import re
from dataclasses import replace

from mdsbench.inputs.secrets.commands import commands_in, without_echoes
from mdsbench.model.plan import Plan, Signal
from mdsbench.model.result import Result
from mdsbench.model.settings import HIDDEN_COMMAND
from mdsbench.model.tally import ShotCount, Tally
from mdsbench.tdi import syntax
from mdsbench.tdi.names import NEVER, READS
from mdsbench.tdi.reads import NotAReadError, examine
from mdsbench.tdi.requests import outline

_STORED_CHARACTERS, _QUOTED_CHARACTERS = 200, 60
"""A plan has this much of a request's text, and an error that much."""
_HIDDEN_REQUEST = "a request that may hold a secret"
_HIDDEN_ERROR = "an error that may quote a secret"
_VARIABLE = r"(?<![\w$\\.:])_[\w$]*"
_GET_MANY = re.compile(r"(?:getMany of \d+, from )?")
_LOST_HOST = re.compile(r"(lost host \S+ )(.*)", re.DOTALL)


class StoredSecrets:
    """The secrets that a plan shows its result to have."""

    def __init__(self, plan: Plan) -> None:
        self._commands = set(commands_in(plan.settings).values()) - {HIDDEN_COMMAND}
        names = (plan.settings.allow_functions or "").lower().replace(" ", "").split(",")
        self._allowed = frozenset(names) - NEVER
        # A result lacks most of what was skipped, so any variable may have gone to such a request.
        self._has_skipped = bool(plan.replay and plan.replay.skipped)
        self._signals = {
            place: signal
            for place, signal in enumerate(plan.signals if plan.replay else [])
            if signal.expression and self._is_secret(signal.expression)
        }
        quoted = [each.expression[:_QUOTED_CHARACTERS] for each in self._signals.values()]
        starts = [*map(re.escape, quoted), *[rf"{_VARIABLE}\s*="] * self._has_skipped]
        self._request = re.compile(f"(?:{'|'.join(starts)}).*", re.DOTALL) if starts else None

    def remove_from(self, result: Result) -> None:
        """Masks every text of the result. Its settings keep their commands, which a run needs."""
        if not (self._commands or result.plan.replay):
            return
        result.plan = self._masked_plan(result.plan)
        result.notices[:] = map(self.masked, result.notices)
        result.bad_shots.update({n: self.masked(why) for n, why in result.bad_shots.items()})
        for record in result.cases:
            record.skipped = record.skipped and self.masked(record.skipped)
            for each in filter(None, [record.first_pass, record.unfinished, *record.rounds]):
                each.failure = each.failure and self.masked(each.failure)
                for host in each.hosts_of_all_groups:
                    self._mask_tally(host.tally)

    def masked(self, text: str) -> str:
        """A notice or a failure. The server's error follows the request, and goes with it."""
        for command in self._commands:
            text = re.sub(rf"(?<!\w){re.escape(command)}(?!\w)", HIDDEN_COMMAND, text)
        text = _LOST_HOST.sub(lambda lost: lost[1] + without_echoes(lost[2], self._commands), text)
        return self._request.sub(_HIDDEN_REQUEST, text) if self._request else text

    def _masked_plan(self, plan: Plan) -> Plan:
        if not plan.replay:
            return plan
        signals = [
            self._masked_signal(signal) if place in self._signals else signal
            for place, signal in enumerate(plan.signals)
        ]
        skipped = [
            replace(each, example=self._outline(each.example))
            if len(each.example) >= _STORED_CHARACTERS or self._is_secret(each.example)
            else each
            for each in plan.replay.skipped
        ]
        return replace(plan, signals=signals, replay=replace(plan.replay, skipped=skipped))

    def _masked_signal(self, signal: Signal) -> Signal:
        """The name has the text's arguments too."""
        text, start = self._outline(signal.expression), _GET_MANY.match(signal.name)
        return replace(signal, expression=text, name=f"{start[0] if start else ''}{text}")

    def _mask_tally(self, tally: Tally) -> None:
        tally.failure = tally.failure and self.masked(tally.failure)
        for errors in tally.errors.values():
            errors.example = self.masked(errors.example)
        for place, entry in tally.ledger.signals.items():
            entry.resizing = self.masked(entry.resizing)
            if place in self._signals and entry.gaps:
                gaps, entry.gaps = entry.gaps, {_HIDDEN_ERROR: ShotCount()}
                for shots in gaps.values():
                    entry.gaps[_HIDDEN_ERROR].merge(shots)

    def _is_secret(self, text: str) -> bool:
        code = syntax.masked(text)
        if self._has_skipped and re.search(_VARIABLE, code):
            return True
        if len(text) >= _STORED_CHARACTERS:  # It was cut, so only its calls can be judged.
            return not {call.name for call in syntax.calls_in(text)} <= READS | self._allowed
        return not self._is_read(text)

    def _outline(self, text: str) -> str:
        return outline(text, keeps_nodes=len(text) < _STORED_CHARACTERS and self._is_read(text))

    def _is_read(self, text: str) -> bool:
        try:
            examine(text, self._allowed)
        except NotAReadError:
            return False
        return True
