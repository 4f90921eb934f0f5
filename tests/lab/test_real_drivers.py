"""Sets each driver against the server of the same runtime, on the real model.

It needs `lab setup mlx llama-cpp-python`, and a build with libllama. `make test` leaves it out.
"""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BINARY = os.environ.get("TOKENTAIL", HERE.parents[1] / "build" / "tokentail")
LAB = Path(subprocess.check_output([HERE / "lab", "path"], text=True).strip())
GGUF = [LAB / "models" / "model-q8_0.gguf", "--model-threads", 1]
LIBLLAMA = [*GGUF, "--driver", "libllama"]
LLAMA_CPP = [*GGUF, "--driver", "llama-cpp-python", "--python", LAB / "env-llama-cpp-python/bin/python"]
MLX = [f"mlx:{LAB / 'source'}", "--python", LAB / "env-mlx/bin/python"]
GREETING = ["--prompt", "Say hi.", "--max-tokens", 14]


@pytest.fixture
def run(tmp_path):
    def requests_of(*arguments):
        path = tmp_path / "run.jsonl"
        command = [
            BINARY,
            "run",
            *arguments,
            "--warmup",
            0,
            "--keep-text",
            "--no-watch",
            "--force",
            "-o",
            path,
        ]
        subprocess.run(list(map(str, command)), check=True)
        return [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == "request"]

    return requests_of


@contextlib.contextmanager
def serving(kind, *flags):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([HERE / "lab", kind, str(port), *flags]) as server:
        try:
            yield [f"http://127.0.0.1:{port}", "--wait", "60s"]
        finally:
            server.terminate()


def facts(requests):
    keys = ("answer", "finish", "prompt_tokens", "cached_tokens", "output_tokens")
    return [{key: request[key] for key in keys} for request in requests]


@pytest.mark.parametrize(
    ("driver", "server"),
    [
        (LIBLLAMA, ["llama-server", "-t", "1"]),
        (LLAMA_CPP, ["llama-server", "-t", "1"]),
        (MLX, ["mlx-server"]),
    ],
    ids=["libllama", "llama-cpp-python", "mlx"],
)
def test_a_driver_answers_and_counts_as_its_server_does(run, driver, server):
    with serving(*server) as target:
        served = run(*target, *GREETING, "-n", 2)
    assert facts(run(*driver, *GREETING, "-n", 2)) == facts(served)


@pytest.mark.parametrize("driver", [LIBLLAMA, LLAMA_CPP, MLX], ids=["libllama", "llama-cpp-python", "mlx"])
def test_a_fixed_length_runs_past_the_end_token(run, driver):
    (request,) = run(*driver, *GREETING, "-n", 1, "--fixed-length")
    assert (request["finish"], request["output_tokens"]) == ("length", 14)


def test_a_stop_sequence_may_start_inside_a_token(run):
    (request,) = run(*LIBLLAMA, *GREETING, "-n", 1, "--extra", 'stop=["ow can I"]')
    assert (request["answer"], request["finish"]) == ("Hello! H", "stop")


def test_batched_sequences_keep_apart(run, tmp_path):
    """A batch rounds differently, so the words need not be those of a lone request."""
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin", "Spain": "Madrid"}
    (tmp_path / "prompts.txt").write_text("".join(f"What is the capital of {land}?\n" for land in capitals))
    crowded = ["-c", 4, "--batch", 20, "--driver-option", "sequences=3", "--max-tokens", 10]
    requests = sorted(run(*LIBLLAMA, "--prompts", tmp_path / "prompts.txt", *crowded), key=lambda r: r["id"])
    named = [[city for city in capitals.values() if city in request["answer"]] for request in requests]
    assert named == [[city] for city in capitals.values()]
