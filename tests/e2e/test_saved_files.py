"""Files as downloads, scripts and pasting leave them: the clean result, or a message that names the cause."""

import gzip
import json
import shutil
from pathlib import Path

import peer_samples
import pytest

RUN = Path(__file__).parents[1] / "samples" / "run-v1.jsonl"
NOT_THE_FILE = {
    b"\n\n<!DOCTYPE html>\n<p>Sign in</p>\n": "is a web page\n  next: download",
    b"<HTML>\n<title>502</title>\n": "is a web page\n  next: download",
    b"404: Not Found": "is a failed download",
    b"version https://git-lfs.github.com/spec/v1\nsize 9\n": "is a Git LFS pointer\n  next: run git lfs pull",
    gzip.compress(b"404: Not Found"): "is a failed download",
    gzip.compress(gzip.compress(b"{}")): "is compressed twice",
    gzip.compress(b"{}")[:-3]: "is cut short",
    gzip.compress(b"{}")[:-8] + bytes(8): "is damaged: it does not decompress",
}
COMMAND = "vllm bench serve --model m --num-prompts 5 --metadata a=1"


def refusal(done):
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


@pytest.fixture
def url(closed_port):
    return f"http://127.0.0.1:{closed_port}"


def test_every_reader_names_what_a_download_left(tokentail, url):
    readers = [("run", url, option) for option in ("--prompts", "--trace", "--scenario")]
    for content, words in NOT_THE_FILE.items():
        (tokentail.folder / "data").write_bytes(content)
        for reader in [*readers, ("show",), ("import",), ("check", RUN, "--budget")]:
            assert f"data {words}" in refusal(tokentail(*reader, "data"))


@pytest.mark.parametrize(
    ("option", "content", "words"),
    [
        ("--prompts", "Access denied\n", "is named as JSON, but says only 'Access denied'"),
        ("--prompts", "One\nTwo\n" + "\0" * 300, "line 3 holds binary data"),
        ("--trace", "TIMESTAMP,ContextTokens,GeneratedTokens\n1,9,9\n2,9", "line 3: a time or a token count"),
    ],
)
def test_a_download_that_broke_off_is_not_sent(tokentail, url, option, content, words):
    (tokentail.folder / "data.json").write_text(content)
    assert words in refusal(tokentail("run", url, option, "data.json"))


def test_pasted_files_read_as_clean_ones(tokentail, sim):
    def pasted(name, text):
        (tokentail.folder / name).write_text(f"```\n{text}\n```\n")
        return name

    turns = [{"from": "human", "value": "Why is the sky blue?"}, {"from": "gpt", "value": "word " * 8}]
    run = tokentail.once(
        sim("--ttft", 0, "--gap", 0).url,
        *("--prompts", pasted("talk", json.dumps([{"conversations": turns}]))),
        *("--scenario", pasted("scenario", "\xa0seed\xa0=\xa07\xa0\ntemperature\xa00.5")),
    )
    protocol = run.lines("protocol")[0]
    assert (protocol["max_tokens"], protocol["seed"], protocol["temperature"]) == (10, 7, 0.5)
    imported = tokentail("import", pasted("result", json.dumps(peer_samples.vllm())), "--json")
    assert json.loads(imported.stdout)["ttft_ms"]["p50"] == 110
    budget = pasted("budget", "ttft.p50\xa0<\xa0300\xa0ms\nthroughput>1,500,errors<1%")
    clean = tokentail("check", RUN, "--budget", "ttft.p50<300ms,throughput>1500,errors<1%").stdout
    assert "1,500" in clean
    assert tokentail("check", RUN, "--budget", budget).stdout == clean


@pytest.mark.parametrize(("line", "words"), [("errors<0,5%", "'errors<0,5%' has no"), ("gap.p99≤9ms", "<=")])
def test_a_budget_file_names_its_faulty_line(tokentail, line, words):
    (tokentail.folder / "limits").write_text(f"# ours\nchat\n{line}\n")
    message = refusal(tokentail("check", RUN, "--budget", "limits"))
    assert "limits line 3: " in message
    assert words in message


def test_a_copy_of_a_run_is_no_repeat(tokentail):
    (tokentail.folder / "base").mkdir()
    for name in ("1.jsonl", "latest.jsonl"):
        shutil.copy(RUN, tokentail.folder / "base" / name)
    done = tokentail("compare", "base", RUN, "--json")
    assert "base/latest.jsonl is a copy of base/1.jsonl" in done.stderr
    assert done.stdout == tokentail("compare", "base/1.jsonl", RUN, "--json").stdout


def translated(tokentail, script):
    (tokentail.folder / "script").write_text(script)
    with (tokentail.folder / "script").open() as stdin:
        return tokentail("translate", "-", stdin=stdin)


@pytest.mark.parametrize(
    "script",
    [
        f"#!/bin/sh\nset -e # it's strict\nvllm serve m --port 9 &\n{COMMAND}\nexport done=1\n",
        f'echo "vllm bench serve; $(date)"\ncd x && {COMMAND} 2>&1 | tee -a "a log"\n',
        f"```bash\n$ {COMMAND}\n```\n",
        COMMAND.replace(" --num", ' > "a log" \\ \n  --num').replace(" --meta", "\n  --meta"),
    ],
)
def test_translate_takes_the_benchmark_out_of_a_script(tokentail, script):
    clean = tokentail("translate", *COMMAND.split()).stdout
    assert "--label a=1" in clean
    assert translated(tokentail, script).stdout == clean


def test_translate_does_not_choose_among_benchmarks(tokentail):
    assert "on lines 1 and 3" in refusal(translated(tokentail, f"{COMMAND}\n\n{COMMAND}\n"))
