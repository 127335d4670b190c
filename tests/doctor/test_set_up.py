"""What `doctor --server-host` finds in a server's files. A script stands in for systemctl."""

import os
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from mdsbench.hosts.on_server import listeners, set_up
from mdsbench.runner.doctor.set_up import audit_set_up
from tests.support import cli, words

pytestmark = pytest.mark.no_server


def write(name, text):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def systemctl(state="active", failed=0):
    rows = "".join(f"mdsip@{n}.service loaded failed failed MDSplus\n" for n in range(failed))
    write("bin/systemctl", f'#!/bin/sh\n[ $2 = show ] && echo ActiveState={state} || echo "{rows}"')


def wrapper(flags="-c 0"):
    return write("mds/bin/mdsipd", f"#!/bin/sh\nexec $M/mdsip -p $1 {flags} >> $2/access 2>> $2/e")


def audit(subject):
    found = [each for each in audit_set_up(None, None) if each.subject.strip().startswith(subject)]
    return [f"{each.state.value}: {each.detail}".replace(f"{Path.cwd()}/", "") for each in found]


@pytest.fixture
def running(monkeypatch):
    found = []
    for module in (listeners, set_up):
        monkeypatch.setattr(module, "processes", lambda: found)
    return found


@pytest.fixture
def connect(monkeypatch, tmp_path, running):
    """Has systemd serve a port as MDSplus's own units do, and makes connections to it."""
    monkeypatch.setattr(listeners, "UNIT_FOLDERS", [f"{tmp_path}/etc", f"{tmp_path}/lib"])
    monkeypatch.setattr(set_up, "ROTATION_FILES", [f"{tmp_path}/logrotate/*"])
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with ExitStack() as sockets:
        # On a port that the kernel hands out, other tests' sockets could be counted too.
        address = "127.0.0.1", 10_000 + os.getpid() % 20_000
        listener = sockets.enter_context(socket.create_server(address, backlog=100))

        def connect(count):
            for _ in range(count):
                sockets.enter_context(socket.create_connection(listener.getsockname()))

        connect.port = listener.getsockname()[1]
        write("lib/mdsip.socket", f"[Socket]\nAccept=yes\nListenStream=0.0.0.0:{connect.port}\n")
        write("lib/mdsip@.service", f"[Service]\nExecStart={wrapper()} \\\n mdsip {tmp_path}/log\n")
        write("lib/sshd.socket", "[Socket]\nListenStream=22\n")
        systemctl()
        yield connect


def test_systemds_default_cap_against_the_connections_in_use(connect):
    for more, state in [(3, "ok"), (49, "warning"), (12, "broken")]:
        connect(more)
        [said] = audit("port")
        assert said.startswith(state) and "systemctl edit mdsip.socket" in said
    assert "in use: 64 of 64" in said
    write("etc/mdsip.socket.d/more.conf", "[Socket]\n#MaxConnections=1\nMaxConnections = 500\n")
    assert audit("port") == [
        "ok: systemd; connections in use: 64 of 500. "
        "The cap is MaxConnections in etc/mdsip.socket.d/more.conf, line 3"
    ]


def test_a_drop_in_replaces_the_port_and_a_stopped_socket_is_no_listener(connect):
    write("etc/mdsip.socket.d/port.conf", "[Socket]\nListenStream=\nListenStream=[::]:8123\n")
    assert [each["port"] for each in listeners.listeners()] == [8123]
    systemctl("inactive")
    assert listeners.listeners() == []


def test_failed_units(connect):
    assert audit("units") == ["ok: none has failed"]
    systemctl("failed", failed=3)
    [said] = audit("units")
    assert "by connections: 3." in said and said.endswith("lib/mdsip@.service, line 2")
    assert audit("socket")[0].startswith("broken")
    write("bin/systemctl", "#!/bin/sh\nexit 1")
    assert audit("units")[0].startswith("missing")


