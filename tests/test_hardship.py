"""Hostile surroundings: garbage from a server, a full disk, no privileges, a rival run."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from mdsbench import load_result
from tests.support import SAMPLES, background, cli, flags, rows_of
from tests.test_site import serving

ORDINARY_USER = ("unshare", "--user", "--map-user=4321", "--map-group=4321")


def with_mount(options, then=""):
    """A prefix under which `small` is a file system of its own."""
    Path("small").mkdir()
    script = (
        f'mount -t tmpfs -o {options} none small && "$@"; status=$?; {then or ":"}; exit $status'
    )
    return ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")


def test_a_server_that_turns_to_garbage_in_mid_read_fails_the_case(engine):
    def pump(source, sink, spoil_after):
        passed = 0
        with suppress(OSError), sink:
            while chunk := source.recv(65536):
                passed += len(chunk)
                sink.sendall(b"\x55" * len(chunk) if passed > spoil_after else chunk)

    def accept():
        with suppress(OSError):
            for _ in range(100):
                near, far = listener.accept()[0], socket.create_connection(server.split(":"))
                for ends in ((near, far, 1e18), (far, near, 2.5 * 4 * SAMPLES)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with serving() as server, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        done = cli(
            "run",
            *flags(
                engine=engine, server=address, workload="raw", mode="thin", timeout=3, format="csv"
            ),
        )
    [row] = rows_of(done.stdout)
    assert (done.returncode, row["status"], row["mb_s_total"]) == (1, "failed", "")
    assert "wrong value" in row["reason"]


def test_a_disk_that_fills_keeps_the_rounds_that_fitted(lab):
    prefix = with_mount("size=24k", then="cp -r small kept")
    options = flags(workload="small", mode="thin", testbed="loopback", rounds=50, duration=0.01)
    done = cli("run", *options, "--output=small/out.json", prefix=prefix)
    assert done.returncode == 2
    assert "No space left on device. Give --output" in done.stderr
    assert [path.name for path in Path("kept").iterdir()] == ["out.json"]
    assert load_result("kept/out.json").cases[0].rounds


def test_a_cache_with_no_room_is_named_and_left_empty(lab, engine):
    prefix = with_mount("size=100k", then="find small -type f > left")
    options = flags(engine=engine, workload="raw", testbed="loopback")
    done = cli("run", *options, prefix=prefix, XDG_CACHE_HOME=str(Path("small").resolve()))
    assert done.returncode == 2
    assert "Set XDG_CACHE_HOME" in done.stderr
    assert not Path("left").read_text()


def test_an_unwritable_output_is_refused_before_the_run(lab):
    done = cli("run", "--output=small/out.json", prefix=with_mount("ro"))
    assert done.returncode == 2
    assert "cannot save the result to small/out.json" in done.stderr


def test_a_truncated_tree_fails_its_case_with_the_remedy(engine):
    cli("trees", "build", "trees", f"--samples={SAMPLES}", f"--engine={engine}")
    with Path("trees/mdsbench_001.datafile").open("r+b") as file:
        file.truncate(1000)
    done = cli(
        "run",
        *flags(engine=engine, workload="raw", trees="trees", testbed="loopback", format="csv"),
    )
    assert [row["status"] for row in rows_of(done.stdout)] == ["failed", "failed"]
    assert "mdsbench trees build" in done.stderr


def test_an_ordinary_user_gets_the_lab(lab, engine):
    options = flags(engine=engine, workload="raw", profile="large-buffers", format="csv")
    rows = rows_of(cli("run", *options, prefix=ORDINARY_USER, LOGNAME="someone").stdout)
    assert [(row["testbed"], row["status"]) for row in rows] == [("lab", "ok")] * 2


def test_two_runs_at_once_share_the_cache_and_keep_their_own_results(tmp_path):
    arguments, cache = ("run", *flags(workload="raw", mode="thin")), str(tmp_path / "cache")
    with (
        background(*arguments, XDG_CACHE_HOME=cache) as one,
        background(*arguments, XDG_CACHE_HOME=cache) as other,
    ):
        ends = [one.finish(), other.finish()]
    assert [status for status, _, _ in ends] == [0, 0]
    assert sum("Building fixture" in errors for _, _, errors in ends) == 1
    assert [load_result(path).finished for path in Path("results").iterdir()] == [True, True]
