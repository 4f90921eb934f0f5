"""What can stand between client and server: a link between two namespaces, and nginx."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .system import Skipped, free_port, running, tool, wait_until

# Reserved for documentation, and assigned only inside the two namespaces.
SERVER_ADDRESS, CLIENT_ADDRESS = "192.0.2.1", "192.0.2.2"


@dataclass(frozen=True)
class Namespace:
    pid: int

    def launcher(self) -> list[str]:
        return [tool("nsenter"), f"--net=/proc/{self.pid}/ns/net"]

    def call(self, name: str, *arguments: str) -> str:
        command = [*self.launcher(), tool(name), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=10)
        if done.returncode:
            raise Skipped(f"{name} failed: {' '.join(done.stderr.split())}")
        return done.stdout


class Link(NamedTuple):
    server: Namespace
    client: Namespace


@contextlib.contextmanager
def namespace() -> Iterator[Namespace]:
    """Nameless, so it vanishes with its last process."""
    if os.geteuid():
        raise Skipped("a network namespace needs root")
    with running([tool("unshare"), "--net", "sleep", "86400"]) as holder:
        name = Path(f"/proc/{holder.pid}/comm")
        wait_until(lambda: holder.poll() is not None or name.read_text() == "sleep\n", "a namespace")
        if holder.poll() is not None:
            raise Skipped("cannot make a network namespace")
        yield Namespace(holder.pid)


@contextlib.contextmanager
def linked_namespaces() -> Iterator[Link]:
    with namespace() as server, namespace() as client:
        server.call("ip", *f"link add name wire type veth peer name wire netns {client.pid}".split())
        for end, address in ((server, SERVER_ADDRESS), (client, CLIENT_ADDRESS)):
            end.call("ip", "address", "add", f"{address}/30", "dev", "wire")
            for device in ("lo", "wire"):
                end.call("ip", "link", "set", "dev", device, "up")
        yield Link(server, client)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(upstream: str, directives: str, log: Path) -> Iterator[str]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        settings = Path(folder) / "nginx.conf"
        settings.write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {folder};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{port};
                    location / {{ proxy_pass {upstream}; {directives} }}
                }}
            }}""")
        with running([tool("nginx"), "-p", folder, "-c", str(settings)], log):
            wait_until(lambda: listening(port), "nginx")
            yield f"http://127.0.0.1:{port}"
