"""Several processes share one schedule, and `merge` joins what they wrote."""

import json
import time

import pytest

LOAD = (
    "--rate",
    200,
    "-n",
    41,
    "--prompt-tokens",
    "20-90",
    "--max-tokens",
    "2-9",
    "--keep-text",
    "--seed",
    7,
)
LAUNCHERS = {
    "mpirun": lambda rank: ({"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2"}, ()),
    "srun": lambda rank: ({"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "2"}, ()),
    "kubernetes": lambda rank: ({"JOB_COMPLETION_INDEX": str(rank)}, ("--ranks", 2)),
}


def lines(path, kind):
    return [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == kind]


def asked(path):
    requests = sorted((r for r in lines(path, "request") if not r.get("warmup")), key=lambda r: r["index"])
    return [
        (r["index"], r["due_us"] - requests[0]["due_us"], r["prompt"], r["output_tokens"]) for r in requests
    ]


@pytest.fixture
def launch(tokentail, sim):
    url = sim("--ttft", "2ms", "--gap", "1ms").url

    def run_ranks(launcher="mpirun", name="run"):
        start = f"{time.time() + 1.5:.3f}"
        ranks = []
        for env, more in map(LAUNCHERS[launcher], range(2)):
            options = (*LOAD, *more, "--start-at", start, "-o", f"{name}.jsonl")
            ranks.append(tokentail.spawn("run", url, *options, env=env))
        for process in ranks:
            _, stderr = process.communicate(timeout=30)
            assert process.returncode == 0, stderr
        return url

    return run_ranks


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_two_ranks_merge_to_the_requests_of_one_process(tokentail, launch, tmp_path, launcher):
    url = launch(launcher)
    done = tokentail("merge", "run.rank1.jsonl", "run.rank0.jsonl", "-o", "all.jsonl", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["missing_ranks"], report["clock_error_ms"]) == (0, [], 0)

    merged = json.loads(tokentail("show", "all.jsonl", "--json").stdout)
    alone = tokentail.run(url, *LOAD, "--salt", merged["protocol"]["salt"])
    assert asked(tmp_path / "all.jsonl") == asked(alone.path)
    assert merged["requests"] == alone.summary["requests"]
    parts = [json.loads(tokentail("show", f"run.rank{rank}.jsonl", "--json").stdout) for rank in range(2)]
    assert [part["requests"]["ok"] for part in parts] == [21, 20]
    assert merged["gap_ms"]["n"] == sum(part["gap_ms"]["n"] for part in parts)
    assert merged["ttft_ms"]["max"] == max(part["ttft_ms"]["max"] for part in parts)
    ids = [request["id"] for request in lines(tmp_path / "all.jsonl", "request")]
    assert len(set(ids)) == len(ids)


def test_merge_tells_of_missing_ranks_other_clocks_and_other_runs(tokentail, launch, tmp_path):
    launch()
    done = tokentail("merge", "run.rank1.jsonl", "-o", "half.jsonl")
    assert done.returncode == 4
    assert "missing: 0" in done.stdout
    assert "1 of 2 ranks are missing" in tokentail("show", "half.jsonl").stdout

    def merge_with(old, new, *more):
        text = (tmp_path / "run.rank1.jsonl").read_text()
        assert old in text
        (tmp_path / "other.jsonl").write_text(text.replace(old, new))
        return tokentail("merge", "run.rank0.jsonl", "other.jsonl", "-o", "all.jsonl", "--force", *more)

    header = (tmp_path / "run.rank1.jsonl").read_text().partition("\n")[0]
    elsewhere = {key: value for key, value in json.loads(header).items() if key != "clock_error_us"} | {
        "boot": "far"
    }
    assert "offset unknown" in merge_with(header, json.dumps(elsewhere)).stdout
    assert json.loads(merge_with('"kind":"end"', '"kind":"x"', "--json").stdout)["unfinished_ranks"] == [1]
    refused = merge_with('"salt":"', '"salt":"0')
    assert (refused.returncode, "different salts" in refused.stderr) == (4, True)
    assert "both rank 0" in merge_with('"rank":1', '"rank":0').stderr
    assert "not one rank's part" in tokentail("merge", "half.jsonl", "-o", "x.jsonl").stderr
    assert (
        "one of the files" in tokentail("merge", "run.rank0.jsonl", "-o", "run.rank0.jsonl", "--force").stderr
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rank 1 --ranks 2 --rate 1", "no start time"),
        ("--rank 2 --ranks 2", "no rank 2 of 2"),
        ("--ranks 2", "no rank"),
        ("--start-at 2001-01-01T00:00:00Z", "ago"),
        ("--rank 0 --ranks 2 --start-at 2199-01-01T00:00:00Z", "2 ranks cannot share 1 stream"),
    ],
)
def test_ranks_that_cannot_agree_are_refused(tokentail, mock, options, words):
    assert words in tokentail.run(mock().url, *options.split(), code=2).stderr


def test_a_batch_scripts_one_process_is_no_rank(tokentail, mock):
    run = tokentail.once(mock().url, env={"SLURM_PROCID": "0", "SLURM_NTASKS": "4"})
    assert "ranks" not in run.summary["protocol"]


def test_a_warm_up_that_runs_past_the_start_is_named(tokentail, sim):
    url = sim("--ttft", "1.2s").url
    run = tokentail.run(url, "--rate", 9, "-n", 1, "--max-tokens", 1, "--start-at", f"{time.time() + 1:.3f}")
    assert "late-start" in run.warnings
