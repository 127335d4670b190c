"""One client's place on the board: telling the watchdog of each step, and waiting."""

import time

from mdsbench.clients.board import IDLE, Board

_NAP_SECONDS = 0.2


class Watch:
    def __init__(self, board: Board, slot: int) -> None:
        self.board = board
        self._step_began = board.step_began[slot : slot + 1]

    def begin_step(self) -> float:
        now = self._step_began[0] = time.monotonic()
        return now

    def idle(self) -> None:
        self._step_began[0] = IDLE

    @property
    def called_off(self) -> bool:
        return bool(time.monotonic() > self.board.stop_at[0])

    def wait_until(self, moment: float) -> bool:
        """False if the round is called off first."""
        self.idle()
        while (left := moment - time.monotonic()) > 0:
            if self.called_off:
                return False
            time.sleep(min(left, _NAP_SECONDS))
        return True
