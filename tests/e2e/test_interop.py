"""import, export and translate."""

import csv
import io
import itertools
import json
import os
import shlex
import subprocess

import peer_samples as files
import pytest
from pytest import approx

FIGURES = [
    "requests",
    "ttft_ms",
    "first_visible_ms",
    "gap_ms",
    "tpot_ms",
    "ttlt_ms",
    "tokens",
    "stalls",
    "output_tokens_per_s",
]
PEERS = {
    "vllm": [files.vllm()],
    "sglang": [files.sglang()],
    "aiperf": files.aiperf_records(),
    "guidellm": [files.guidellm()],
}


@pytest.fixture
def bring(tokentail, tmp_path):
    """Imports documents or text, and returns the summary with the run file's name in it."""
    numbers = itertools.count()

    def convert(content, companion=None, code=0):
        name = f"peer{next(numbers)}"
        text = files.lines(content) if isinstance(content, list) else content
        (tmp_path / f"{name}.jsonl").write_bytes(text if isinstance(text, bytes) else text.encode())
        if companion:
            (tmp_path / f"{name}_aiperf.json").write_text(json.dumps(companion))
        done = tokentail("import", f"{name}.jsonl", "--json")
        assert done.returncode == code, done.stderr
        assert (tmp_path / f"{name}.run.jsonl").exists() == (code == 0)
        return done.stderr if code else json.loads(done.stdout) | {"file": f"{name}.run.jsonl"}

    return convert


@pytest.mark.parametrize("peer", PEERS)
def test_a_file_gives_what_its_tool_recorded_and_no_more(bring, tokentail, tmp_path, peer):
    summary = bring(PEERS[peer], files.aiperf_summary())
    assert summary["requests"] == {"ok": 3, "failed": 1, "cancelled": 0, "unsent": 0}
    assert [error["kind"] for error in summary["errors"]] == ["rate-limit"]
    assert summary["timing"]["clock"] == "imported"
    means = [summary[f"{name}_ms"]["mean"] for name in ("ttft", "tpot", "ttlt")]
    assert means == approx([110, 410 / 12, 740 / 3], abs=0.002)
    assert summary["output_tokens_per_s"] == (None if peer == "sglang" else approx(15 / 0.5, abs=0.001))
    assert (summary["first_visible_ms"] is None) == (peer in ("vllm", "sglang"))
    if peer == "guidellm":
        assert [summary[key] for key in ("gap_ms", "stalls", "tail_ratio", "smoothness")] == [None] * 4
    else:
        assert (summary["gap_ms"]["n"], summary["gap_ms"]["max"], summary["stalls"]) == (12, 300, 1)
    stored = (tmp_path / summary["file"]).read_text()
    assert not any(part in stored for part in ("0123456789abc", "private words", "size_bytes"))
    shown = json.loads(tokentail("show", summary["file"], "--json").stdout)
    assert shown | {"file": summary["file"]} == summary
    assert "rate-limit" in [
        cause["id"] for cause in json.loads(tokentail("why", summary["file"], "--json").stdout)["causes"]
    ]


def stored_protocol(tmp_path, summary):
    text = (tmp_path / summary["file"]).read_text()
    assert files.SECRET not in text
    return next(line for line in map(json.loads, text.splitlines()) if line["kind"] == "protocol")


