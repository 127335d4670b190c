"""Judges how a server starts mdsip and where it keeps its trees. Each fault has its line."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from mdsbench.analysis.questions.watch import NEAR_CAP
from mdsbench.engines.tree_paths import terms_of
from mdsbench.hosts.on_server.listeners import Listener, option
from mdsbench.hosts.on_server.set_up import Facts, set_up
from mdsbench.hosts.remote import answers_from
from mdsbench.runner.doctor.check import Check, State

_LARGE_LOG_BYTES, _LITTLE_ROOM = 100e6, 0.02
_LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=posix"}
_FOLDER_FAULTS = {
    "absent": (State.WARNING, "does not exist. Mount it, or take it out of {}"),
    "hangs": (State.BROKEN, "does not answer, so opens hang. Mend its mount, or take it out of {}"),
    "hidden": (State.MISSING, "is closed to this user. Root would see its file system"),
}


def audit_set_up(host: str, launcher: str | None) -> Iterator[Check]:
    [facts] = answers_from(host, launcher, set_up)
    return judge(facts)


def judge(facts: Facts) -> Iterator[Check]:
    if not facts["listeners"]:
        detail = (
            "no xinetd service, systemd socket or mdsip -m was found. Check that this host is "
            "the server, and try as root if you are not"
        )
        yield Check("listener", State.MISSING, detail)
    told: list[Check] = []
    for each in facts["listeners"]:
        yield _connections(each)
        yield from _units(each)
        yield from _flags(each)
        logs = [check for check in _logs(each) if check not in told]  # Ports may share a log.
        told += logs if each["logs"] else []
        yield from logs
    if not facts["paths"]:
        detail = "none was found in envsyms, or in a running mdsip that this user may look into"
        yield Check("tree path", State.MISSING, detail)
    yield from _tree_paths(facts)
    mounts = {each["mount"]: each for each in facts["folders"].values() if not each["fault"]}
    yield from map(_file_system, mounts.values())


def _connections(listener: Listener) -> Check:
    subject, used, cap = f"port {listener['port']}", listener["in_use"], listener["cap"]
    starter = "one mdsip process" if listener["kind"] == "process" else listener["kind"]
    detail = f"{starter}; connections in use: {used}" + (f" of {cap}" if cap else "")
    for count, name, whose in (
        (used, "cap", "all hosts"),
        (listener["most_of_a_host"], "host_cap", "one host"),
    ):
        if (most := listener.get(name)) and count >= NEAR_CAP * most:
            state, when = (
                (State.BROKEN, "are") if count >= most else (State.WARNING, "will soon be")
            )
            detail += f". Logins {when} refused, at {count} of the {most} for {whose}. "
            return Check(
                subject, state, f"{detail}Set {4 * most} for {listener[name + '_setting']}"
            )
    if listener.get("unread"):
        return Check(
            subject, State.MISSING, f"{detail}. Root would see any cap in {listener['unread']}"
        )
    source = f". The cap is {listener['cap_setting']}" if cap else ", with no cap"
    return Check(subject, State.OK, detail + source)


def _units(listener: Listener) -> Iterator[Check]:
    if not (unit := listener.get("unit")):
        return
    if listener["state"] == "failed":
        detail = (
            f"{unit}.socket has failed. Run `systemctl restart {unit}.socket`, and see its journal"
        )
        yield Check("  socket", State.BROKEN, detail)
    if listener["failed"] is None:
        yield Check(
            "  units",
            State.MISSING,
            "systemctl does not answer this user. Root would see any failed units",
        )
    elif listener["failed"]:
        detail = (
            f"failed units left by connections: {listener['failed']:,}. Thousands can stop the "
            f"service. Run `systemctl reset-failed '{unit}@*'`, and put a - before the command, as "
            f"in ExecStart=-/..., in {listener['start_setting']}"
        )
        yield Check("  units", State.WARNING, detail)
    else:
        yield Check("  units", State.OK, "none has failed")


def _flags(listener: Listener) -> Iterator[Check]:
    command, place = listener["command"], listener["command_setting"]
    if not command:
        yield Check("  flags", State.MISSING, f"no mdsip command could be read in {place}")
        return
    apart = f"For readers, serve the port from xinetd or mdsip.socket, without it. It is in {place}"
    faults = []
    if option(command, "-s", "--server") is not None:
        faults.append(
            f"-s gives all users one open tree, which suits only an action server. {apart}"
        )
    if option(command, "-m", "--multi") is not None:
        faults.append(
            f"-m gives all users one open tree in newer releases; --server tests that. {apart}"
        )
    if (level := option(command, "-c", "--compression")) not in (None, "0"):
        faults.append(
            f"-c {level or 9} lets answers be compressed, which costs the server CPU time and pays "
            f"only on a slow link. Write -c 0 in {place}"
        )
    yield from (Check("  flags", State.WARNING, each) for each in faults)
    if not faults:
        yield Check("  flags", State.OK, "a process for each connection, with no compression")


def _logs(listener: Listener) -> Iterator[Check]:
    if not listener["logs"]:
        hint = (
            ". Only root can see where it writes, if to a file"
            if listener["kind"] == "process"
            else ""
        )
        yield Check("  log", State.MISSING, f"no file was found{hint}")
    for log in listener["logs"]:
        path, size = log["path"], log["bytes"]
        if size is None:
            yield Check("  log", State.MISSING, f"root would see the size of {path}")
            continue
        is_large = size >= _LARGE_LOG_BYTES
        if not is_large and PurePosixPath(path).name == "errors":
            continue
        detail = f"{path} has {size / 1e6:,.1f} MB"
        if not log["is_rotated"]:
            rule = [f"{path} {{", "weekly", "rotate 8", "compress", "copytruncate", "}"]
            detail += ", and logrotate has no rule for it"
            cure = f"Put these lines in /etc/logrotate.d/mdsip: `{'`, `'.join(rule)}`"
        else:
            detail += ", and logrotate has a rule for it"
            cure = "Add `maxsize 100M` to that rule"
        yield Check(
            "  log", *((State.WARNING, f"{detail}. {cure}") if is_large else (State.OK, detail))
        )


def _tree_paths(facts: Facts) -> Iterator[Check]:
    """Hundreds of trees may have one path, which is told once."""
    for value in dict.fromkeys(each["value"] for each in facts["paths"]):
        first, *same = (each for each in facts["paths"] if each["value"] == value)
        name = first["name"] + (f" and {len(same)} more" if same else "")
        place = f"{name} in {first['place'] or 'the environment that mdsip starts with'}"
        terms, faults = terms_of(value), []
        for number, term in enumerate(terms):
            folder = facts["folders"].get(str(term), {})
            if term.server and not all(each.server for each in terms[number:]):
                detail = (
                    f"{term} comes before a local folder, so each open of a shot there first asks "
                    f"that server. Unless its copies must win, move it to the end of {place}"
                )
                faults.append(Check("tree path", State.WARNING, detail))
            elif folder.get("fault"):
                state, words = _FOLDER_FAULTS[folder["fault"]]
                faults.append(Check("tree path", state, f"{folder['path']} {words.format(place)}"))
        yield from faults or [Check("tree path", State.OK, f"{name}: {value}")]


def _file_system(folder: Facts) -> Check:
    detail, faults = f"{folder['mount']} is {folder['kind']}", []
    if folder["kind"] in ("nfs", "nfs4") and _LOCAL_LOCKS.isdisjoint(folder["options"]):
        faults.append(
            "Even a read asks the NFS server for locks. If no other host writes these trees, and "
            "none reads what this one writes, add local_lock=posix to its line in /etc/fstab"
        )
    if (free := folder["free"]) is not None:
        detail += f", with {free:.0%} free"
        if free < _LITTLE_ROOM and "ro" not in folder["options"]:
            faults.append("Make room, if new shots go there")
    return Check("file system", State.WARNING if faults else State.OK, ". ".join([detail, *faults]))
