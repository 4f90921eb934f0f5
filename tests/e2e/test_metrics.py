"""Exporters, fleets of pages, failed scrapes and a Prometheus, against mocks."""

import base64
import itertools
import json
import re
import subprocess
import time
from urllib.parse import parse_qs

import pytest
from client import Run, tool, wait_for
from mocks import STREAM_HEAD, answer, event, finish, reply, stream, token
from schema import check_run_file

VLLM = {"/v1/models": reply(200, {"data": [{"id": "m", "owned_by": "vllm"}]})}
NODE = 'node_cpu_seconds_total{cpu="0",mode="user"} 2.5\nnode_uname_info{nodename="box"} 1\n'
SECRET = "a-long-secret-word"


def page(text):
    return reply(200, text, "text/plain")


def scrapes(server):
    return [seen for seen in server.seen if seen.path == "/metrics"]


def answers_after(condition):
    return stream(lambda: wait_for(condition), token(), finish())


def sources(run, role):
    return [line for line in run.lines("source") if line["role"] == role and "machines" in line]


def samples(run, source, key):
    return [line for line in run.lines("sample") if line["source"] == source["id"] and key in line]


def test_a_machine_is_read_before_and_after_the_load_beside_the_servers_own_page(tokentail, mock):
    node = mock(gets={"/metrics": page(NODE)})
    server = mock(
        answers_after(lambda: scrapes(server)), VLLM | {"/metrics": page("vllm:num_requests_running 3\n")}
    )
    run = tokentail.once(server.url, "--metrics", node.url)
    [host], [request] = sources(run, "host"), run.requests
    assert (host["part_of"], host["machines"]) == (0, "box 127.0.0.1")
    read = samples(run, host, "busy_us")
    assert {line["busy_us"] for line in read} == {2_500_000}
    assert read[0]["at_us"] < request["sent_us"]
    assert sum(line["at_us"] > request["end_us"] for line in read) >= 3
    assert not samples(run, host, "scrape_us")
    assert samples(run, {"id": 0}, "running")


def test_a_named_replica_displaces_the_page_of_its_balancer(tokentail, mock):
    replica = mock(gets={"/metrics": page('vllm:num_requests_running{engine="0"} 3\n')})
    front = mock(answers_after(lambda: len(replica.seen) > 1), VLLM)
    run = tokentail.once(front.url, "--metrics", f"localhost:{replica.port}")
    assert not scrapes(front)
    assert sources(run, "replica")[0]["addresses"] == f"localhost:{replica.port} 127.0.0.1:{replica.port}"


def test_a_containers_stamps_are_moved_from_its_nodes_clock_to_the_runs(tokentail, mock):
    def an_hour_ahead(_):
        now = time.time() + 3600
        stamp_ms = int((now - 60) * 1000)
        return page(f'container_last_seen {int(now)}\ncontainer_memory_rss{{name="llm"}} 1e9 {stamp_ms}\n')

    run = tokentail.once(mock().url, "--metrics", mock(gets={"/metrics": an_hour_ahead}).url)
    first = samples(run, sources(run, "host")[0], "server_resident_bytes")[0]
    assert -90e6 < first["at_us"] < -30e6


def test_a_failed_scrape_is_tried_again_marked_and_told_once(tokentail, mock):
    good = page("vllm:num_requests_running 3\n")
    replies = itertools.chain([good, reply(503, ""), reply(503, "")], itertools.repeat(good))
    flaky = mock(gets={"/metrics": lambda _: next(replies)})
    front = mock(answers_after(lambda: len(flaky.seen) > 3), VLLM)
    run = tokentail.once(front.url, "--metrics", f"dns+{flaky.url}")
    [replica] = sources(run, "replica")
    assert [line["lost"] for line in samples(run, replica, "lost")] == [1, 0]
    assert any(
        "503" in line.get("trouble", "") for line in run.lines("watched") if line["source"] == replica["id"]
    )
    assert run.stderr.count("HTTP 503") == 1


def test_only_a_page_that_was_asked_for_is_missed(tokentail, mock):
    server = mock(answers_after(lambda: scrapes(server)), VLLM)
    assert "metrics" not in tokentail.once(server.url).stderr
    assert "HTTP 404" in tokentail.once(server.url, "--metrics", server.url).stderr


