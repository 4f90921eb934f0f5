"""Starts each proxy in front of the sim, offline and on loopback."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import peer_meter
import peer_tools
from rig import DEFAULT_BINARY

BINARY = os.environ.get("TOKENTAIL", DEFAULT_BINARY)
LITELLM = peer_tools.HOME / "litellm/bin/litellm"
# LiteLLM does not start without a key, so every proxy is sent this one.
KEY = f"sk-{secrets.token_hex(32)}"
LITELLM_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_TELEMETRY": "False",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
}
# One worker that keeps its upstream connections and logs each request, as tokentail does.
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid;
events {{ worker_connections 16000; }}
http {{
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    upstream sim {{ server 127.0.0.1:{upstream}; keepalive 6000; }}
    server {{
        listen 127.0.0.1:{port} backlog=4096;
        location / {{
            proxy_pass {scheme}://sim; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_buffering off; {tls}
        }}
    }}
}}
"""
NGINX_TLS = """
    proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name server;
    proxy_ssl_trusted_certificate {};
"""


@dataclass
class Upstream:
    port: int
    certificate: Path | None = None  # with which it serves TLS

    @property
    def scheme(self) -> str:
        return "https" if self.certificate else "http"

    @property
    def url(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.port}"

    @property
    def trust(self) -> list[str]:
        """The options with which tokentail accepts it."""
        return ["--cacert", str(self.certificate)] if self.certificate else []


# From its folder, its port and its upstream.
Command = Callable[[Path, int, Upstream], Sequence[object]]


def tokentail(*options: object) -> Command:
    return lambda _, port, upstream: [
        *(BINARY, "proxy", "--port", port, "--upstream", upstream.url, *upstream.trust),
        *("--log", "log.jsonl", *options),
    ]


def nginx(folder: Path, port: int, upstream: Upstream) -> Sequence[object]:
    tls = NGINX_TLS.format(upstream.certificate) if upstream.certificate else ""
    conf = NGINX_CONF.format(port=port, upstream=upstream.port, scheme=upstream.scheme, tls=tls)
    (folder / "nginx.conf").write_text(conf)
    return ["nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf"]


def litellm(folder: Path, port: int, upstream: Upstream) -> Sequence[object]:
    target = {"model": "openai/sim", "api_base": f"{upstream.url}/v1", "api_key": "none"}
    settings = {
        "model_list": [{"model_name": "sim", "litellm_params": target}],
        "litellm_settings": {"telemetry": False},
        # The truth log knows a request by its X-Request-Id.
        "general_settings": {"forward_client_headers_to_llm_api": True},
    }
    (folder / "litellm.yaml").write_text(json.dumps(settings))
    return [
        LITELLM,
        "--config",
        "litellm.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--telemetry",
        "False",
    ]


def missing() -> dict[str, str]:
    """How to get each peer that is not installed."""
    found = {"nginx": shutil.which("nginx"), "LiteLLM": LITELLM.exists()}
    hints = {"nginx": "put nginx on PATH", "LiteLLM": "run bench/proxy_install"}
    return {name: hint for name, hint in hints.items() if not found[name]}


@dataclass
class Server:
    port: int
    folder: Path
    process: subprocess.Popen[bytes]

    def cpu_s(self) -> float:
        return sum(map(peer_meter.cpu_s, peer_meter.family([self.process.pid])))

    def memory_mb(self, name: str) -> float:
        return sum(peer_meter.size_mb(pid, "status", name) for pid in peer_meter.family([self.process.pid]))

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def serving(words: Sequence[object], folder: Path, port: int, core: int) -> Iterator[Server]:
    command = ["taskset", "-c", str(core), *map(str, words)]
    env = peer_tools.environment() | LITELLM_OFFLINE | {"LITELLM_MASTER_KEY": KEY}
    with (
        (folder / "said").open("ab") as said,
        subprocess.Popen(command, cwd=folder, env=env, stdout=said, stderr=said) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{words[0]} did not start: {(folder / 'said').read_text()[-2000:]}")
                time.sleep(0.02)
            yield Server(port, folder, process)
        finally:
            process.terminate()