def test_an_older_guidellm_report_gives_the_same_figures(bring, tmp_path):
    older, newer = bring([files.older_guidellm()]), bring([files.guidellm()])
    for key in ("requests", "ttft_ms", "ttlt_ms", "output_tokens_per_s"):
        assert older[key] == newer[key]
    assert older["tpot_ms"]["mean"] == approx(410 / 12, abs=0.002)
    assert (older["first_visible_ms"], older["gap_ms"]) == (None, None)
    assert [error["kind"] for error in older["errors"]] == ["rate-limit"]
    protocol = stored_protocol(tmp_path, older)
    assert [protocol[key] for key in ("model", "api", "streams", "duration_us")] == [
        "tiny",
        "completions",
        2,
        30e6,
    ]


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        ({}, {"streams": 3}),
        ({"concurrency": 4}, {"streams": 4}),
        ({"request_rate": 5}, {"rate_per_s": 5, "arrivals": "poisson"}),
        ({"request_rate": 5, "request_rate_mode": "constant"}, {"arrivals": "constant"}),
        ({"request_rate": 5, "arrival_pattern": "gamma", "arrival_smoothness": 2}, {"burstiness": 2}),
    ],
)
def test_an_older_aiperf_summary_gives_its_settings(bring, tmp_path, load, expected):
    records = files.aiperf_records()
    for record in records[1:4]:
        record["metadata"]["request_end_ns"] = record["metadata"]["request_start_ns"] + 10**9
    protocol = stored_protocol(tmp_path, bring(records, files.older_aiperf_summary(**load)))
    expected |= {"model": "tiny", "api": "openai", "max_tokens": 5}
    assert {key: protocol.get(key) for key in expected} == expected


def test_records_that_are_a_part_of_their_run_are_pointed_out(tokentail, tmp_path):
    (tmp_path / "profile_export.jsonl").write_text(files.lines(files.aiperf_records()))
    (tmp_path / "profile_export_aiperf.json").write_text(json.dumps(files.older_aiperf_summary(count=48)))
    said = " ".join(tokentail("import", ".", "-o", "run.jsonl").stderr.split())
    assert "counts 48 good requests, but the file holds 3" in said


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (files.older_guidellm(total=50), "--output-sampling"),
        ({"benchmarks": [{"benchmarks": [{"mode": "synchronous", "results": []}]}]}, "GuideLLM 0.1"),
        ({"benchmarks": [{"name": "sort", "cpu_time": 1}]}, "another tool's file"),
        ({"metadata": {"request_start_ns": 1}, "responses": []}, "raw export"),
        ({"experiments": [], "service_kind": "openai"}, "GenAI-Perf's export"),
        ({"input_config": {"formatted_model_name": "m"}}, "GenAI-Perf's summary"),
        ({"ttft_s": 0.1, "end_to_end_latency_s": 1}, "LLMPerf"),
        ({"avg_latency": 1, "latencies": [1]}, "vllm bench latency"),
        ({"completed": 1, "duration": 1, "median_e2e_latency_ms": 1}, "--output-details"),
    ],
)
def test_a_file_that_cannot_be_imported_is_named_for_what_it_is(bring, document, words):
    assert words in " ".join(bring([document], code=2).split())


def test_a_translated_trace_keeps_its_pace(tokentail):
    command = ["translate", "vllm", "bench", "serve", "--dataset-name", "timed_trace", "--dataset-path", "t"]
    mooncake = ["--timed-trace-chunk-hash-size", 512, "--timed-trace-sec-multiplier"]
    for flags, speed in [([], None), ([*mooncake, 0.001], None), ([*mooncake, 0.0005], "2")]:
        words = tokentail(*command, *flags).stdout.split()
        assert "--trace" in words
        assert (words[words.index("--trace-speed") + 1] if "--trace-speed" in words else None) == speed


def test_a_gap_that_was_not_kept_passes_no_budget(bring, tokentail):
    report = files.guidellm()
    benchmark = report["benchmarks"][0]
    benchmark |= {"requests": {"successful": benchmark["requests"]["successful"] * 40}, "metrics": {}}
    path = bring([report])["file"]
    assert tokentail("check", path, "--budget", "ttft.p50<1s").returncode == 0
    assert tokentail("check", path, "--budget", "gap.p50<10s").returncode == 4


def test_stalls_with_no_start_times_are_on_no_beat(bring, tokentail):
    gaps = [[0.4 if at == 20 * (request + 1) else 0.01 for at in range(200)] for request in range(8)]
    columns = {
        "itls": gaps,
        "ttfts": [0.1] * 8,
        "errors": [""] * 8,
        "input_lens": [9] * 8,
        "output_lens": [201] * 8,
    }
    path = bring([files.sglang(**columns)])["file"]
    assert [cause["id"] for cause in json.loads(tokentail("why", path, "--json").stdout)["causes"]] == [
        "unexplained"
    ]


