"""How to run each tool against the sim, offline, and where it prints its figures."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig import DEFAULT_BINARY, Line, Sim

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
HOME = Path(os.environ.get("TOKENTAIL_PEERS", CACHE / "tokentail-peers"))
TOKENIZER = HOME / "hub/models--local--tokenizer/snapshots/lab"
PROMPT_TOKENS = 32
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_CACHE": str(HOME / "hub"),
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
}

# Times are in ms. A figure that the tool does not give is left out.
Figures = dict[str, float]


@dataclass(frozen=True)
class Load:
    streams: int
    requests: int
    tokens: int


@dataclass(frozen=True)
class Tool:
    name: str
    command: Callable[[Sim, Load], list[object]]
    result: str  # in the folder that it ran in
    figures: Callable[[Line], Figures] | None
    is_python: bool = True

    def printed(self, folder: Path) -> Figures:
        assert self.figures
        return self.figures(json.loads((folder / self.result).read_text()))


def environment() -> dict[str, str]:
    """No key or proxy of the caller's reaches a tool, and Python may keep its bytecode."""
    dropped = ("_KEY", "_TOKEN", "_PROXY", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.upper().endswith(dropped)} | OFFLINE


def flags(**values: object) -> list[object]:
    words: list[object] = []
    for name, value in values.items():
        words += ["--" + name.replace("_", "-"), *([] if value is True else [value])]
    return words


def bare(sim: Sim, load: Load) -> list[object]:
    return [Path(DEFAULT_BINARY).with_name("bench_bare"), sim.port, load.streams, load.requests, load.tokens]


def tokentail(sim: Sim, load: Load) -> list[object]:
    work = flags(
        prompt_tokens=PROMPT_TOKENS, max_tokens=load.tokens, streams=load.streams, requests=load.requests
    )
    rest = flags(api="openai", model="sim", warmup=0, no_watch=True, max_errors=load.requests, json=True)
    return [DEFAULT_BINARY, "run", sim.url, *work, *rest]


def tokentail_figures(summary: Line) -> Figures:
    figures = {"ok": summary["requests"]["ok"], "throughput": summary["output_tokens_per_s"]}
    for name in ("ttft", "gap", "tpot", "ttlt"):
        figures |= {f"{name}.{key}": value for key, value in (summary[f"{name}_ms"] or {}).items()}
    return {name: value for name, value in figures.items() if value is not None}


def random_work(sim: Sim, load: Load) -> list[object]:
    lengths = flags(random_input_len=PROMPT_TOKENS, random_output_len=load.tokens)
    counts = flags(num_prompts=load.requests, max_concurrency=load.streams)
    return [*flags(base_url=sim.url, model="sim", tokenizer=TOKENIZER, disable_tqdm=True), *lengths, *counts]


def vllm_flags(sim: Sim, load: Load) -> list[object]:
    route = flags(backend="openai-chat", endpoint="/v1/chat/completions", dataset_name="random")
    shown = flags(percentile_metrics="ttft,tpot,itl,e2el", metric_percentiles="99,100")
    saved = flags(save_result=True, save_detailed=True, result_filename="result.json")
    return ["bench", "serve", *random_work(sim, load), *route, *shown, *saved]


def vllm(sim: Sim, load: Load) -> list[object]:
    return [HOME / "vllm/bin/vllm", *vllm_flags(sim, load)]


def vllm_rust(sim: Sim, load: Load) -> list[object]:
    return [next(HOME.glob("vllm/lib/*/site-packages/vllm/vllm-rs")), *vllm_flags(sim, load)]


def sglang(sim: Sim, load: Load) -> list[object]:
    work = flags(backend="vllm-chat", dataset_name="random-ids", random_range_ratio=1, warmup_requests=0)
    saved = flags(output_file="result.json", output_details=True)
    program = [HOME / "sglang/bin/python", "-m", "sglang.benchmark.server_traffic"]
    return [*program, *random_work(sim, load), *work, *saved]


def vllm_figures(result: Line) -> Figures:
    figures = {"ok": result["completed"], "throughput": result["output_throughput"]}
    metrics = {"ttft": "ttft", "itl": "gap", "tpot": "tpot", "e2el": "ttlt", "e2e_latency": "ttlt"}
    for theirs, ours in metrics.items():
        for statistic, name in {"mean": "mean", "median": "p50", "p99": "p99", "p100": "max"}.items():
            if (key := f"{statistic}_{theirs}_ms") in result:
                figures[f"{ours}.{name}"] = result[key]
    return figures


