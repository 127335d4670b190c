"""A thin session. MDSplus and mdsthin give their connections the same methods."""

from collections.abc import Callable
from typing import Any

from mdsbench.engines.base import Target


class ThinSession:
    def __init__(
        self, connection: Any, target: Target, error_for: Callable[[int], Exception]
    ) -> None:
        self._connection, self._error_for = connection, error_for
        self._is_shared = target.shared_server
        if self._is_shared:
            connection.get("TreeShr->TreeUsePrivateCtx(val(1))")

    def open(self, tree: str, shot: int) -> None:
        # The libraries' own openTree asks for a tree that can be written.
        status = int(self._connection.get("TreeOpen($,$,1)", tree, shot).data())
        if not status & 1:
            raise self._error_for(status)

    def read(self, expression: str) -> Any:
        return self._connection.get(expression).data()

    def close(self) -> None:
        try:
            if self._is_shared:  # a threaded mdsip keeps the files of a client that just leaves
                self._connection.closeAllTrees()
        finally:
            self._connection.disconnect()
