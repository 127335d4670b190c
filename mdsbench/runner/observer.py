"""How a front follows a run."""

from mdsbench.result.model import Result


class Observer:
    """Hears how a run is going. This one keeps quiet."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def confirm(self, question: str) -> bool:
        return False

    def progress(self, result: Result, done: int, total: int, upcoming: str) -> None:
        """`done` of `total` rounds are in `result`."""