def test_an_open_loop_counts_from_when_a_request_was_due(bring):
    assert bring([files.vllm(request_rate=5.0)])["ttft_ms"]["max"] == approx(110 + 150)
    late = bring([files.guidellm({"type_": "poisson", "rate": 5.0}, late_ms=20)])
    assert late["ttft_ms"]["mean"] == approx(130, abs=0.002)
    assert "guidellm sent 4 requests late" in late["timing"]["doubt"]


def test_answers_that_came_whole_have_no_first_token(bring):
    records = files.aiperf_records()
    for record in records:
        record["metrics"] = {
            name: value for name, value in record["metrics"].items() if name == "request_latency"
        }
    for summary in (bring(records), bring([files.sglang(itls=[[]] * 4)])):
        assert summary["ttft_ms"] is None
        assert summary["ttlt_ms"]["n"] == 3


def test_units_and_layouts_do_not_matter(bring):
    records = files.aiperf_records()
    indented = "\r\n".join(json.dumps(record, indent=2) for record in records)
    forms = [
        files.aiperf_records("ns", 10**6),
        files.aiperf_records("sec", 1e-3),
        indented,
        json.dumps(records),
        indented.encode("utf-16"),
    ]
    plain = bring(records)
    assert plain["first_visible_ms"]["min"] == 110
    for form in forms:
        summary = bring(form)
        assert [summary[key] for key in FIGURES] == [plain[key] for key in FIGURES]


