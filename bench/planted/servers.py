"""The lab's llama-server, Ollama and vLLM, started with the settings that a case needs."""

import contextlib
import json
import subprocess
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import Line

from .cgroups import Group, new_group
from .network import SERVER_ADDRESS, Link, Namespace, linked_namespaces
from .system import Skipped, drop_from_page_cache, free_port, running

LLAMA, OLLAMA, VLLM = "llama-server", "ollama", "vllm"
LAB_SCRIPT = Path(__file__).parents[2] / "tests" / "lab" / "lab"
CONTEXT_PER_SLOT = 4096


@dataclass(frozen=True, order=True)
class Setup:
    """Cases with equal setups share a server. Zero leaves a number to the server's default."""

    kind: str
    threads: int = 0
    slots: int = 0
    batch: int = 0
    metrics: bool = True
    quantisation: str = ""
    sleeps: bool = False
    linked: bool = False  # in a network namespace, with the client in another
    controller: str = ""  # in a cgroup of its own with this controller


@dataclass(frozen=True)
class Lab:
    folder: Path
    model: Path | None  # llama-server's, in place of the lab's

    @staticmethod
    def find(model: Path | None) -> "Lab":
        folder = Path(subprocess.check_output([LAB_SCRIPT, "path"], text=True).strip())
        if not (folder / "done" / "import_into_ollama").exists():
            raise SystemExit(f"Nothing is set up in {folder}. Run: {LAB_SCRIPT} setup")
        return Lab(folder, model)

    def weights(self, setup: Setup) -> Path:
        if setup.kind == OLLAMA:
            return max((self.folder / "ollama/models/blobs").iterdir(), key=lambda path: path.stat().st_size)
        if self.model and setup.quantisation:
            raise Skipped("--model names one quantisation")
        return self.model or self.folder / "models" / f"model-{setup.quantisation or 'q8_0'}.gguf"


@dataclass(frozen=True)
class Server:
    setup: Setup
    url: str
    pid: int
    weights: Path
    group: Group | None
    client: Namespace | None

    def load_options(self) -> Line:
        """Ollama takes these with each request, and reloads the model when they change."""
        options: Line = {}
        if self.setup.kind == OLLAMA and self.setup.threads:
            options["num_thread"] = self.setup.threads
        if self.setup.kind == OLLAMA and self.setup.controller == "memory":
            options["use_mmap"] = True
        return options

    def ask(self, route: str, body: Line | None = None, url: str = "") -> Line:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(
            (url or self.url) + route, data, {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            answer: Line = json.load(reply)
        return answer

    def prefill(self, prompt: str) -> None:
        self.answer(prompt, 1)

    def answer(self, prompt: str, tokens: int) -> None:
        """Sends a prompt as another client would."""
        body = {"model": "smollm2", "messages": [{"role": "user", "content": prompt}], "stream": False}
        if self.setup.kind == OLLAMA:
            self.ask("/api/chat", {**body, "options": {**self.load_options(), "num_predict": tokens}})
        else:
            self.ask("/v1/chat/completions", {**body, "max_tokens": tokens})


def llama_flags(setup: Setup) -> list[str]:
    # A fixed context, because a model's own may not fit in memory.
    flags = ["--ctx-size", str(CONTEXT_PER_SLOT * (setup.slots or 2))]
    if setup.threads:
        flags += ["--threads", str(setup.threads)]
    if setup.slots:
        flags += ["--parallel", str(setup.slots)]
    if setup.batch:
        flags += ["--batch-size", str(setup.batch)]
    if setup.metrics:
        flags += ["--metrics"]
    if setup.sleeps:
        flags += ["--sleep-idle-seconds", "1"]
    if setup.controller == "memory":
        # Saved prompts and repacked weights cannot be paged out: they would get the server killed.
        flags += ["--cache-ram", "0", "--no-repack"]
    return flags


@contextlib.contextmanager
def serving(lab: Lab, setup: Setup, log: Path, link: Link | None = None) -> Iterator[Server]:
    """The server may not be ready yet; the first run waits for it."""
    weights, host, port = lab.weights(setup), "127.0.0.1", free_port()
    command: list[str] = []
    group = client = None
    with contextlib.ExitStack() as stack:
        if setup.controller:
            group = stack.enter_context(new_group(setup.controller))
            command += group.launcher()
        if setup.controller == "memory":
            drop_from_page_cache(weights)  # cached pages stay charged to whoever read them first
        if link or setup.linked:
            inside, client = link or stack.enter_context(linked_namespaces())
            command += inside.launcher()
            host = host if inside == client else SERVER_ADDRESS
        command.append(str(lab.folder / "env" / "bin" / setup.kind))
        variables = {}
        if setup.kind == LLAMA:
            command += ["--host", host, "--port", str(port), "--model", str(weights), *llama_flags(setup)]
        elif setup.kind == VLLM:
            command[-1:] = [str(LAB_SCRIPT), VLLM, str(port), "--max-num-seqs", str(setup.slots)]
        else:
            command.append("serve")
            variables = {
                "HOME": str(lab.folder / "ollama"),
                "OLLAMA_MODELS": str(lab.folder / "ollama" / "models"),
                "OLLAMA_HOST": f"{host}:{port}",
                "OLLAMA_NO_CLOUD": "1",
            }
            if setup.slots:
                variables["OLLAMA_NUM_PARALLEL"] = str(setup.slots)
        process = stack.enter_context(running(command, log, variables))
        yield Server(setup, f"http://{host}:{port}", process.pid, weights, group, client)
