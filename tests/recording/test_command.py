"""`mdsbench record` around a program, and the diagnosis in `show` and `report`."""

import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mdsbench.cli import main
from mdsbench.recording.loading import load_recording
from tests.recording.support import FILE, python, record
from tests.support import COMMAND, background, cli, wait_until, words


def test_a_slow_program_is_told_why_and_show_and_report_say_it_again(site, capsys):
    site.delay_s = 0.02
    done = record(
        *python("""
            for shot in [1, 2] * 6:
                with log_in() as sock:
                    ask(sock, b'TreeOpen("small", %d)' % shot)
                    ask(sock, b'RAW')
            ask(log_in(), b"RAW<b>1"), ask(log_in(), b"f(\x1b[31m)")
            print("done")
        """)
    )
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "[reconnects] It connects again 13 times" in words(done.stderr)
    assert f'Connection("localhost:{site.address.split(":")[1]}")' in done.stderr

    def shown(*flags):
        assert main(["show", str(FILE), *flags]) == 0
        return capsys.readouterr().out

    assert words(shown()) == words(done.stderr)
    document = json.loads(shown("--format", "json"))
    assert {key: document[key] for key in site.counts} == site.counts
    assert 0.02 * 38 <= document["waiting_s"] <= document["wall_s"]
    assert sum(document["parts_s"].values()) == pytest.approx(document["waiting_s"])
    assert {"reconnects", "repeats"} <= {each["code"] for each in document["findings"]}
    assert all(0 < each["saves_s"] < document["wall_s"] for each in document["findings"])
    rows = {row["shape"]: row for row in csv.DictReader(shown("--format", "csv").splitlines())}
    assert rows["RAW"]["requests"] == rows["(open small)"]["requests"] == "12"
    assert shown("--details").count("import Connection") == len(document["findings"])
    assert "\n    connection = Connection(" in shown("--format", "markdown")
    assert main(["report", str(FILE)]) == 0
    page = FILE.with_suffix(".html").read_text()
    assert "[reconnects] It connects again 13 times" in page and "<svg" in page
    assert "&lt;b&gt;" in page and "<b>" not in page and "\x1b" not in page + shown("--details")
    assert main(["report", str(FILE), "program.py"]) == 2


def test_input_output_environment_and_status_pass_through():
    script = 'cat; echo oops >&2; echo "$@"; env > seen; grep SigIgn /proc/self/status; exit 3'
    environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

    def run(*before):
        command = ["sh", "-c", 'trap "" INT; exec "$@"', "-", *before, "sh", "-c", script, "-"]
        done = subprocess.run(
            [*command, "--help", "--", b"\xff"], input=b"in", env=environment, capture_output=True
        )
        return done, {line.split("=")[0] for line in Path("seen").read_text().splitlines()}

    (plain, given), (done, seen) = run(), run(*COMMAND, "record", "--")
    assert (done.returncode, done.stdout) == (3, plain.stdout)
    assert done.stderr.startswith(b"oops\n")
    ours = {"LD_PRELOAD", "ASAN_OPTIONS", "MDSBENCH_RECORDING", "MDSBENCH_RECORDING_KEY"}
    assert seen ^ given == {*ours, "MDSBENCH_RECORDING_CLOCK"}
    assert b"No mdsip traffic was seen" in done.stderr and b"NFS" in done.stderr
    assert load_recording(next(Path("results").iterdir())).exit_status == 3


WAITS = """
    sock = log_in()
    ask(sock, b"1")
    sock.sendall(message(b"2"))
    open("ready", "w").close()
    time.sleep(60)
"""


def test_a_signal_reaches_the_program_and_its_death_is_ours(site):
    with background("record", "--output", FILE, "--", *python(WAITS)) as running:
        wait_until(Path("ready").exists)
        running.process.terminate()
        status, _, said = running.finish()
    assert status == load_recording(FILE).exit_status == -signal.SIGTERM
    assert "1 request got no answer" in said


def test_the_recording_survives_when_everything_is_killed(site):
    with background("record", "--output", FILE, "--", *python(WAITS)) as running:
        wait_until(Path("ready").exists)
        running.process.kill()
    recording = load_recording(FILE)
    asked = [(each.expression, each.status) for each in recording.connections[0].requests[1:]]
    assert asked == [("1", 1), ("2", None)]
    assert "ends before the program did" in recording.gaps[0]


def test_a_fault_in_the_diagnosis_leaves_the_status_alone():
    Path("no-shebang").write_text(f"rm {FILE}; exit 5")
    Path("no-shebang").chmod(0o755)
    done = record("./no-shebang")
    assert done.returncode == 5
    assert "no diagnosis: " in done.stderr


def test_a_static_program_is_named_as_the_cause():
    Path("empty.c").write_text("int main(void) { return 0; }")
    if subprocess.run(["cc", "-static", "empty.c"], capture_output=True).returncode:
        pytest.skip("there is no static C library")
    assert "never loaded our library" in words(record("./a.out").stderr)


def test_without_a_compiler_it_says_what_it_needs_and_runs_nothing(tmp_path):
    program = [sys.executable, "-c", "print('ran')"]
    done = record(*program, PATH="/nowhere", CC="", XDG_CACHE_HOME=str(tmp_path))
    assert (done.returncode, done.stdout, FILE.exists()) == (2, "", False)
    assert "needs a C compiler" in done.stderr


def test_a_cache_that_cannot_be_preloaded_from_is_done_without(tmp_path):
    done = record("true", XDG_CACHE_HOME=str(tmp_path / "my cache"))
    assert "ld.so" not in done.stderr
    assert load_recording(FILE).watched_processes == 1


def test_a_script_without_its_interpreter_is_told_so():
    Path("fetch.py").touch()
    for name in ("fetch.py", "./fetch.py"):
        assert f"as in `python {name}`" in record(name).stderr


def test_a_recording_in_place_of_another_file_is_not_called_damaged(capsys):
    record("true")
    for command in (["run"], ["history"]):
        assert main([*command, str(FILE)]) == 2
        assert f"{FILE} is a recording" in capsys.readouterr().err


def test_a_slip_costs_no_file():
    FILE.write_text("precious")
    assert "is not a recording" in record("true").stderr
    assert record("no-such-program").returncode == 127
    assert record(f"./{FILE}").returncode == 126
    assert "name the program" in cli("record").stderr
    assert FILE.read_text() == "precious"


def test_only_a_recording_with_a_request_replaces_another(site):
    record(*python('ask(log_in(), b"1")'))
    FILE.chmod(0o640)
    before = FILE.read_bytes()
    for program, status in [([sys.executable, "typo.py"], 2), (["true"], 1)]:
        done = record(*program)
        assert (done.returncode, FILE.read_bytes()) == (status, before)
        assert "No mdsip traffic was seen" in done.stderr and "stays as it was" in done.stderr
    assert list(Path().glob(f"{FILE}*")) == [FILE]
    with background("record", "--output", FILE, "--", *python(WAITS)) as running:
        wait_until(Path("ready").exists)
        assert "another mdsbench command" in record("true").stderr
        assert (cli("show", f"{FILE}.new").returncode, FILE.read_bytes()) == (0, before)
        running.process.terminate()
        running.finish()
    assert load_recording(FILE).exit_status == -signal.SIGTERM
    assert FILE.stat().st_mode & 0o777 == 0o640
    FILE.chmod(0o440)
    assert "is read-only" in record("touch", "ran").stderr
    assert not Path("ran").exists()
