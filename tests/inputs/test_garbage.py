"""Whatever is given, the answer is a sound list or a message."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.shots import read_shots
from mdsbench.inputs.signals import read_signals
from mdsbench.tdi import reads, syntax

pytestmark = pytest.mark.no_server

PIECES = [*"\n\n\n,,;\t \"'()[]{}#\\-.:*&|²\0", "shot", "tree", "node", "ip", "41200", "7", "0"]
PIECES += [" to ", ": ", "- ", "trees: ", "shot_numbers: ", "<<: ", "ptdata", "spawn(", "{shot}"]
PIECES += ["#N/A", "#NOM?", "__include__: ", "__options__: ", "PYTHON: ", "signals: "]
TEXT = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def check(source):
    with suppress(MdsbenchError):
        shots = read_shots(source).shots
        assert min(shots) > 0
        assert len(set(shots)) == len(shots)
    with suppress(MdsbenchError):
        for signal in read_signals(source, "mag").signals:
            assert signal.expression
            assert syntax.is_balanced(signal.expression)
            assert not reads.harm(signal.expression)


@SEEDED
@given(TEXT | st.text("abc\\~\udc80\0é,", max_size=8))
def test_typed(text):
    check(text)


@SEEDED
@given(TEXT.map(str.encode) | st.binary(max_size=30))
def test_files(content):
    for name in ("list.txt", "list.yml"):
        Path(name).write_bytes(content)
        check(name)
