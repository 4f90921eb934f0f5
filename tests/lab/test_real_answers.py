"""Checks on the answers of real servers, with a model that was really damaged."""

import json
import subprocess
from pathlib import Path

import pytest
from servers import serving

LAB = Path(__file__).with_name("lab")
TOKENTAIL = Path(__file__).parents[2] / "build" / "tokentail"
CAPITALS = """France Paris, Italy Rome, Spain Madrid, Germany Berlin, Japan Tokyo, China Beijing, Russia Moscow,
Egypt Cairo, Greece Athens, Portugal Lisbon, Ireland Dublin, Austria Vienna, Poland Warsaw, Norway Oslo,
Sweden Stockholm, Finland Helsinki, Denmark Copenhagen, Hungary Budapest, Peru Lima, Cuba Havana, Kenya Nairobi,
Thailand Bangkok, Iran Tehran, Iraq Baghdad, Canada Ottawa, Australia Canberra, Belgium Brussels, Chile Santiago,
Turkey Ankara, Vietnam Hanoi"""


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
    quantise = [lab / "env/bin/llama-quantize", "--pure", lab / "models/model-f16.gguf", small, "TQ2_0", "1"]
    subprocess.run(quantise, check=True, capture_output=True)
    pairs = (pair.split() for pair in CAPITALS.split(","))
    items = [
        {"prompt": f"What is the capital of {land}?", "expected": city, "max_tokens": 12}
        for land, city in pairs
    ]
    prompts = write_lines(tmp_path / "prompts.jsonl", items)
    with llama_server() as base, llama_server("-m", small) as new:
        compared = tokentail("compare", base, new, "--prompts", prompts, "-o", tmp_path / "run.jsonl")
    print(compared["headline"], compared["differing_answers"])
    assert compared["verdict"] == "fail" and "fewer valid answers" in compared["conclusion"]


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses"])
def test_a_session_calls_tools_and_keeps_its_cache(tmp_path, api):
    with llama_server() as url:
        options = ("--api", api, "-n", 2, "--steps", 3, "--tool-calls", "--max-tokens", 10)
        summary = tokentail("run", url, *options, "-o", tmp_path / "run.jsonl")
    print(summary["answers"], summary["tokens"])
    assert summary["requests"]["ok"] == summary["answers"]["checked"] == 6
