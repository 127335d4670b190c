"""A thin session. MDSplus and mdsthin give their connections the same methods."""

from typing import Any


class ThinSession:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def open(self, tree: str, shot: int) -> None:
        self._connection.openTree(tree, shot)

    def read(self, expression: str) -> Any:
        return self._connection.get(expression).data()

    def close(self) -> None:
        self._connection.disconnect()
