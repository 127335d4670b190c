"""What a recording says of work that it could not see, and that ordinary programs leave no sign."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from mdsbench.recording.events import Happened, pack_event
from mdsbench.recording.library import preloadable_library
from mdsbench.recording.loading import load_recording
from mdsbench.recording.traffic import PEER
from mdsbench.recording.unseen import OTHER_CLOCK
from tests.recording.support import FILE, HEADING, parsed, python, record
from tests.recording.test_library import expressions, recorded

OTHER_TIME = ["unshare", "--user", "--map-root-user", "--time", "--fork", "--monotonic=86400"]


def beginnings(recording):
    return [each.partition(",")[0] for each in recording.unseen]


def test_helpers_shells_pools_and_own_services_leave_no_sign(site):
    recording = recorded("""
        import ctypes.util, multiprocessing, subprocess
        if __name__ == "__main__":
            ask(log_in(), b"1"), ctypes.util.find_library("c")
            subprocess.run(["/bin/uname"], env={})
            os.system("for n in $(seq 200); do uname; done; sleep 0.3")
            open("family.tree", "w").close()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.map(time.sleep, [0.1])
            with multiprocessing.get_context("fork").Manager() as manager:
                manager.Event().wait(0.6)
    """)
    assert recording.unseen == []


@pytest.mark.no_server
def test_children_that_are_not_recorded_or_that_stay_are_named():
    Path("fixed.c").write_text("#include <unistd.h>\nint main(void) { return sleep(2); }")
    if subprocess.run(["cc", "-static", "fixed.c", "-o", "fixed"], capture_output=True).returncode:
        pytest.skip("there is no static C library")
    script = "(timeout 30 tail -f fixed.c >log 2>&1 & echo $! > pid); env -i sleep 2 & ./fixed"
    record("sh", "-c", f"{script}; wait")
    os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    assert sorted(each.partition(".")[0] for each in load_recording(FILE).unseen) == [
        "fixed is static, setuid or 32-bit, and was not recorded",
        "sleep ran with a cleared environment, and was not recorded",
        "tail still ran when the program ended",
        "timeout still ran when the program ended",
    ]


@pytest.mark.no_server
def test_a_local_tree_a_transport_and_launchers_are_named():
    Path("lab_041.tree").touch()
    for name in ("ssh", "srun"):
        Path(name).symlink_to(shutil.which("sh"))
    Path("udt.c").write_text("""
        #include <netdb.h>
        int look_up(void) { struct addrinfo *all; return !getaddrinfo("127.0.0.1", 0, 0, &all); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "udt.c", "-o", "libMdsIpUDT.so"], check=True)
    recording = recorded("""
        import ctypes
        assert ctypes.CDLL(None).open(b"lab_040.tree", 0) < 0
        open("lab_041.tree").close(), ctypes.CDLL("./libMdsIpUDT.so").look_up()
        os.system("./srun -c :; ./ssh -c :")
        os.close(os.open("made", os.O_CREAT, 0o500))
    """)
    assert beginnings(recording) == [
        "It opened lab_041.tree on a disk or NFS",
        "It connected through udt://",
        "It ran srun",
        "It ran ssh",
    ]
    assert Path("made").stat().st_mode & 0o777 == 0o500


@pytest.mark.no_server
@pytest.mark.parametrize("family", ["AF_UNIX", "AF_INET"])
def test_a_daemon_that_keeps_the_program_waiting_is_named(family):
    def answer():
        with daemon.accept()[0] as sock:
            sock.recv(99), time.sleep(1), sock.sendall(b"data")

    with socket.socket(getattr(socket, family)) as daemon:
        daemon.bind("cache.sock" if family == "AF_UNIX" else ("127.0.0.1", 0))
        daemon.listen()
        threading.Thread(target=answer, daemon=True).start()
        address = daemon.getsockname()
        (sentence,) = recorded(f"""
            sock = socket.socket(socket.{family})
            sock.connect({address!r}), sock.sendall(b"private"), sock.recv(99)
        """).unseen
    name = address if family == "AF_UNIX" else f"127.0.0.1:{address[1]}"
    assert f" s for {name}, which is not mdsip" in sentence
    assert float(sentence.split()[2]) >= 0.5 and b"private" not in FILE.read_bytes()


