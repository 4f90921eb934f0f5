"""Two ways to see a server from another network namespace: a real sshd, and node_exporter with Prometheus."""

import contextlib
import json
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .network import SERVER_ADDRESS, Link
from .system import ENVIRONMENT, Skipped, running, tool, wait_until

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
UNPACKED = Path(os.environ.get("TOKENTAIL_PEERS", CACHE / "tokentail-peers")) / "remote"
# Nothing else listens in the namespaces.
SSH_PORT, EXPORTER_PORT, PROMETHEUS_PORT = 21022, 21100, 21090
# Those of its defaults that concern the CPU, memory and disks. Others would ask the machine's services.
COLLECTORS = "cpu cpufreq diskstats hwmon loadavg meminfo pressure rapl schedstat stat time uname vmstat"
# sshd needs an account and a folder of its own, which only its own mount namespace gets.
WITH_SSHD_ACCOUNT = (
    'mount -t tmpfs none /run && mkdir /run/sshd && mount --bind "$0" /etc/passwd && exec "$@"'
)
FETCH = "import sys, urllib.request; sys.exit(b'node' not in urllib.request.urlopen(sys.argv[1]).read())"


@dataclass(frozen=True)
class View:
    """What a run needs in order to look this way."""

    options: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def unpacked(path: str) -> str:
    if not (UNPACKED / path).exists():
        raise Skipped(f"{Path(path).name} is missing: run bench/remote_install")
    return str(UNPACKED / path)


def succeeds(command: Sequence[str]) -> bool:
    return not subprocess.run(command, input=b"", capture_output=True, env=ENVIRONMENT, timeout=20).returncode


def write_ssh_files(home: Path, binary: str) -> None:
    for key in ("host_key", "user_key"):
        subprocess.run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    (home / "known_hosts").write_text(f"gpu-box {(home / 'host_key.pub').read_text()}")
    user = pwd.getpwuid(os.getuid())
    (home / "passwd").write_text(
        f"{user.pw_name}:*:{user.pw_uid}:{user.pw_gid}::{home}:/bin/sh\nsshd:*:65534:65534::/run/sshd:/bin/false\n"
    )
    (home / "sshd_config").write_text(f"""
        ListenAddress {SERVER_ADDRESS}:{SSH_PORT}
        HostKey {home}/host_key
        AuthorizedKeysFile {home}/user_key.pub
        AuthenticationMethods publickey
        StrictModes no
        PidFile none
    """)
    (home / "ssh_config").write_text(f"""
        Host gpu-box
        HostName {SERVER_ADDRESS}
        Port {SSH_PORT}
        HostKeyAlias gpu-box
        IdentityFile {home}/user_key
        IdentityAgent none
        UserKnownHostsFile {home}/known_hosts
    """)
    (home / "ssh").write_text(f'#!/bin/sh\nexec {tool("ssh")} -F {shlex.quote(f"{home}/ssh_config")} "$@"\n')
    (home / "ssh").chmod(0o755)
    (home / ".local/bin").mkdir(parents=True)
    shutil.copy(shutil.which(binary) or binary, home / ".local/bin/tokentail")


@contextlib.contextmanager
def through_ssh(link: Link, binary: str, log: Path) -> Iterator[View]:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        sshd = [unpacked("usr/sbin/sshd"), "-D", "-e", "-f", str(home / "sshd_config")]
        write_ssh_files(home, binary)
        private = [tool("unshare"), "--mount", "sh", "-c", WITH_SSHD_ACCOUNT, str(home / "passwd")]
        libraries = ":".join(str(path.parent) for path in UNPACKED.glob("**/libwrap.so.0"))
        with running([*link.server.launcher(), *private, *sshd], log, {"LD_LIBRARY_PATH": libraries}):
            login = [*link.client.launcher(), str(home / "ssh"), "-oBatchMode=yes", "gpu-box", "true"]
            wait_until(lambda: succeeds(login), "sshd")
            yield View(["--host", "gpu-box"], {"TOKENTAIL_SSH": str(home / "ssh")})


@contextlib.contextmanager
def through_prometheus(link: Link, log: Path) -> Iterator[View]:
    page, address = f"{SERVER_ADDRESS}:{EXPORTER_PORT}", f"127.0.0.1:{PROMETHEUS_PORT}"
    exporter = [unpacked("usr/bin/prometheus-node-exporter"), f"--web.listen-address={page}"]
    exporter += ["--collector.disable-defaults", *(f"--collector.{name}" for name in COLLECTORS.split())]
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "prometheus.yml"
        job = {"job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [page]}]}
        settings.write_text(json.dumps({"scrape_configs": [job]}))
        prometheus = [unpacked("usr/bin/prometheus"), f"--config.file={settings}"]
        prometheus += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
        with (
            running([*link.server.launcher(), *exporter], log),
            running([*link.client.launcher(), *prometheus], log),
        ):
            query = [sys.executable, "-c", FETCH, f"http://{address}/api/v1/query?query=node_load1"]
            wait_until(lambda: succeeds([*link.client.launcher(), *query]), "Prometheus's first scrape", 30)
            yield View(["--prometheus", f"http://{address}", "--selector", "job=node"])
