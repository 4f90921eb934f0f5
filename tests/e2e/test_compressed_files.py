"""gzip and zstd, wherever a file is read."""

import gzip
import json
import subprocess
from pathlib import Path

import peer_samples
import pytest
from captures import write_pcap
from test_capture import generate

RUN = Path(__file__).parents[1] / "samples" / "run-v1.jsonl"


def zstd(content, *options):
    return subprocess.run(["zstd", "-c", *options], input=content, capture_output=True, check=True).stdout


@pytest.fixture(params=[".gz", ".zst"])
def packed(request, tokentail):
    """Saves a file in two members or frames, which meet in the middle of a line."""

    def save(name, content):
        pack = gzip.compress if request.param == ".gz" else zstd
        path = tokentail.folder / (name + request.param)
        path.write_bytes(pack(content[: len(content) // 2]) + pack(content[len(content) // 2 :]))
        return path

    return save


def piped(tokentail, path, *command):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return tokentail(*command, stdin=cat.stdout)


def test_a_run_and_a_budget_read_as_plain_ones(tokentail, packed):
    run, budget = packed("run.jsonl", RUN.read_bytes()), packed("budget", b"ttft.p50<300ms\n")
    plain = tokentail("check", RUN, "--budget", "ttft.p50<300ms", "--json").stdout
    assert "verdict" in plain
    assert tokentail("check", run, "--budget", budget, "--json").stdout == plain
    assert (
        piped(tokentail, run, "show", "/dev/stdin", "--json").stdout
        == tokentail("show", RUN, "--json").stdout
    )


def test_a_compressed_copy_of_a_run_is_no_repeat(tokentail, packed):
    packed("1.jsonl", RUN.read_bytes())
    (tokentail.folder / "1.jsonl").write_bytes(RUN.read_bytes())
    assert "is a copy of ./1.jsonl" in tokentail("compare", ".", RUN).stderr


def test_prompts_traces_and_scenarios(tokentail, packed, sim):
    url = sim("--ttft", 0, "--gap", 0).url
    quick = ("--json", "--no-watch", "--warmup", 0, "--scenario", packed("scenario", b"seed = 7\n"))
    for option, path in [
        ("--prompts", packed("p.csv", b"id,prompt\n1,Why?\n2,How?\n")),
        ("--trace", packed("t.csv", b"TIMESTAMP,ContextTokens,GeneratedTokens\n0,9,3\n0.01,9,3\n")),
    ]:
        summary = json.loads(tokentail("run", url, option, path, *quick).stdout)
        assert (summary["requests"]["ok"], summary["protocol"]["seed"]) == (2, 7)
    # Only its name says that this is a table.
    assert "column" in tokentail("run", url, "--prompts", packed("p.CSV", b"title\nWhy?\n")).stderr


def test_results_and_captures_are_imported_from_files_and_pipes(tokentail, packed):
    packets = []
    generate(packets, 5000, 0)
    capture = packed("c.pcap", write_pcap(tokentail.folder / "plain", packets).read_bytes())
    for path, ttft_ms in [(capture, 200), (packed("v.json", json.dumps(peer_samples.vllm()).encode()), 110)]:
        assert json.loads(tokentail("import", path, "--json").stdout)["ttft_ms"]["p50"] == ttft_ms
        assert (tokentail.folder / f"{path.name[0]}.run.jsonl").exists()
        done = piped(tokentail, path, "import", "/dev/stdin", "--json", "--force")
        assert json.loads(done.stdout)["ttft_ms"]["p50"] == ttft_ms
        path.write_bytes(path.read_bytes()[:-2])
        assert "is cut short" in tokentail("import", path, "--force").stderr


def test_what_other_packers_write(tokentail):
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    plain = RUN.read_bytes()
    for content in (gzip.compress(plain) + bytes(512), skippable + zstd(plain), zstd(plain, "--long=31")):
        (tokentail.folder / "run").write_bytes(content)
        assert tokentail("show", "run", "--json").stdout == tokentail("show", RUN, "--json").stdout


def test_a_bomb_is_refused(tokentail):
    header = RUN.read_bytes().splitlines(keepends=True)[0]
    blanks = gzip.compress(b" " * (8 << 20) + b"\n")
    (tokentail.folder / "bomb").write_bytes(gzip.compress(header) + blanks * 1000)
    done = tokentail("show", "bomb")
    assert (done.returncode, "over 256 MiB, and over 500 times its size" in done.stderr) == (2, True)
    assert "over the limit of 1 MiB" in tokentail("check", RUN, "--budget", "bomb").stderr


@pytest.mark.parametrize("size", [100, 200 << 20])
def test_a_parquet_table_of_any_size_gets_its_conversion(tokentail, closed_port, size):
    with (tokentail.folder / "my data").open("wb") as file:
        file.write(b"PAR1\x15")
        file.truncate(size)
    message = tokentail("run", f"http://127.0.0.1:{closed_port}", "--prompts", "my data").stderr
    assert "pandas.read_parquet(f).to_json(f+'.jsonl',orient='records',lines=True)\" 'my data'\n" in message
