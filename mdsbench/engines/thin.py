"""A thin session. MDSplus and mdsthin give their connections the same methods."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mdsbench.engines.base import EngineSession, Target, data_of

# The libraries' own openTree asks for a tree that can be written; the 1 says read-only.
_OPEN = 'TreeOpen("{}",{},1)'
_OPEN_WITH_ARGUMENTS = "TreeOpen($,$,1)"
# Up to 7.1, the TDI function has no third argument, but the routine behind it has.
_OPEN_ON_AN_OLD_SERVER = r'TreeShr->TreeOpen(ref("{}\0"),val({}),val(1))'


class AnswerError(Exception):
    """An error in the server's own words, such as one inside a getMany answer."""


class ThinSession(EngineSession):
    def __init__(
        self, connection: Any, target: Target, error_for: Callable[[int], Exception]
    ) -> None:
        self._connection, self._error_for = connection, error_for
        self._is_apart = False
        self._before_next_open = ""
        self._open = _OPEN_ON_AN_OLD_SERVER if target.is_old else _OPEN
        self._opens_with_arguments = target.opens_with_arguments and not target.is_old
        if target.shared_server:
            self.keep_apart()

    def keep_apart(self) -> None:
        self._connection.get("TreeShr->TreeUsePrivateCtx(val(1))")
        self._is_apart = True

    def tidy_up(self) -> None:
        if self._is_apart:  # a threaded mdsip keeps the files of a client that just leaves
            self._is_apart = False
            self._connection.closeAllTrees()

    def close_with_next_open(self) -> None:
        self._before_next_open = "TreeClose();"

    def open(self, tree: str, shot: int) -> None:
        before, self._before_next_open = self._before_next_open, ""
        if self._opens_with_arguments:
            answer = self._connection.get(before + _OPEN_WITH_ARGUMENTS, tree, shot)
        else:
            answer = self._connection.get(before + self._open.format(tree, shot))
        status = int(answer.data())
        if not status & 1:
            raise self._error_for(status)

    def read(self, expression: str, *arguments: Any) -> Any:
        answer = self._connection.get(expression, *arguments)
        return None if answer is None else answer.data()

    def read_many(
        self, expressions: Sequence[str], arguments: Sequence[Sequence[Any]] = ()
    ) -> list[Any]:
        batch = self._new_batch()
        for number, expression in enumerate(expressions):
            batch.append(
                str(number), data_of(expression), *(arguments[number] if arguments else ())
            )
        answers = self._execute(batch)
        return [_value(answers[str(number)]) for number in range(len(expressions))]

    def close(self) -> None:
        try:
            self.tidy_up()
        finally:
            self._connection.disconnect()

    def _new_batch(self) -> Any:
        return self._connection.getMany()

    def _execute(self, batch: Any) -> Any:
        return batch.execute()


def _value(answer: Mapping[str, Any]) -> Any:
    found = answer["value" if "value" in answer else "error"]
    plain = found.data() if callable(getattr(found, "data", None)) else found
    return plain if "value" in answer else AnswerError(str(plain))
