"""A small cluster on one machine. Nothing of it is in the machine's own network namespace."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support import SAMPLES, background, cli, wait_until

HOSTS = ("head", "server", "node1", "node2", "node3")
ADDRESS = {name: f"198.19.0.{number}" for number, name in enumerate(HOSTS, start=1)}
SERVER = f"{ADDRESS['server']}:8000"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self._daemons = {}
        self.environment = {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "MDSBENCH_STATE_DIR": str(folder / "state"),
        }

    def start(self):
        self._configure_ssh()
        for number, name in enumerate(HOSTS):
            # Each host's clock is hours from the others', as on machines that booted apart.
            clock = ["--time", f"--monotonic={number * 10_000}"]
            script = f"hostname {name}; mount -t tmpfs none /run; mkdir /run/sshd; exec $0 -Def $1"
            log = self.folder / f"{name}.log"
            with log.open("w") as output:
                self._daemons[name] = subprocess.Popen(
                    [
                        *("unshare", "--net", "--uts", "--mount"),
                        *(clock if Path("/proc/self/ns/time").exists() else []),
                        *("--fork", "--kill-child", "sh", "-c", script),
                        *(shutil.which("sshd"), self.folder / "sshd_config"),
                    ],
                    stderr=output,
                )
            wait_until(lambda log=log: "listening" in log.read_text())
            self._plug_in(name)

    def stop(self):
        for name, daemon in self._daemons.items():
            for process in self.processes(name):
                with suppress(psutil.Error):
                    process.kill()
            daemon.kill()
            daemon.wait()

    def on(self, name):
        return ("nsenter", "--net", "--uts", "--target", str(self._daemons[name].pid))

    def shell(self, name, script):
        command = [*self.on(name), "sh", "-ec", script]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def cli(self, *arguments, **environment):
        return cli(*arguments, prefix=self.on("head"), **self.environment | environment)

    def background(self, *arguments):
        return background(*arguments, prefix=self.on("head"), **self.environment)

    @contextmanager
    def serving(self, engine="builtin", port=8000, allow="198.19.0.0/24", samples=SAMPLES):
        options = ("--listen", f"0.0.0.0:{port}", "--allow", allow, "--samples", samples)
        with background("serve", *options, "--engine", engine, prefix=self.on("server")) as running:
            assert "Serving" in running.process.stdout.readline()
            yield running

    def processes(self, name):
        """Those in the host's namespace, other than the ones that make the host."""
        daemon = psutil.Process(self._daemons[name].pid)
        own = {daemon, *daemon.children()}
        namespace = Path(f"/proc/{daemon.pid}/ns/net").readlink()
        found = []
        for process in psutil.process_iter(["name"]):
            with suppress(OSError):
                if (
                    process not in own
                    and Path(f"/proc/{process.pid}/ns/net").readlink() == namespace
                ):
                    found.append(process)
        return found

    def _plug_in(self, name):
        if name == "head":
            self.shell(name, "ip link add eth0 type bridge")
        else:
            pid = self._daemons[name].pid
            self.shell(
                "head", f"ip link add {name} up master eth0 type veth peer name eth0 netns {pid}"
            )
        self.shell(
            name, f"ip addr add {ADDRESS[name]}/24 dev eth0; ip link set eth0 up; ip link set lo up"
        )

    def _configure_ssh(self):
        key = self.folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (self.folder / "sshd_config").write_text(
            f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\n"
            f"ListenAddress 0.0.0.0\nSetEnv HOME={self.folder}\n"
        )
        names = "".join(f"Host {name}\nHostName {address}\n" for name, address in ADDRESS.items())
        (self.folder / "ssh_config").write_text(
            f"IdentityFile {key}\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
            f"LogLevel ERROR\nKexAlgorithms curve25519-sha256\n{names}"
        )
        wrapper = self.folder / "ssh"
        wrapper.write_text(
            f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.folder}/ssh_config "$@"\n'
        )
        wrapper.chmod(0o755)