def test_like_runs_compare_and_unlike_ones_do_not(bring, tokentail):
    records = files.aiperf_records()
    mended = files.vllm(errors=[""] * 4, input_lens=[40] * 4, output_lens=[5] * 4, ttfts=[0.2] * 4)
    cases = [
        (([files.vllm()],), ([mended],), True),
        (([files.vllm()],), ([files.vllm(model_id="other")],), True),
        (([files.vllm()],), ([files.vllm(input_lens=[400] * 4)],), False),
        (([files.vllm()],), ([files.vllm(output_lens=[9, 9, 9, 0])],), False),
        (([files.vllm()],), ([files.vllm(max_concurrency=8)],), False),
        (([files.vllm()],), ([files.vllm(request_rate=3)],), False),
        (([files.vllm()],), ([files.sglang()],), False),
        (([files.sglang()],), ([files.sglang(random_input_len=33)],), False),
        ((records, files.aiperf_summary()), (records, files.aiperf_summary()), True),
        ((records, files.aiperf_summary()), (records, files.aiperf_summary(isl=64)), False),
        ((records, files.aiperf_summary()), (records, files.aiperf_summary(concurrency=3)), False),
        (([files.guidellm()],), ([files.guidellm()],), True),
        (([files.guidellm()],), ([files.guidellm(prompt_tokens=64)],), False),
        (([files.guidellm()],), ([files.guidellm({"type_": "synchronous"})],), False),
    ]
    for number, (base, new, is_like) in enumerate(cases):
        done = tokentail("compare", bring(*base)["file"], bring(*new)["file"], "--json")
        assert (json.loads(done.stdout)["verdict"] != "incomparable") == is_like, number


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([files.vllm(ttfts=None, itls=None)], "--save-detailed"),
        ([files.sglang(ttfts=None, itls=None)], "--output-details"),
        ([files.aiperf_summary()], "profile_export.jsonl"),
        ([files.guidellm(total=50)], "only 3 of 50"),
        ([files.vllm(errors=[""])], "4 ttfts, but 1 errors"),
        ([files.vllm(itls=[[0.01], [-0.01], [], []])], "at request 2"),
        ([files.vllm(start_times=[1, None, 2, 3])], "at request 2"),
        (files.aiperf_records("fortnights"), "known unit"),
        (files.lines(files.aiperf_records())[:-9], "line 5"),
        ([files.vllm(), files.guidellm()], "another kind"),
        ([{"kind": "tokentail-run"}], "run file already"),
        ("ttft,itl\n1,2\n", "not JSON"),
        ("", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_would_give_wrong_figures_is_refused(bring, content, words):
    assert words in bring(content, code=2)


def test_files_are_not_overwritten_or_read_past_the_limit(bring, tokentail, tmp_path):
    path = bring([files.vllm()])["file"]
    assert "already exists" in tokentail("import", "peer0.jsonl").stderr
    assert "file to read" in tokentail("import", "peer0.jsonl", "-o", "./peer0.jsonl", "--force").stderr
    assert "file to read" in tokentail("export", path, "-o", path, "--force").stderr
    (tmp_path / "huge.json").touch()
    os.truncate(tmp_path / "huge.json", 513 << 20)
    assert "limit of 512 MiB" in tokentail("import", "huge.json").stderr


@pytest.mark.parametrize("load", [["-c", 2], ["--rate", 300, "-c", 2]], ids=["closed", "open"])
def test_vllms_json_comes_back_as_the_same_figures(sim, tokentail, bring, load):
    faults = ["--fault", "tokens-per-chunk=3", "--fault", "think=4", "--fault", "error,every=4"]
    run = tokentail.run(
        sim("--ttft", "3ms", "--gap", "1ms", *faults).url, "-n", 8, "--max-tokens", 14, *load, code=3
    )
    exported = tokentail("export", run.path, "--format", "vllm").stdout
    again = bring(exported)
    assert [again[key] for key in FIGURES] == [run.summary[key] for key in FIGURES]
    result = json.loads(exported)
    good_ms = [
        1000 * ttft for ttft, error in zip(result["ttfts"], result["errors"], strict=True) if not error
    ]
    assert (result["completed"], result["failed"]) == (6, 2)
    assert result["mean_ttft_ms"] == approx(sum(good_ms) / 6)


def test_csv_keeps_text_as_text_and_leaves_the_unknown_empty(bring, tokentail):
    path = bring([files.vllm(model_id='=SUM(1,"2")', errors=["", "", "", "@cmd; -1+1"])])["file"]
    rows = list(csv.DictReader(io.StringIO(tokentail("export", path).stdout)))
    assert {row["model"] for row in rows} == {'\'=SUM(1,"2")'}
    assert [(row["ttft_ms"], row["max_gap_ms"], row["first_visible_ms"], row["message"]) for row in rows] == [
        ("100.000", "12.000", "", ""),
        ("110.000", "13.000", "", ""),
        ("", "", "", "'@cmd; '-1+1"),
        ("120.000", "300.000", "", ""),
    ]
    chunks = list(csv.DictReader(io.StringIO(tokentail("export", path, "-f", "chunks").stdout)))
    assert [row["gap_ms"] for row in chunks if row["request"] == "2"] == [
        "",
        "9.000",
        "300.000",
        "11.000",
        "10.000",
    ]


def test_a_trace_has_a_lane_for_each_request_in_flight(bring, tokentail):
    events = json.loads(tokentail("export", bring([files.vllm()])["file"], "-f", "trace").stdout)[
        "traceEvents"
    ]
    slices = [
        (event["name"], event["ts"] // 1000, event["dur"] // 1000, event["tid"])
        for event in events
        if event["ph"] == "X"
    ]
    assert [each for each in slices if each[0] in ("request", "stall")] == [
        ("request", 0, 140, 2),
        ("request", 50, 450, 3),
        ("stall", 179, 300, 3),
        ("request", 200, 150, 2),
    ]


@pytest.mark.parametrize(
    ("peer", "form"), [("sglang", "trace"), ("guidellm", "vllm"), ("guidellm", "chunks")]
)
def test_an_export_invents_nothing_either(bring, tokentail, peer, form):
    done = tokentail("export", bring(PEERS[peer])["file"], "-f", form)
    assert (done.returncode, done.stdout) == (2, "")
    assert "has no" in done.stderr


def translate(tokentail, *words, code=0, **options):
    done = tokentail("translate", *words, **options)
    assert done.returncode == code, done.stderr
    return done


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        (
            "",
            [
                "http://127.0.0.1:8000/v1/completions --api completions",
                "--prompt-tokens 1024 --max-tokens 128 --fixed-length -n 1000 -c 1000 --warmup 0",
                "--temperature none",
            ],
        ),
        ("--request_rate=2.5 --max-conc 4 --burstiness 0.5", ["--rate 2.5 --burstiness 0.5 -c 4"]),
        ("--request-rate 1e-1 --burstiness inf", ["--rate 0.1 --arrivals constant --warmup"]),
        (
            "--random-input-len 100 --random-range-ratio 0.25 --output-len 10",
            ["--prompt-tokens 75-125 --max-tokens 7-13"],
        ),
        ("--ramp-up-strategy linear --ramp-up-start-rps 1 --ramp-up-end-rps 9", ["--rate 1-9"]),
        ("--dataset-name sharegpt --dataset-path 'a b.json'", ["--prompts 'a b.json' -n"]),
        (
            "--model a --served-model-name b --host ::1 --num-prompts 3 --num-prompts 4",
            ["[::1]:8000", "--model b", "-n 4 -c 4"],
        ),
    ],
)
def test_vllms_flags_and_defaults_are_spelled_out(tokentail, flags, parts):
    command = translate(tokentail, "vllm", "bench", "serve", *shlex.split(flags)).stdout
    assert [part for part in parts if part not in command] == []
    assert translate(tokentail, f"vllm bench serve \\\n {flags}").stdout == command


