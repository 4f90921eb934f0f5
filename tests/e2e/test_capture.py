"""`import` on captures that the tests make of the sim's real replies."""

import json
import socket

import pytest
from captures import Connection, write_pcap, write_pcapng
from schema import check_run_file

MESSAGES = [{"role": "user", "content": "my secret prompt"}]
CALLS = {
    "openai": ("/v1/chat/completions", {"messages": MESSAGES, "stream": True}),
    "completions": ("/v1/completions", {"prompt": "my secret prompt", "stream": True}),
    "responses": ("/v1/responses", {"input": "my secret prompt", "stream": True}),
    "anthropic": ("/v1/messages", {"messages": MESSAGES, "stream": True, "max_tokens": 5}),
    "gemini": ("/v1beta/models/m:streamGenerateContent?alt=sse", {"contents": [{"parts": [{"text": "a"}]}]}),
    "bedrock": ("/model/m/converse-stream", {"messages": [{"role": "user", "content": [{"text": "a"}]}]}),
    "ollama": ("/api/chat", {"messages": MESSAGES}),
    "llamacpp": ("/completion", {"prompt": "my secret prompt", "stream": True}),
    "tgi": ("/generate_stream", {"inputs": "my secret prompt"}),
    "triton": ("/v2/models/m/generate_stream", {"text_input": "my secret prompt", "stream": True}),
}


def request_for(path, fields):
    body = json.dumps(fields if "/m/" in path else {"model": "m"} | fields).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer secret-key\r\nConnection: close\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def chunked(*lines):
    return [b"%x\r\n%s\n\r\n" % (len(line) + 1, line) for line in map(str.encode, map(json.dumps, lines))]


def generate(packets, client_port, at, missed=None, **options):
    """Ollama's /api/generate: a first token after 200 ms, and 20 more that are 25 ms apart."""
    link = Connection(packets, client_port, at=at, **options)
    link.send(0, request_for("/api/generate", {"prompt": "my secret prompt"}), at + 0.001)
    link.send(1, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", at + 0.002)
    done = {"response": "", "done": True, "done_reason": "stop", "eval_count": 21, "prompt_eval_count": 9}
    for place, chunk in enumerate([*chunked(*[{"response": "secret"}] * 21, done), b"0\r\n\r\n"]):
        link.send(1, chunk, at + 0.201 + 0.025 * place, missed=place == missed)
        link.send(0, b"", at + 0.2011 + 0.025 * place)


def imported(tokentail, path, *options):
    result = tokentail("import", path, "--json", "-o", "run.jsonl", "--force", *options)
    assert result.returncode == 0, result.stderr
    check_run_file(tokentail.folder / "run.jsonl")
    assert "secret" not in (tokentail.folder / "run.jsonl").read_text() + result.stdout + result.stderr
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("write", [write_pcap, write_pcapng])
@pytest.mark.parametrize("ends", [{}, {"client": "fd00::2", "server": "fd00::1"}], ids=["IPv4", "IPv6"])
def test_a_capture_gives_its_exact_figures(tokentail, tmp_path, write, ends):
    packets = []
    for number in range(4):
        generate(packets, 5000 + number, 0.3 * number, **ends)
    summary, notes = imported(tokentail, write(tmp_path / "capture", packets * 2))
    assert (summary["requests"]["ok"], summary["tokens"]["output"], notes) == (4, 84, "")
    assert (summary["ttft_ms"]["min"], summary["ttft_ms"]["max"]) == (200, 200)
    assert (summary["gap_ms"]["n"], summary["gap_ms"]["min"], summary["gap_ms"]["max"]) == (80, 25, 25)
    assert tokentail("check", "run.jsonl", "--budget", "ttft.max<100ms").returncode == 1
    assert json.loads(tokentail("why", "run.jsonl", "--json").stdout)["causes"] == []
    assert tokentail("report", "run.jsonl", "-o", "page.html").returncode == 0


def test_every_api_is_timed(tokentail, tmp_path, sim):
    server, packets = sim("--ttft", "1ms", "--gap", "1ms", "--tokens", 5), []
    for number, call in enumerate(CALLS.values()):
        with socket.create_connection(("127.0.0.1", server.port)) as peer:
            peer.sendall(request_for(*call))
            reply = peer.makefile("rb").read()
        link = Connection(packets, 5000 + number)
        link.send(0, request_for(*call), 0.001)
        for at in range(0, len(reply), 37):
            link.send(1, reply[at : at + 37], 0.1 + at / 1e4)
    groups = imported(tokentail, write_pcap(tmp_path / "all.pcap", packets))[0]["groups"]
    assert {group["protocol"]["api"]: group["gap_ms"]["n"] for group in groups} == dict.fromkeys(CALLS, 4)


def test_a_missed_packet_is_a_mark_and_no_stall(tokentail, tmp_path):
    packets = []
    generate(packets, 5000, 0, missed=7)
    generate(packets, 5001, 0)
    summary, _ = imported(tokentail, write_pcap(tmp_path / "c.pcap", packets))
    assert summary["requests"] == {"ok": 1, "failed": 0, "cancelled": 1, "unsent": 0}
    assert (summary["stalls"], summary["gap_ms"]["max"]) == (0, 25)
    assert [warning["id"] for warning in summary["warnings"]] == ["missed-packets"]


def test_port_chooses_one_hop(tokentail, tmp_path):
    packets = []
    generate(packets, 5000, 0, port=80)
    generate(packets, 5001, 0)
    path = write_pcap(tmp_path / "c.pcap", packets)
    assert "choose one with --port" in imported(tokentail, path)[1]
    assert imported(tokentail, path, "--port", 80)[0]["requests"]["ok"] == 1


def test_a_file_that_was_cut_keeps_what_it_has(tokentail, tmp_path):
    packets = []
    generate(packets, 5000, 0)
    generate(packets, 5001, 5)
    path = write_pcap(tmp_path / "c.pcap", packets)
    path.write_bytes(path.read_bytes()[:-500])
    summary, notes = imported(tokentail, path)
    assert summary["requests"]["ok"] == 1 and "only in part" in notes


def test_what_cannot_be_timed_says_why(tokentail, tmp_path):
    plain, encrypted = [], []
    generate(plain, 5000, 0)
    Connection(encrypted, 5000).send(0, b"\x16\x03\x01\x00\x05hello", 0.1)
    (tmp_path / "damaged.pcap").write_bytes(b"\xd4\xc3\xb2\xa1 no more")
    for path, words in [
        (write_pcap(tmp_path / "tls.pcap", encrypted), "cannot see inside"),
        (write_pcap(tmp_path / "short.pcap", plain, snap=96), "tcpdump -s 0"),
        (tmp_path / "damaged.pcap", "damaged capture"),
    ]:
        result = tokentail("import", path)
        assert result.returncode == 2 and words in result.stderr
