"""A client's part in the replay of a capture: it is one user, and keeps to that user's times."""

import time
from typing import cast

from mdsbench.clients.connection import CalledOffError
from mdsbench.clients.file_client import FileClient
from mdsbench.clients.replay_client import ReplayClient
from mdsbench.clients.script import Connect, Due, Step, UserHands
from mdsbench.model.tally import UserTotal

_MOST_STAGGER_S, _STAGGER_SHARE = 1, 0.05


class UserClient(ReplayClient):
    def _prepare(self) -> None:
        super()._prepare()
        self._waiting_s, self._held_s = self._head_start_s, self._connection.held_s
        self._origin: float | None = None
        # The limit on logins is for all clients together, so each gets the share that it needs.
        logins = [sum(isinstance(step, Connect) for step in hand) for hand in self._hands.hands]
        own = logins[self._index.number % len(logins)]
        self._connection.share_turns(own * len(logins) / sum(logins) if own else 1)

    def _read_hand(self, is_again: bool) -> None:
        hands = cast(UserHands, self._hands)
        copy, place = divmod(self._index.number, len(hands.hands))
        if self._origin is None:
            # Copies of a user that went in step would collide at every request.
            stagger_s = min(_MOST_STAGGER_S, _STAGGER_SHARE * hands.span_s)
            self._origin = (
                self._recorder.start + stagger_s * copy * len(hands.hands) / self._index.of
            )
        self._behind_s = 0.0
        super()._read_hand(is_again)
        held_s, self._held_s = self._connection.held_s - self._held_s, self._connection.held_s
        total = UserTotal(self._waiting_s, hands.captured_s[place], self._behind_s, held_s)
        self._tally.users.setdefault(hands.users[place], UserTotal()).merge(total)
        self._origin, self._waiting_s = self._origin + hands.span_s, 0

    def _take(self, step: Step) -> None:
        if not isinstance(step, Due):
            before_s = self._tally.steps_s
            super()._take(step)
            self._waiting_s += self._tally.steps_s - before_s
            return
        due = cast(float, self._origin) + step.seconds
        self._behind_s = max(-(early_s := due - time.monotonic()), 0)
        if early_s > 0:
            self._tally.paused_s += early_s
            if not self._timer.pace_until(due):
                raise CalledOffError


class DistributedUserClient(UserClient, FileClient):
    pass
