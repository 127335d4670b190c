"""How this host starts mdsip: by xinetd, by a systemd socket, or as one process for all."""

import glob
import os
import re
import shlex
import socket
import subprocess
from itertools import takewhile
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

Listener = Dict[str, Any]

XINETD_FILE, XINETD_FOLDER = "/etc/xinetd.conf", "/etc/xinetd.d"
UNIT_FOLDERS = [top + "/systemd/system" for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib")]
UNIT_FOLDERS.append("/lib/systemd/system")
_SYSTEMD_CAP = 64
_DEEPEST = 4
"""Files may include each other, and scripts may call each other, in a circle."""


class Line(NamedTuple):
    value: str
    place: str


def listeners() -> List[Listener]:
    """Each has a `port`, a `kind`, a `cap` with its `cap_setting`, and the path of its `log`.

    `command` is mdsip's own, if it was found, and `command_setting` says where that is written.
    """
    running = list(processes())
    return [*_systemd(), *_xinetd(running), *_standing(running)]


def text_of(path: str) -> str:
    """The start of a plain file, or nothing if it cannot be read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(1 << 20)
    except (OSError, ValueError):
        return ""


def link_of(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def processes() -> Iterator[Tuple[str, List[str]]]:
    """The id and command of each mdsip and xinetd on our network, so not those of containers."""
    network = link_of("/proc/self/ns/net")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        words = text_of(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
        is_ours = os.path.basename(words[0]) in ("mdsip", "xinetd")
        if is_ours and link_of(f"/proc/{pid}/ns/net") in (network, ""):
            yield pid, words


def systemctl(*words: str) -> Optional[str]:
    try:
        command = ["systemctl", "--no-pager", *words]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return output.decode(errors="replace")


def option(command: List[str], short: str, long: str) -> Optional[str]:
    """The word after one of mdsip's flags. It is empty if there is none, and None with no flag."""
    for word, after in zip(command, [*command[1:], ""]):
        flag, _, value = word.partition("=")
        if flag in (short, long):
            return value or ("" if after.startswith("-") else after)
    return None


def serves_many(command: List[str]) -> bool:
    """Whether this command makes one mdsip take every connection."""
    return not {"-m", "--multi", "-s", "--server"}.isdisjoint(command)


def _port(name: str) -> Optional[int]:
    try:
        return int(name) if name.isdecimal() else socket.getservbyname(name, "tcp")
    except (OSError, ValueError):
        return 8000 if name == "mdsip" else None


def _words(line: str) -> List[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return line.split()


def _started_by(words: List[str], place: str, depth: int = 0) -> Optional[Listener]:
    """Follows a command through its wrapper scripts to mdsip. None if it is another program."""
    if not words or depth > _DEEPEST:
        return None
    names = [os.path.basename(word) for word in words]
    if names[0] == "mdsip":
        output = re.search(r"(?:^| )[1&]?>>? ?(/\S+)", " ".join(words))
        command = list(takewhile(lambda word: ">" not in word, words))
        return {"command": command, "command_setting": place, "log": output and output.group(1)}
    if names[0] in ("sh", "bash", "env", "exec", "nice") or "=" in words[0]:
        rest = _words(" ".join(words[2:3])) if words[1:2] == ["-c"] else words[1:]
        return _started_by(rest, place, depth)
    script = text_of(words[0]) if os.path.isabs(words[0]) else ""
    for number, line in enumerate(script.splitlines() if script[:2] == "#!" else [], 1):
        if "mdsip" in line:
            for index, word in enumerate(words[:10]):
                line = re.sub(rf"\${index}|\$\{{{index}(:?-[^}}]*)?\}}", _as_is(word), line)
            line = re.sub(r'"?\$[@*]"?', _as_is(" ".join(words[1:])), line)
            found = _started_by(_words(line), f"{words[0]}, line {number}", depth + 1)
            if found:
                return found
    if names[0] not in ("mdsipd", "mdsip_server"):
        return None
    log = words[2] + "/access" if words[2:] else None
    return {"command": [], "command_setting": words[0], "log": log}


def _as_is(text: str) -> str:
    return text.replace("\\", "\\\\")


def _cap(name: str, key: str, lines: Dict[str, Line], default: Optional[int], add: str) -> Listener:
    if key not in lines:
        return {name: default, name + "_setting": f"{key}, to be added {add}"}
    value, place = lines[key]
    cap = int(value) if value.isdecimal() else None
    return {name: cap or None, name + "_setting": f"{key} in {place}"}


def _standing(running: List[Tuple[str, List[str]]]) -> Iterator[Listener]:
    for pid, words in running:
        is_tcp = (option(words, "-P", "--protocol") or "tcp").lower().startswith("tcp")
        port = _port(option(words, "-p", "--port") or "mdsip")
        if os.path.basename(words[0]) == "mdsip" and serves_many(words) and is_tcp and port:
            log = link_of(f"/proc/{pid}/fd/1")
            unit = re.search(r"system\.slice/.*?([^/]+\.service)$", text_of(f"/proc/{pid}/cgroup"))
            starter = f"ExecStart of {unit.group(1)}" if unit else f"what starts process {pid}"
            yield {
                "port": port,
                "kind": "process",
                "pid": int(pid),
                "cap": None,
                "cap_setting": "none: one process takes every connection",
                "log": log if os.path.isfile(log) else None,
                "command": words,
                "command_setting": f"{starter}, or the script that it runs",
            }


def _xinetd(running: List[Tuple[str, List[str]]]) -> Iterator[Listener]:
    daemons = [(pid, words) for pid, words in running if os.path.basename(words[0]) == "xinetd"]
    files = {
        os.path.join(link_of(f"/proc/{pid}/cwd"), option(words, "-f", "-f") or XINETD_FILE)
        for pid, words in daemons
    }
    if not daemons and text_of("/proc/1/cmdline"):
        return  # Others' processes are not hidden from us, so no xinetd runs.
    for path in sorted(files or [XINETD_FILE]):
        # Red Hat lets only root read the main file.
        is_hidden = path == XINETD_FILE and not text_of(path)
        blocks = list(_included(XINETD_FOLDER, 0) if is_hidden else _blocks(path, 0))
        defaults = next((lines for name, _, lines in blocks if name == "defaults"), {})
        for name, place, own in blocks:
            lines = {**defaults, **own}
            said = {key: line.value for key, line in lines.items()}
            words = [said.get("server", ""), *said.get("server_args", "").split()]
            start = _started_by(words, lines.get("server_args", Line("", place)).place)
            port = _port(said.get("port", name))
            is_off = said.get("disable") == "yes" or name in said.get("disabled", "").split()
            if start and port and not is_off:
                yield {
                    "port": port,
                    "kind": "xinetd",
                    "unread": path if is_hidden and "instances" not in own else None,
                    **_cap("cap", "instances", lines, None, f"under {place}"),
                    **_cap("host_cap", "per_source", lines, None, f"under {place}"),
                    **start,
                }


def _blocks(path: str, depth: int) -> Iterator[Tuple[str, str, Dict[str, Line]]]:
    """The name, place and lines of each service in one of xinetd's files, and of its defaults."""
    name, start = "", ""
    lines: Dict[str, Line] = {}
    for number, line in enumerate(text_of(path).splitlines() if depth < _DEEPEST else [], 1):
        first, *rest = line.split() or ["#"]
        place, setting = f"{path}, line {number}", re.match(r"\s*(\w+)\s*\+?=(.*)", line)
        if setting:
            lines[setting.group(1)] = Line(setting.group(2).strip(), place)
        elif first in ("service", "defaults"):
            name, start, lines = rest[0] if rest and first == "service" else first, place, {}
        elif first == "}":
            yield name, start, lines
        elif first in ("include", "includedir") and rest:
            yield from (_blocks if first == "include" else _included)(rest[0], depth + 1)


def _included(folder: str, depth: int) -> Iterator[Tuple[str, str, Dict[str, Line]]]:
    for path in sorted(glob.glob(glob.escape(folder) + "/*")):
        if not re.search(r"\.|~$", os.path.basename(path)):  # xinetd passes over these.
            yield from _blocks(path, depth)


def _systemd() -> Iterator[Listener]:
    for unit in sorted(_by_name("*.socket")):
        lines, stem = _unit(unit), unit[: -len(".socket")]
        service = _unit(stem + "@.service")
        command, place = service.get("ExecStart", Line("", ""))
        start = _started_by(_words(command.lstrip("-+!:")), place)
        if not start:
            continue
        state = (systemctl("show", "--property=ActiveState", unit) or "").strip().partition("=")[2]
        output = service.get("StandardOutput", Line("", "")).value.partition(":")[2]
        add = f"under [Socket] with `systemctl edit {unit}`"
        for address in lines.get("ListenStream", Line("", "")).value.split():
            port = _port(address.rpartition(":")[2])
            if port and state != "inactive":
                yield {
                    "port": port,
                    "kind": "systemd",
                    "unit": stem,
                    "state": state,
                    "start_setting": place,
                    **_cap("cap", "MaxConnections", lines, _SYSTEMD_CAP, add),
                    **_cap("host_cap", "MaxConnectionsPerSource", lines, None, add),
                    **start,
                    "log": start["log"] or output or None,
                }


def _by_name(pattern: str) -> Dict[str, str]:
    """Of files with one name, systemd reads only that in the first of its folders."""
    paths = [path for top in reversed(UNIT_FOLDERS) for path in glob.glob(f"{top}/{pattern}")]
    return {os.path.basename(path): path for path in paths}


def _unit(name: str) -> Dict[str, Line]:
    """A unit's settings, after its drop-ins. A masked unit has none."""
    main = "".join(_by_name(glob.escape(name)).values())
    drop_ins = [path for _, path in sorted(_by_name(glob.escape(name) + ".d/*.conf").items())]
    lines: Dict[str, Line] = {}
    for path in [main, *drop_ins] if text_of(main) else []:
        text = text_of(path)
        for found in re.finditer(r"^[ \t]*(\w+)[ \t]*=((?:.*\\\n)*.*)", text, re.MULTILINE):
            key, value = found.group(1), found.group(2).replace("\\\n", " ").strip()
            if value and key == "ListenStream" and key in lines:
                value = f"{lines[key].value} {value}"
            number = text.count("\n", 0, found.start()) + 1
            lines[key] = Line(value, f"{path}, line {number}")
            if not value:
                del lines[key]
    return lines