def test_a_pages_password_goes_to_it_and_to_no_file(tokentail, mock):
    node = mock(gets={"/metrics": reply(401, "")})
    run = tokentail.once(mock().url, "--metrics", f"http://me:{SECRET}@127.0.0.1:{node.port}")
    assert (
        node.seen[0].headers["Authorization"] == "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    )
    assert "HTTP 401" in run.stderr
    assert SECRET not in run.stderr + run.path.read_text()


def test_localhost_is_one_replica_and_keeps_its_name(tokentail, mock, transport):
    replica = mock(gets={"/metrics": page("vllm:num_requests_running 3\n")})
    run = tokentail.once(mock().url, "--metrics", f"dns+http://localhost:{replica.port}", *transport)
    assert [line["name"] for line in sources(run, "replica")] == [replica.url]
    assert replica.seen[0].headers["Host"] == f"localhost:{replica.port}"


def test_every_address_of_a_name_is_a_replica(tokentail, mock, transport, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 pods.test\n127.0.0.2 pods.test\n::1 pods.test\n")
    own_hosts = [tool("unshare"), "-rm", "sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "sh"]
    if subprocess.run([*own_hosts, "true"], cwd=tmp_path, check=False).returncode:
        pytest.skip("this system gives a process no hosts file of its own")
    first = mock(gets={"/metrics": page("vllm:num_requests_running 1\n")})
    second = mock(gets={"/metrics": page("vllm:num_requests_running 2\n")}, port=first.port, host="127.0.0.2")
    options = ["-n", "1", "-o", "run.jsonl", "--metrics", f"dns+http://pods.test:{first.port}", *transport]
    subprocess.run(
        [*own_hosts, tokentail.binary, "run", mock().url, *options],
        cwd=tmp_path,
        check=True,
        env={"PATH": "/usr/bin:/bin"},
    )
    run = Run(None, tmp_path / "run.jsonl")
    running = {
        line["addresses"]: samples(run, line, "running")[0]["running"] for line in sources(run, "replica")
    }
    assert running == {f"127.0.0.1:{first.port}": 1, f"127.0.0.2:{first.port}": 2}
    assert second.seen[0].headers["Host"] == f"pods.test:{first.port}"


def test_the_proxy_reads_exporters_and_tells_of_a_failure_as_it_runs(mock, proxy, closed_port):
    node = mock(gets={"/metrics": page(NODE)})
    front = proxy(mock().url, "--metrics", node.url, "--metrics", f"127.0.0.1:{closed_port}")
    assert "its page is" in front.process.stderr.readline()
    assert "could not read the metrics" in front.process.stderr.readline()
    front.post().read()
    front.stop()
    run = Run(None, front.path)
    assert samples(run, sources(run, "host")[0], "busy_us")


def test_vllms_own_times_for_a_request_are_kept(tokentail, mock):
    times = {"queue_time_ms": 1.5, "time_to_first_token_ms": 20, "generation_time_ms": None}
    server = mock(stream(token(), event({"choices": [], "metrics": times}), finish()))
    [request] = tokentail.once(server.url).requests
    assert (request["server_queue_us"], request["server_prefill_us"]) == (1500, 20000)
    assert "server_decode_us" not in request


@pytest.mark.parametrize("path", ["/server_info", "/get_server_info"])
def test_sglang_gives_its_version_at_its_new_or_its_old_path(tokentail, mock, path):
    models = reply(200, {"data": [{"id": "m", "owned_by": "sglang"}]})
    server = mock(gets={"/v1/models": models, path: reply(200, {"version": "0.5.9"})})
    assert tokentail.once(server.url).lines("server")[0]["version"] == "0.5.9"


def prometheus(series, ahead_s=0, longest_ms=10**9):
    """It scraped ten times a second, and each value is this machine's time at that scrape."""

    def query(seen):
        form = {key: values[0] for key, values in parse_qs(seen.raw_body.decode()).items()}
        now = time.time() + ahead_s
        if form["query"] == "time()":
            return reply(
                200, {"status": "success", "data": {"resultType": "scalar", "result": [now, str(now)]}}
            )
        names, span_ms = re.fullmatch(r'\{__name__=~"(.*?)",.*\}\[(\d+)ms\]', form["query"]).groups()
        if int(span_ms) > longest_ms and "node_cpu" in names:
            return reply(422, {"status": "error", "error": "query processing would load too many samples"})
        end = float(form["time"])
        ticks = range(int((end - min(int(span_ms) / 1000, 5)) * 10), int(min(end, now) * 10) + 1)
        values = [[tick / 10, str(tick / 10 - ahead_s)] for tick in ticks]
        result = [
            {"metric": labels, "values": values}
            for labels in series
            if re.fullmatch(names, labels["__name__"])
        ]
        return reply(200, {"status": "success", "data": {"resultType": "matrix", "result": result}})

    return query


def pods(count):
    name = "vllm:num_requests_running"
    return [
        {"__name__": name, "instance": f"pod-{i}.test:8000", "pod": f"llm-{i}", "node": "box"}
        for i in range(count)
    ]


def test_a_fleet_comes_from_prometheus_on_the_runs_clock(tokentail, mock):
    store, front = mock(prometheus(pods(300), ahead_s=3600)), mock(stream(token(), 0.5, finish()), VLLM)
    options = ["--prometheus", f"{store.url}/prefix", "--selector", 'job=a"}']
    run = tokentail.once(front.url, *options, env={"TOKENTAIL_PROMETHEUS_TOKEN": SECRET})
    replicas = sources(run, "replica")
    assert {line["addresses"] for line in replicas} == {f"pod-{i}.test:8000 llm-{i}" for i in range(300)}
    read = samples(run, replicas[0], "running")
    assert read[0]["at_us"] < 0 < run.requests[0]["end_us"] < read[-1]["at_us"]
    started_us = run.lines("tokentail-run")[0]["started_unix_us"]
    assert all(
        abs(started_us + line["at_us"] - line["running"] * 1e6) <= replicas[0]["clock_error_us"] + 1000
        for line in read
    )
    assert "ahead of" in run.stderr
    assert not scrapes(front)
    last = store.seen[-1]
    assert (last.path, last.headers["Authorization"]) == ("/prefix/api/v1/query", f"Bearer {SECRET}")
    assert ',job="a\\"}"}[' in parse_qs(last.raw_body.decode())["query"][0]
    assert SECRET not in run.path.read_text()


def test_a_server_that_the_run_read_itself_is_not_taken_again(tokentail, mock):
    server = mock(
        answers_after(lambda: scrapes(server)), VLLM | {"/metrics": page("vllm:num_requests_running 3\n")}
    )
    stored = [
        {"__name__": "vllm:num_requests_running", "instance": f"localhost:{server.port}"},
        {"__name__": "node_vmstat_pswpin", "instance": "localhost:9100"},
    ]
    run = tokentail.once(server.url, "--prometheus", mock(prometheus(stored)).url, "--selector", "a=b")
    assert (len(sources(run, "replica")), len(sources(run, "host"))) == (0, 1)


def test_a_replica_that_only_a_header_named_still_gets_its_counters(tokentail, mock):
    head = STREAM_HEAD.replace(b"\r\n\r\n", b"\r\nX-Pod: pod-0.test:8000\r\n\r\n")
    options = [
        "--replica-header",
        "X-Pod",
        "--prometheus",
        mock(prometheus(pods(1))).url,
        "--selector",
        "a=b",
    ]
    run = tokentail.once(mock([head, *answer()[1:]]).url, *options)
    assert samples(run, sources(run, "replica")[-1], "running")


def test_a_run_file_is_enriched_in_slices_into_a_new_file(tokentail, mock):
    run = tokentail.once(mock(stream(token(), 1.2, finish())).url, "--no-watch")
    before = run.path.read_text()
    options = ["--prometheus", mock(prometheus(pods(2), longest_ms=1000)).url, "--selector", "a=b", "--force"]
    for path, output in (run.path, "more.jsonl"), ("more.jsonl", "again.jsonl"):
        done = tokentail("why", path, *options, "--json", "-o", output)
        assert json.loads(done.stdout)["requests"]["ok"] == 1, done.stderr
        enriched = Run(None, tokentail.folder / output)
        check_run_file(enriched.path)
        assert set(before.splitlines()) < set(enriched.path.read_text().splitlines())
        [replica, _] = sources(enriched, "replica")
        times = [line["at_us"] for line in samples(enriched, replica, "running")]
        assert {later - earlier for earlier, later in itertools.pairwise(times)} == {100_000}
    refused = tokentail("why", run.path, *options, "-o", f"./{run.path.name}")
    assert (refused.returncode, run.path.read_text()) == (2, before)


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        (reply(401, ""), 3, "TOKENTAIL_PROMETHEUS_TOKEN"),
        (reply(400, {"status": "error", "error": "bad regexp"}), 3, "bad regexp"),
        (reply(200, "<html>", "text/html"), 3, "did not answer as a Prometheus does"),
        (prometheus(pods(1), longest_ms=0), 3, "narrow the --selector"),
        (prometheus([]), 2, "has no metric"),
    ],
)
def test_a_failing_prometheus_is_told_of_and_spoils_no_run(tokentail, mock, script, code, words):
    options = ["--prometheus", mock(script).url, "--selector", "a=b"]
    run = tokentail.once(mock(answer()).url, *options)
    assert words in run.stderr
    done = tokentail("why", run.path, *options, "-o", "more.jsonl")
    assert (done.returncode, words in done.stderr) == (code, True)
    assert not (tokentail.folder / "more.jsonl").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--prometheus", "127.0.0.1:1"], "needs a selector"),
        (["--selector", "a=b"], "add --prometheus"),
        (["--prometheus", "127.0.0.1:1", "--selector", "up or down"], "not a list of labels"),
        ([f"--metrics=127.0.0.1:1/{i}" for i in range(513)], "limit of 512 pages"),
    ],
)
def test_bad_options_are_refused_before_any_request(tokentail, mock, options, words):
    server = mock()
    done = tokentail("run", server.url, *options)
    assert (done.returncode, words in done.stderr, server.seen) == (2, True, [])