@pytest.mark.parametrize(("work", "unseen"), [("'2'", [OTHER_CLOCK]), ("", [])])
def test_a_worker_with_another_clock_runs_and_is_named_if_it_logs_in(site, work, unseen):
    if subprocess.run(["env", *OTHER_TIME, "true"], capture_output=True).returncode:
        pytest.skip("needs time namespaces")
    recording = recorded(f"""
        import subprocess
        if sys.argv[1:] == ["worker", "2"]:
            assert ask(log_in(), b"2") == struct.pack("<i", 2)
        elif not sys.argv[1:]:
            ask(log_in(), b"1")
            subprocess.run([*{OTHER_TIME}, sys.executable, __file__, "worker", {work}], check=True)
    """)
    assert [expressions(each) for each in recording.connections] == [["1"]]
    assert (recording.unseen, recording.gaps) == (unseen, []) and recording.wall_s < 3600


@pytest.mark.no_server
def test_an_earlier_recording_with_another_clock_gets_right_times_or_a_caveat():
    day_ns, peer = 86400 * 10**9, PEER.pack(1, 8000, b"192.0.2.1", b"", b"")
    worker = pack_event(Happened.PROCESS, day_ns, b"") + pack_event(
        Happened.UNREACHED, day_ns, peer
    )
    end = pack_event(Happened.ENDED, 2 * 10**9, struct.pack("<i", 0))
    recording, traffic = parsed(HEADING + worker + end)
    assert (recording.wall_s, recording.unseen, traffic) == (2, [OTHER_CLOCK], [])
    for content in (worker, end + worker):
        assert "If a worker ran on another host" in parsed(HEADING + content)[0].gaps[0]


@pytest.mark.no_server
@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_the_library_asks_for_nothing_that_an_older_glibc_lacks():
    with preloadable_library() as library:
        needed = subprocess.check_output(["nm", "-Du", library], text=True).split()
    assert "dlsym" in needed and not {"stat", "fstat"} & set(needed)
    assert not [each for each in needed if "GLIBC" in each or "isoc23" in each]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_request_only_writes_to_the_file_since_more_would_reach_an_nfs_server(site):
    program = python("sock = log_in()\nfor _ in range(50): ask(sock, b'1')")
    if record("strace", "-y", "-o", "calls", *program).returncode:
        pytest.skip("cannot trace here")
    calls = [each for each in Path("calls").read_text().splitlines() if f"{FILE}>" in each]
    others = [
        each for each in calls if not each.startswith(("writev", "lseek")) and "SIG" not in each
    ]
    assert len(others) < 10 and len(calls) > 100


def test_a_password_that_was_put_in_a_variable_is_taken_out(site):
    recording = recorded("""
        import contextlib, mdsthin
        connection, other = mdsthin.Connection(SERVER), mdsthin.Connection(SERVER)
        other.get('_kept = "harmless"')
        batch = connection.getMany()
        batch.append("p", '_third = "in-a-batch"')
        batch.execute()
        for request in [
            ['_pw = "in-the-text"'], ["_other=$", "in-an-argument"], ["_n = 1 + 2"], ['"a" == "b"'],
            ['dblogin("db", _other, _pw)'], ['_later = "harmless"'],
        ]:
            with contextlib.suppress(Exception):
                connection.get(*request)
    """)
    assert b"in-the-text" not in FILE.read_bytes() and b"in-a" not in FILE.read_bytes()
    assert [[text.strip() for text in expressions(each)] for each in recording.connections] == [
        ["?", "?", "_n = 1 + 2", '"a" == "b"', "dblogin(_)", '_later = "harmless"'],
        ['_kept = "harmless"'],
    ]
    assert recording.gaps == []
