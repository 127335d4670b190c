from pathlib import Path

import pytest

from mdsbench import MdsbenchError
from mdsbench.files import read_text

pytestmark = pytest.mark.no_server

FILE = Path("list.txt")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["41200", "°C", "€1,2\n", "# Müller\nmag \\ip\n", "41200\n" * 5000 + "# 5 µs", ""],
    ids=len,
)
def test_text_is_read_as_it_was_saved(text, encoding, newline):
    FILE.write_text(text, encoding, newline=newline)
    assert read_text(FILE) == text


def test_bytes_that_no_encoding_has_are_refused():
    FILE.write_bytes(b"41200\x81\x8d")
    with pytest.raises(MdsbenchError, match="Save it as UTF-8"):
        read_text(FILE)