def test_every_flag_that_is_not_honoured_is_named(tokentail):
    flags = "--profile --goodput ttft:1 tpot:2 --made-up 3 --tokenizer t"
    flags += " --dataset-name hf --hf-split x --header Authorization=hunter2222"
    done = translate(tokentail, "--json", "vllm", "bench", "serve", *flags.split(), code=4)
    named = {line.split(":")[0] for line in json.loads(done.stdout)["not_honoured"]}
    assert named == {"--profile", "--goodput", "--made-up", "--dataset-name", "--hf-split"}
    assert "hunter2222" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "vllm serve --port 1",
        "--backend openai-audio",
        "--num-prompts many",
        "--random 1",
        "--model $M",
        "--model 'a",
        "--model",
    ],
)
def test_a_command_that_cannot_be_read_is_refused(tokentail, line):
    assert translate(tokentail, line, code=2).stdout == ""


@pytest.mark.parametrize(
    "flags",
    [
        "--backend openai-chat --input-len 40 --random-prefix-len 30 --output-len 3 --top-k -1",
        "--dataset-name prefix_repetition --output-len 3 --lora-modules a b --request-rate 500",
        "--backend openai-responses --dataset-name custom --dataset-path p.jsonl --custom-output-len 3",
        "--output-len 3 --burstiness 2 --ramp-up-strategy linear --ramp-up-start-rps 90 --ramp-up-end-rps 99",
    ],
)
def test_the_command_runs_in_a_shell(sim, tokentail, binary, tmp_path, flags):
    server, label = sim("--ttft", "1ms", "--gap", "1ms"), 'it\'s $(touch x) `touch x`; "*"'
    (tmp_path / "p.jsonl").write_text('{"prompt": "Name a bird."}\n')
    rest = [
        "--base-url",
        server.url,
        "--num-prompts",
        4,
        "--model",
        "sim",
        "--label",
        label,
        "--result-filename",
        "r.json",
    ]
    command = translate(tokentail, *flags.split(), *rest).stdout.replace("tokentail", shlex.quote(binary), 1)
    done = subprocess.run(
        ["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True, timeout=30, check=False
    )
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in (tmp_path / "r.run.jsonl").read_text().splitlines()]
    assert [
        line["output_tokens"] for line in lines if line["kind"] == "request" and not line.get("warmup")
    ] == [3] * 4
    assert lines[1]["labels"] == {"label": label}
    assert not (tmp_path / "x").exists()