def aiperf(sim: Sim, load: Load) -> list[object]:
    target = flags(
        url=sim.url, model="sim", tokenizer="local/tokenizer", endpoint_type="chat", streaming=True
    )
    work = flags(isl=PROMPT_TOKENS, osl=load.tokens, concurrency=load.streams, request_count=load.requests)
    quiet = flags(ui_type="none", no_gpu_telemetry=True, no_server_metrics=True, use_server_token_count=True)
    return [HOME / "aiperf/bin/aiperf", "profile", *target, *work, *quiet, "--artifact-dir", "."]


def aiperf_figures(summary: Line) -> Figures:
    figures = {"ok": summary["request_count"]["avg"], "throughput": summary["output_token_throughput"]["avg"]}
    metrics = {
        "time_to_first_token": "ttft",
        "inter_chunk_latency": "gap",
        "inter_token_latency": "tpot",
        "request_latency": "ttlt",
    }
    for theirs, ours in metrics.items():
        for statistic, name in {"avg": "mean", "p50": "p50", "p99": "p99", "max": "max"}.items():
            figures[f"{ours}.{name}"] = summary[theirs][statistic]
    return figures


def guidellm(sim: Sim, load: Load) -> list[object]:
    settings = flags(
        backend=f"kind=openai_http,target={sim.url},model=sim",
        tokenizer=f"kind=huggingface_auto,model={TOKENIZER}",
        data=f"kind=synthetic_text,prompt_tokens={PROMPT_TOKENS},output_tokens={load.tokens}",
        profile=f"kind=concurrent,streams={load.streams}",
        constraint=f"kind=max_requests,count={load.requests}",
        output="kind=json,path=result.json",
    )
    return [HOME / "guidellm/bin/guidellm", "run", *settings, "--disable-console-interactive"]


def guidellm_figures(report: Line) -> Figures:
    metrics = report["benchmarks"][0]["metrics"]
    figures = {
        "ok": metrics["request_totals"]["successful"],
        "throughput": metrics["output_tokens_per_second"]["successful"]["mean"],
    }
    for theirs, ours, scale in (
        ("time_to_first_token_ms", "ttft", 1),
        ("inter_token_latency_ms", "tpot", 1),
        ("request_latency", "ttlt", 1000),
    ):
        spread = metrics[theirs]["successful"]
        values = {
            "mean": spread["mean"],
            "p50": spread["median"],
            "p99": spread["percentiles"]["p99"],
            "max": spread["max"],
        }
        figures |= {f"{ours}.{name}": scale * value for name, value in values.items()}
    return figures


def inference_perf(sim: Sim, load: Load) -> list[object]:
    stage = {"num_requests": load.requests, "concurrency_level": load.streams}
    prompts = {
        "num_groups": 1,
        "num_prompts_per_group": load.requests,
        "system_prompt_len": 8,
        "question_len": PROMPT_TOKENS - 8,
        "output_len": load.tokens,
    }
    config = {
        "load": {"type": "concurrent", "stages": [stage], "num_workers": 1, "interval": 0},
        "api": {"type": "completion", "streaming": True},
        "server": {"type": "vllm", "model_name": "sim", "base_url": sim.url},
        "tokenizer": {"pretrained_model_name_or_path": str(TOKENIZER)},
        "data": {"type": "shared_prefix", "shared_prefix": prompts},
        "storage": {"local_storage": {"path": "."}},
    }
    (sim.folder / "settings.json").write_text(json.dumps(config))
    return [HOME / "inference-perf/bin/inference-perf", "-c", "settings.json"]


def inference_perf_figures(summary: Line) -> Figures:
    figures = {"ok": summary["successes"]["count"]}
    for theirs, ours in {"time_to_first_token": "ttft", "inter_token_latency": "gap"}.items():
        for statistic, name in {"median": "p50", "p99": "p99", "max": "max"}.items():
            figures[f"{ours}.{name}"] = 1000 * summary["successes"]["latency"][theirs][statistic]
    return figures


BARE = Tool("bare loop", bare, "stdout", None, is_python=False)
TOKENTAIL = Tool("tokentail", tokentail, "stdout", tokentail_figures, is_python=False)
VLLM_RUST = Tool("vllm-rs bench serve", vllm_rust, "result.json", vllm_figures, is_python=False)
VLLM = Tool("vllm bench serve", vllm, "result.json", vllm_figures)
SGLANG = Tool("SGLang", sglang, "result.json", vllm_figures)
AIPERF = Tool("AIPerf", aiperf, "profile_export_aiperf.json", aiperf_figures)
GUIDELLM = Tool("GuideLLM", guidellm, "result.json", guidellm_figures)
INFERENCE_PERF = Tool(
    "inference-perf", inference_perf, "summary_lifecycle_metrics.json", inference_perf_figures
)
