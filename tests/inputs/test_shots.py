from pathlib import Path

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.shots import read_shots

pytestmark = pytest.mark.no_server

SHOTS = [41200, 41201, 41207]


def read(text, name="shots.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_shots(name)


@pytest.mark.parametrize(
    ("text", "shots"),
    [
        ("100-102,130", [100, 101, 102, 130]),
        ("5..7", [5, 6, 7]),
        ("1 to 3, 9 - 10", [1, 2, 3, 9, 10]),
        ("[7, 3, 7]", [7, 3]),
        ("100,101", [100, 101]),
        ("123, 456", [123, 456]),
        ("1120815012", [1120815012]),
    ],
)
def test_typed_lists(text, shots):
    assert read_shots(text).shots == shots


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0", "current shot"),
        ("-1", "model"),
        ("5 -1", "model"),
        ("41200-07", "backwards"),
        ("123,456", "thousands"),
        ("199,051", "thousands"),
        ("123.000", "thousands"),
        ("2024-03-05", "date"),
        ("1-2000000000", "1,000,000 shots"),
        ("3000000000", "largest"),
        ("shots.txt", "neither a file"),
        ("", "no shot"),
    ],
)
def test_typed_faults(text, cause):
    with pytest.raises(MdsbenchError, match=cause):
        read_shots(text)


@pytest.mark.parametrize(
    "text",
    [
        "41200\n41201\n41207",
        "# good ones\r\n41200 # first\r\n\r\n41201\r\n41207\r\n",
        "41200,41201,41207\n",
        "[41200, 41201,\n 41207]\n",
        "41200 to 41201\n41207\n",
        "41200..41201, 41207\n",
        "41200 41201 41207\n",
        "41200 quiet start\n41201\n41207 disrupted\n",
        "shot\n41200.0\n41201.0\n41207.0\n",
        "4.120000000e+04\n4.120100000e+04\n4.120700000e+04\n",
        ",shot,ip\n0,41200,5\n1,41201,6\n2,41207,7\n",
        ",0\n0,41200\n1,41201\n2,41207\n",
        "0,41200\n1,41201\n2,41207\n",
        "Campaign 2024;;\n;;\nDate;Shot #;Ip\n20240305;41200;1,5\n;;\n1;41201;2\n2;41207;3\n",
        "2024-03-05,41200,ok\n2024-03-05,41201,ok\n2024-03-06,41207,bad\n",
        'remark,Pulse No.\n"two\nlines, 99",41200\nx,41201\ny,\nz,41207\n',
        "ip\tshot\n5\t41200\n6\t41201\n7\t41207\n",
        "run  shot\n5  41200\n6  41201\n7  41207\n",
        "day,shot\nMon,41200\nMon,41201\nTue,41207\nTotal,123608\n",
        "sep=;\nshot;ip\n41200;1\nshot;ip\n41201;1\n41207;1\n",
    ],
)
def test_files(text):
    assert read(text).shots == SHOTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert read("shot,who\r\n41200,Zoë\r\n", encoding=encoding).shots == [41200]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("123,456\n123,457\n", "line 1: .*thousands"),
        ("1,120,815,012\n", "thousands"),
        ('shot,ip\n"123,456",1\n', "line 2: .*thousands"),
        ("shot,ip\n123,456,1\n", "line 2: .*3 cells"),
        ("shot\n1.99E+05\n", "rounded"),
        ("41200,20240305\n41201,20240306\n", "which column"),
        ("41200,41210\n41300,41310\n", "which column"),
        ("7,41200\n3,41201\n", "which column"),
        ("day,count\nMon,12\nTue,14\n", "which column"),
        ("shot,pulse\n1,2\n", "both"),
        ("2024 campaign\n41200\n41201\n", "title or a shot"),
        ("412o0\n41201\n", "line 1: .*not a shot"),
        ("41200\n41200.5\n", "line 2: .*not a shot"),
        ('shot,x\n1,"open\n2,y\n', "line 2: .*quotes"),
        ("shot\n", "no shot"),
    ],
)
def test_doubtful_files_are_refused(text, cause):
    with pytest.raises(MdsbenchError, match=cause):
        read(text)


def test_notes_point_to_lines_and_stay_few():
    notes = read("Good ones\n" + "7\n" * 50).notes
    assert notes[0] == "shots.csv, line 1: ignored the heading 'Good ones'"
    assert notes[1] == "shots.csv, line 3: dropped shot 7, listed before"
    assert notes[20:] == ["shots.csv: and 30 more notes"]


def test_a_file_named_like_a_shot_does_not_replace_it():
    assert read("5\n", name="1200").shots == [1200]
    assert read_shots("./1200").shots == [5]


def test_yaml():
    assert read("shot_numbers: [41200 to 41201, 41207]", name="a.yml").shots == SHOTS


def test_a_million_shots():
    assert len(read_shots("1-1000000").shots) == 1_000_000


@pytest.mark.parametrize("stray", ["\u2022", "\u00ef\u00bb\u00bf"])
def test_a_shot_after_stray_characters_is_not_taken_for_a_heading(stray, tmp_path):
    (tmp_path / "shots.txt").write_text(f"{stray}41200\n41201\n")
    with pytest.raises(MdsbenchError, match="line 1"):
        read_shots(str(tmp_path / "shots.txt"))
