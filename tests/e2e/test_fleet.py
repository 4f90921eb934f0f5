"""Replicas behind a real nginx, and one load spread over several URLs."""

import collections
import json

import pytest
import test_transports
from browser import browser, report, visit  # noqa: F401
from client import tool
from playwright.sync_api import expect

# ruff: noqa: F811  (the fixtures above are named again as arguments)

daemon = test_transports.daemon
BALANCER = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  upstream fleet {{ {servers} }}
  server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://fleet; proxy_http_version 1.1;
    proxy_buffering off; add_header X-Upstream $upstream_addr; }} }} }}"""
LOAD = ("-c", 8, "-n", 32, "--max-tokens", "20-30")


@pytest.fixture
def balancer(daemon):
    def start(*replicas):
        def configure(folder, port):
            servers = "".join(f"server 127.0.0.1:{replica.port};" for replica in replicas)
            (folder / "nginx.conf").write_text(BALANCER.format(port=port, servers=servers))
            return [tool("nginx"), "-p", folder, "-e", "stderr", "-c", "nginx.conf"]

        return f"http://127.0.0.1:{daemon(configure)}"

    return start


@pytest.fixture
def replica(sim):
    return lambda gap, *more: sim("--slots", 16, "--ttft", "1ms", "--gap", gap, *more)


def states(summary):
    return {each["name"]: each["state"] for each in summary["replicas"]}


def test_a_header_names_the_slow_replica_everywhere(tokentail, replica, balancer, report, visit):
    quick, slow = replica("11ms"), replica("40ms")
    run = tokentail.run(balancer(quick, slow), *LOAD, "--replica-header", "x-upstream")
    name = f"127.0.0.1:{slow.port}"
    assert states(run.summary) == {name: "slow", f"127.0.0.1:{quick.port}": "even"}
    sources = {line["id"]: line["name"] for line in run.lines("source")}
    there = [request for request in run.requests if sources[request["source"]] == name]
    salt = run.lines("protocol")[0]["salt"]
    assert {f"{salt}-{request['id']}" for request in there} == {line["id"] for line in slow.truth(len(there))}
    first = json.loads(tokentail("why", run.path, "--json").stdout)["causes"][0]
    assert (first["id"], first["source"]) == ("uneven-replicas", name)
    assert name in tokentail("show", run.path).stdout
    expect(visit(report(run.path)).locator("#replicas tbody tr").first).to_contain_text(f"{name}✕slow")


def test_a_header_that_never_comes_is_a_warning(tokentail, replica):
    assert "no-replica-header" in tokentail.once(replica("1ms").url, "--replica-header", "X-Pod").warnings


def test_a_load_is_spread_evenly_as_one_group(tokentail, replica):
    servers = [replica("1ms") for _ in range(3)]
    run = tokentail.run(*(server.url for server in servers), "--spread", "-c", 3, "-n", 12, "--max-tokens", 3)
    assert run.summary["requests"]["ok"] == 12
    assert [len(server.truth(5)) for server in servers] == [5, 5, 5]
    assert {each["name"]: each["ok"] for each in run.summary["replicas"]} == {s.url: 4 for s in servers}


def test_a_session_stays_on_its_replica(tokentail, replica):
    run = tokentail.run(
        replica("1ms").url, replica("1ms").url, "--spread", "--turns", 3, "-n", 4, "--max-tokens", 3
    )
    sources = collections.defaultdict(set)
    for request in run.requests:
        if "session" in request:
            sources[request["session"]].add(request["source"])
    assert sorted(map(len, sources.values())) == [1, 1, 1, 1]
    assert [each["misrouted_tokens"] < 50 for each in run.summary["replicas"]] == [True, True]


def test_a_sweep_can_be_spread(tokentail, replica):
    urls = replica("1ms").url, replica("1ms").url
    options = ("--vary", "streams=1,2", "-n", 6, "--max-tokens", 3, "--cool-down", "0s", "--json")
    groups = json.loads(tokentail("sweep", *urls, "--spread", *options).stdout)["groups"]
    assert [[each["ok"] for each in group["replicas"]] for group in groups] == [[3, 3], [3, 3]]
    assert "give --spread" in tokentail("sweep", *urls).stderr


def test_only_replicas_of_one_model_can_share_a_load(tokentail, replica):
    result = tokentail("run", replica("1ms").url, replica("1ms", "--model", "other").url, "--spread")
    assert result.returncode == 2 and "target 2 has other" in result.stderr
    assert "two or more URLs" in tokentail("run", replica("1ms").url, "--spread").stderr


def test_turns_that_a_balancer_scatters_miss_the_cache(tokentail, replica, balancer):
    servers = [replica("1ms", "--prefix-cache", 100000, "--prefill-rate", 4000) for _ in range(3)]
    load = (
        "--turns",
        3,
        "-n",
        2,
        "--prompt-tokens",
        500,
        "--max-tokens",
        3,
        "--replica-header",
        "X-Upstream",
    )
    why = json.loads(tokentail("why", tokentail.run(balancer(*servers), *load).path, "--json").stdout)
    (miss,) = [cause for cause in why["causes"] if cause["id"] == "prefix-cache-miss"]
    assert "another replica" in miss["evidence"] and "same replica" in miss["lever"]
    assert why["cache_misses"][0]["kind"] == "other-replica"
    assert sum(each["misrouted_tokens"] for each in why["replicas"]) > 2000
