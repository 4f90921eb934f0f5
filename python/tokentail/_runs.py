"""Measures a server, or opens a run file, by driving the `tokentail` command."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypedDict

from tokentail._errors import TokentailError
from tokentail._prompts import write_prompts

BAD_INPUT = 2
TAKE_A_DURATION = {"duration", "timeout", "wait", "cool_down", "think_time", "tool_time"}


class Cause(TypedDict):
    id: str
    phase: str
    confidence: str
    cost_ms: float
    cost_is_rough: bool
    evidence: str
    signs: list[dict[str, Any]]
    lever: str
    gain: dict[str, float | None] | None
    change: dict[str, str | float | None] | None
    probe: str | None
    group: int
    source: str | None


class Request(TypedDict):
    """Latencies are None unless the outcome is "ok"."""

    request: int
    protocol: int
    model: str | None
    round: int
    session: int | None
    turn: int | None
    step: int
    warmup: bool
    outcome: str
    due_ms: float | None
    sent_ms: float | None
    ttft_ms: float | None
    first_visible_ms: float | None
    tpot_ms: float | None
    max_gap_ms: float | None
    ttlt_ms: float | None
    prompt_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    chunks: int
    finish: str | None
    status: int | None
    error: str | None
    message: str | None
    source: str | None


@dataclass(frozen=True, repr=False)
class Run:
    summary: dict[str, Any]
    """What `tokentail show --json` prints; with an SLO it also holds "verdict" and "check"."""
    causes: list[Cause]
    """The costliest first."""
    requests: list[Request]
    """One row for each, warm-ups and failures too, as `pandas.DataFrame` takes them."""
    path: Path | None
    """None where the run file was not kept."""
    notes: str = ""
    """What the command said while it measured, such as the fields of a prompt file that were not sent."""

    def __repr__(self) -> str:
        causes = [cause["id"] for cause in self.causes]
        return f"<Run of {len(self.requests)} requests, causes {causes}, path {self.path}>"


def _program() -> str:
    packaged = Path(__file__).parent / "bin" / "tokentail"
    found = os.environ.get("TOKENTAIL") or (str(packaged) if packaged.exists() else shutil.which("tokentail"))
    if not found:
        raise TokentailError(
            "the tokentail command is missing; install it with pip, or set TOKENTAIL to its path"
        )
    return found


def _call(*arguments: str) -> tuple[str, str]:
    done = subprocess.run(
        [_program(), *arguments], capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    # Failed requests and a missed SLO have exit codes of their own, and are results.
    if done.returncode == BAD_INPUT or done.returncode < 0 or (done.returncode and not done.stdout):
        raise TokentailError(done.stderr.strip() or f"tokentail ended with status {done.returncode}")
    return done.stdout, done.stderr


def _flags(name: str, value: object) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if value is True:
        yield flag
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _flags(name, item)
    elif isinstance(value, Mapping) and name == "extra":
        yield f"{flag}={json.dumps(value)}"
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}={item}" for key, item in value.items())
    elif value is not None and value is not False:
        is_seconds = name in TAKE_A_DURATION and isinstance(value, (int, float))
        yield f"{flag}={value:f}s" if is_seconds else f"{flag}={value}"


def _read(path: Path, summary: dict[str, Any], slo: str | None) -> Run:
    why, _ = _call("why", "--json", *_flags("slo", slo), "--", str(path.absolute()))
    rows, _ = _call("export", "--format=jsonl", "--", str(path))
    return Run(summary, json.loads(why)["causes"], [json.loads(row) for row in rows.split("\n") if row], path)


def load(path: str | os.PathLike[str]) -> Run:
    """Opens a run file of any release."""
    summary, _ = _call("show", "--json", "--", os.fspath(path))
    return _read(Path(path), json.loads(summary), None)


def run(
    target: str | Sequence[str],
    *,
    concurrency: int | None = None,
    rate: float | str | None = None,
    requests: int | None = None,
    duration: float | timedelta | str | None = None,
    model: str | None = None,
    api: str | None = None,
    prompt: str | None = None,
    prompts: str | os.PathLike[str] | Iterable[Any] | None = None,
    prompt_tokens: int | str | None = None,
    max_tokens: int | str | None = None,
    slo: str | None = None,
    output: str | os.PathLike[str] | None = None,
    **options: object,
) -> Run:
    """Measures a URL, a named target or a model file, or several side by side.

    Any other option of `tokentail run` goes by its name, with "_" for "-". True gives a flag, a list
    repeats the option, and a number is seconds where a duration is wanted. The run file is kept only under
    `output`.

    `prompts` is a file, or any iterable of strings, dicts or lists of messages, such as a Hugging Face data
    set or a DataFrame. It is read before the run starts, and no further than `requests` items.
    """
    options |= {
        "concurrency": concurrency,
        "rate": rate,
        "requests": requests,
        "duration": duration,
        "model": model,
    }
    options |= {"api": api, "prompt": prompt, "prompt_tokens": prompt_tokens}
    options |= {"max_tokens": max_tokens, "slo": slo}
    flags = [flag for name, value in options.items() for flag in _flags(name, value)]
    targets = [target] if isinstance(target, str) else target
    with tempfile.TemporaryDirectory() as folder:
        if prompts is not None and not isinstance(prompts, (str, os.PathLike)):
            written = Path(folder, "prompts.jsonl")
            write_prompts(prompts, None if requests is None else max(requests, 1), written)
            prompts = written
        flags += _flags("prompts", prompts)
        path = Path(output if output is not None else Path(folder, "run.jsonl"))
        summary, notes = _call("run", "--json", f"--output={path}", *flags, "--", *targets)
        return replace(
            _read(path, json.loads(summary), slo), path=path if output is not None else None, notes=notes
        )
