"""Checks on the answers of real servers, with a setting that really damages them."""

import json
import subprocess
from pathlib import Path

from servers import serving

LAB = Path(__file__).with_name("lab")
TEMPLATE = LAB.with_name("tools.jinja")
TOKENTAIL = Path(__file__).parents[2] / "build" / "tokentail"
CAPITALS = """France Paris, Italy Rome, Spain Madrid, Germany Berlin, Japan Tokyo, China Beijing,
Russia Moscow, Egypt Cairo, Greece Athens, Portugal Lisbon, Ireland Dublin, Austria Vienna, Poland Warsaw,
Norway Oslo, Sweden Stockholm, Finland Helsinki, Denmark Copenhagen, Hungary Budapest, Peru Lima,
Cuba Havana, Kenya Nairobi, Thailand Bangkok, Iran Tehran, Iraq Baghdad, Canada Ottawa, Australia Canberra,
Belgium Brussels, Chile Santiago, Turkey Ankara, Vietnam Hanoi"""


def tokentail(*arguments):
    done = subprocess.run(
        [TOKENTAIL, *map(str, arguments), "--json"], capture_output=True, text=True, check=False
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def llama_server(*flags):
    return serving(lambda port: [LAB, "llama-server", str(port), "-t", "1", *map(str, flags)], "/health")


def write_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def test_compare_catches_a_quantisation_that_damages_answers(tmp_path):
    lab = Path(subprocess.check_output([LAB, "path"], text=True).strip())
    small = tmp_path / "small.gguf"
    quantise = [
        lab / "env/bin/llama-quantize",
        "--tensor-type",
        "ffn_down=tq2_0",
        lab / "models/model-f16.gguf",
    ]
    subprocess.run([*quantise, small, "Q8_0", "1"], check=True, capture_output=True)
    pairs = [pair.split() for pair in CAPITALS.split(",")]
    items = [
        {"prompt": f"What is the capital of {land}?", "expected": city, "max_tokens": 12}
        for land, city in pairs
    ]
    prompts = write_lines(tmp_path / "prompts.jsonl", items)
    with (
        llama_server() as base,
        llama_server("-m", small) as new,
    ):
        compared = tokentail(
            "compare", base, new, "--prompts", prompts, "-n", len(items), "-o", tmp_path / "run.jsonl"
        )
    print(compared["headline"], compared["differing_answers"])
    assert compared["verdict"] == "fail" and "fewer valid answers" in compared["conclusion"]


def test_a_session_calls_tools_on_vllm(tmp_path):
    flags = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes", "--chat-template", TEMPLATE]
    with serving(lambda port: [LAB, "vllm", str(port), *flags], "/v1/models") as url:
        options = (
            "-n",
            2,
            "--steps",
            3,
            "--tool-calls",
            "--step-tokens",
            80,
            "--max-tokens",
            10,
            "--keep-text",
        )
        summary = tokentail("run", url, *options, "-o", tmp_path / "run.jsonl")
    print(summary["answers"], summary["tokens"])
    lines = map(json.loads, (tmp_path / "run.jsonl").read_text().splitlines())
    steps = [
        line
        for line in lines
        if line["kind"] == "request" and line.get("step", 2) < 2 and not line.get("warmup")
    ]
    assert summary["requests"]["ok"] == 6
    assert ["c" in step["chunks"]["kinds"] for step in steps] == [True] * 4