def test_xinetds_caps_come_from_its_defaults_unless_the_service_has_its_own(connect, running):
    systemctl("inactive")
    main = write(
        "x.conf", f"defaults\n{{\ninstances = 50\nper_source = 2\n}}\nincludedir {Path.cwd()}/d"
    )
    service = f"service m\n{{\nport = {connect.port}\nserver = {wrapper()}\nserver_args = m /l\n"
    write("d/mdsip", service + "instances = UNLIMITED\n}")
    write("d/mdsip.rpmsave", service + "}")
    write("d/off", service + "disable = yes\n}")
    running.append(("0", ["xinetd", "-f", str(main)]))
    assert [(each["cap"], each["log"]) for each in listeners.listeners()] == [(None, "/l/access")]
    connect(2)
    [said] = audit("port")
    assert said.startswith("broken") and said.endswith("per_source in x.conf, line 4")


def test_flags_are_found_in_a_wrapper_and_in_a_process(connect, running):
    assert audit("flags")[0].startswith("ok")
    wrapper("-c")
    running.append(("0", ["/bin/mdsip", "-s", "-p", "8010", "-c", "0"]))
    compression, one_tree = audit("flags")
    assert compression.startswith("warning: -c 9") and "in mds/bin/mdsipd, line 2" in compression
    assert one_tree.startswith("warning: -s gives all users one open tree")


def test_a_large_log_and_its_rotation(connect):
    log = write("log/access", "")
    assert audit("log") == ["ok: log/access has 0.0 MB, and logrotate has no rule for it"]
    os.truncate(log, 300_000_000)
    assert audit("log")[0].startswith("warning") and "copytruncate" in audit("log")[0]
    write("logrotate/mds", f"{log.parent}/* {{\n yearly\n}}\n")
    assert "maxsize" in audit("log")[0]


def test_the_terms_of_a_tree_path_and_their_file_system(connect, monkeypatch, tmp_path):
    (tmp_path / "trees").mkdir()
    write("mds/local/envsyms", f"a_path old::/t\\;{tmp_path}/trees/~t\na_path {tmp_path}/gone >;\n")
    remote, absent = audit("tree path")
    assert remote.startswith("warning: old::/t comes before a local folder")
    assert absent.startswith("warning: gone does not exist") and "envsyms, line 2" in absent
    for options, is_told in [("ro", True), ("ro,local_lock=posix", False)]:
        mounts = write("mounts", f"a / ext4 rw 0 0\nfiler:/t {tmp_path}/trees nfs4 {options} 0 0\n")
        monkeypatch.setattr(set_up, "MOUNTS", str(mounts))
        [said] = audit("file system")
        assert ("trees is nfs4" in said, "/etc/fstab" in said) == (True, is_told)


def test_a_folder_that_hangs_does_not_hang_the_audit(connect, monkeypatch):
    write("mds/local/envsyms", "a_path /trees\n")
    monkeypatch.setattr(os, "statvfs", lambda path: threading.Event().wait())
    monkeypatch.setattr(set_up, "_PATIENCE_S", 0.05)
    assert audit("tree path")[0].startswith("broken: /trees does not answer")


@pytest.mark.parametrize(
    ("launch", "flags", "state"),
    [
        ("[ -e seen ] && echo no mdsbench || { touch seen; sh; }", [], "missing"),
        ("sh", ["--remote-python=/absent"], "broken"),
        ("echo no such host", [], "broken"),
    ],
)
def test_a_server_needs_no_mdsbench_unless_a_flag_says_where_it_is(launch, flags, state):
    launcher = write("enter", f"#!/bin/sh\n{launch}\n")
    own = ["--engine=builtin", "--server-host=localhost", f"--launcher={launcher} {{host}}"]
    done = cli("doctor", *own, *flags)
    assert f"localhost {state}" in words(done.stdout)
    assert ("tree path" in done.stdout) == ("no such host" not in launch)
