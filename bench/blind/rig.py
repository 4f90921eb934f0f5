"""Starts servers, measures them, and undoes whatever a case set up."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .link import FAR_ADDRESS, Link

ROOT = Path(__file__).resolve().parents[2]
# A proxy would take the requests meant for the namespace.
ENV = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
MODELFILE = '''FROM {}
TEMPLATE """{{{{ range .Messages }}}}{{{{ .Role }}}}: {{{{ .Content }}}}
{{{{ end }}}}assistant:"""
PARAMETER num_thread 1
'''

Summary = dict[str, Any]


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    pid: int

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def pids(self) -> list[int]:
        """Its whole process group, since Ollama runs the model in a child."""
        found = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(ProcessLookupError):
                if os.getpgid(int(name)) == self.pid:
                    found.append(int(name))
        return found

    def ask(self, path: str, body: object = None) -> int:
        connection = HTTPConnection(self.host, self.port, timeout=30)
        try:
            connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None)
            reply = connection.getresponse()
            reply.read()
            return reply.status
        finally:
            connection.close()


def end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Rig:
    def __init__(self, binary: Path, model: Path, scratch: Path, lasting: ExitStack) -> None:
        self.binary, self.model, self.scratch = binary, model, scratch
        self.lasting = lasting  # unwound after the last case
        self.undo = ExitStack()  # unwound after each case
        self.client: subprocess.Popen[bytes] | None = None
        lab = subprocess.check_output([ROOT / "tests/lab/lab", "path"], text=True).strip()
        self.programs = Path(lab) / "env/bin"

    def spawn(self, command: list[str], keep: bool = False, **options: Any) -> subprocess.Popen[bytes]:
        quiet: dict[str, Any] = {
            "env": ENV,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
            "cwd": ROOT,
        }
        process = subprocess.Popen(command, start_new_session=True, **(quiet | options))
        (self.lasting if keep else self.undo).callback(end, process)
        return process

    def serve(
        self, command: Callable[[str, int], list[str]], ready: str, far: bool = False, **options: Any
    ) -> Server:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        host, enter = (FAR_ADDRESS, self.link.enter) if far else ("127.0.0.1", [])
        process = self.spawn(enter + command(host, port), **options)
        server = Server(host, port, process.pid)
        deadline = time.monotonic() + 30
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if server.ask(ready) == 200:
                    return server
            time.sleep(0.05)
        raise RuntimeError(f"did not start: {shlex.join(command(host, port))}")

    def start_llama(self, flags: str = "", **options: Any) -> Server:
        usual = [f"{self.programs}/llama-server", "-m", str(self.model), "--metrics"]
        usual += shlex.split(f"-t 1 -np 4 -c 8192 {flags}")
        return self.serve(
            lambda host, port: [*usual, "--host", host, "--port", str(port)], "/health", **options
        )

    def start_ollama(self, settings: str = "", **options: Any) -> Server:
        program = f"{self.programs}/ollama"
        env = ["env", f"HOME={self.scratch}", f"OLLAMA_MODELS={self.scratch}/models", "OLLAMA_NO_CLOUD=1"]
        env += settings.split()
        server = self.serve(
            lambda host, port: [*env, f"OLLAMA_HOST={host}:{port}", program, "serve"], "/", **options
        )
        if not (self.scratch / "Modelfile").exists():
            # Ollama shares a runner between equal files, so the second model differs in one weight.
            weights = bytearray(self.model.read_bytes())
            weights[-1002] ^= 1
            (self.scratch / "second.gguf").write_bytes(weights)
            for name, path in ("second", self.scratch / "second.gguf"), ("first", self.model):
                (self.scratch / "Modelfile").write_text(MODELFILE.format(path))
                create = [*env, f"OLLAMA_HOST={server.address}", program, "create", name]
                subprocess.run(create, env=ENV, cwd=self.scratch, capture_output=True, check=True)
        server.ask("/api/generate", {"model": "first"})
        return server

    @cached_property
    def link(self) -> Link:
        return Link(self.lasting)

    @cached_property
    def llama(self) -> Server:
        return self.start_llama(keep=True)

    @cached_property
    def far_llama(self) -> Server:
        return self.start_llama(keep=True, far=True)

    @cached_property
    def ollama(self) -> Server:
        return self.start_ollama(keep=True)

    @cached_property
    def far_ollama(self) -> Server:
        return self.start_ollama(keep=True, far=True)

    def measure(self, server: Server, load: str, run: Path) -> Summary:
        # One name for all, so that nothing of the case can reach the file.
        file = self.scratch / "run.jsonl"
        command = [str(self.binary), "run", f"http://{server.address}", *shlex.split(load)]
        self.client = self.spawn([*command, "--json", "--force", "-o", str(file)], stderr=subprocess.PIPE)
        errors = self.client.communicate(timeout=60)[1]
        if self.client.returncode not in (0, 3):
            raise RuntimeError(errors.decode(errors="replace").strip())
        shutil.move(file, run)
        summary: Summary = json.loads(subprocess.check_output([self.binary, "show", run, "--json"]))
        return summary.get("groups", [summary])[0] if "ttft_ms" not in summary else summary
