"""A stand-in for MDSplus 7.145's mdsip: a proxy that gives the builtin server its weaknesses."""

import re

import numpy as np

from mdsbench.builtin import framing
from tests.testbeds.old_server import OldServer

_KIND = re.compile(r"kind\(data\(([^()]*)\)\)")


class FragileServer(OldServer):
    """The node NOTHING has no value from shot `empty_from` on, which kills a getMany."""

    def __init__(self, behind, release="7-145-6", empty_from=0, answers=()):
        """`answers` has the values of expressions that the builtin server cannot evaluate."""
        super().__init__(behind, protocol=3)
        self._answers = {"MdsShr->MdsRelease:T()": f"stable_release-{release}", **dict(answers)}
        self._empty_from, self._shot = empty_from, 0
        self.opened = []
        """The shots that it was asked to open as a thin client's."""

    def _answer(self, request, server):
        text = bytes(request[0].payload).decode() if request[0].nargs else ""
        if opening := re.fullmatch(r'TreeOpen\((?:"\w+",(\d+)|\$,\$).*', text):
            self._shot = int(opening[1] or framing.to_value(request[2]))
            self.opened.append(self._shot)
        is_empty = self._shot >= self._empty_from
        if "GetManyExecute" in text and is_empty and b"NOTHING" in bytes(request[1].payload):
            self.crashes += 1
            raise ConnectionError
        if text in self._answers:
            self.expressions.append(text)
            return framing.from_value(self._answers[text])
        if kind := _KIND.fullmatch(text):
            return framing.from_value(np.uint8(0 if is_empty and "NOTHING" in kind[1] else 52))
        if is_empty and text.endswith("NOTHING"):
            return framing.from_value(None)
        return super()._answer(request, server)
