"""--host, through a stand-in for ssh whose machines are folders of this one."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from client import PATIENCE_S, wait_for
from conftest import Sim
from mocks import answer, reply

ENDLESS = ("--duration", "10m", "--warmup", 0, "--max-tokens", 4)


class Machines:
    def __init__(self, folder, binary):
        self.folder, self.binary = folder, binary
        ssh = folder / "ssh"
        ssh.write_text(
            f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).with_name("stand_in_ssh.py")}" "$@"\n'
        )
        ssh.chmod(0o755)
        self.env = {"MACHINES": str(folder), "PATH": f"{folder}:{os.environ['PATH']}", "TOKENTAIL_SSH": ""}

    def add(self, name, script=None):
        """With a script, that is its tokentail."""
        program = self.folder / name / ".local/bin/tokentail"
        program.parent.mkdir(parents=True)
        if script:
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        else:
            program.symlink_to(self.binary)
        return self.folder / name

    def lines(self, name, file):
        path = self.folder / name / file
        return path.read_text().splitlines() if path.exists() else []

    def pids(self, name):
        """Of the last ssh, and of its watcher."""
        return [int(pid) for pid in self.lines(name, "pids")[-1].split()]


@pytest.fixture
def machines(tmp_path_factory, binary):
    if shutil.which("tokentail", path="/usr/bin:/bin"):
        pytest.skip("an installed tokentail would be found before the one under test")
    return Machines(tmp_path_factory.mktemp("machines"), binary)


@pytest.fixture
def replica(binary, tmp_path_factory):
    """Starts the sim under another program's name."""
    folder, started = tmp_path_factory.mktemp("replicas"), []
    for name in ("llama-server", "tritonserver", "nginx"):
        (folder / name).symlink_to(binary)

    def start(name="llama-server"):
        started.append(Sim([folder / name, "sim", "--port", "0"], None))
        return started[-1]

    yield start
    for server in started:
        server.stop()


def hosts(run):
    return [line for line in run.lines("source") if line["role"] == "host"]


def samples(run, source):
    return [line for line in run.lines("sample") if line["source"] == source["id"]]


def watched(run, source):
    return [line for line in run.lines("watched") if line["source"] == source["id"]][-1]


def by_pid(run):
    return {watched(run, host).get("pid"): host for host in hosts(run)}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_the_process_on_the_urls_port_is_watched_there_and_not_here(tokentail, sim, machines):
    machines.add("box")
    server = sim("--gap", "20ms")
    run = tokentail.once(server.url, "--host", "me@box", env=machines.env)
    (host,) = hosts(run)
    assert (host["name"], host["part_of"], host["addresses"]) == ("box", 0, f"*:{server.port}")
    assert host["machines"].split()[0] == "box"
    assert socket.gethostname() in [*host["machines"].split(), "localhost"]
    assert host["settings"]["ram_bytes"] == run.lines("tokentail-run")[0]["machine"]["ram_bytes"]
    assert watched(run, host)["pid"] == server.process.pid
    assert not any(line.get("local") for line in run.lines("server"))
    assert not any("lost" in line for line in samples(run, host))
    assert not any(map(is_running, machines.pids("box")))


def test_the_samples_cover_the_run_on_a_clock_within_its_stated_error(tokentail, sim, machines):
    machines.add("box")
    run = tokentail.once(sim().url, "--host", "box", env=machines.env)
    (host,), (request,) = hosts(run), run.requests
    # The watcher's clock is this machine's monotonic one, less a microsecond.
    true_us = run.lines("tokentail-run")[0]["started_monotonic_us"] - 1
    assert abs(host["clock_offset_us"] - true_us) <= host["clock_error_us"]
    times = [line["at_us"] - host["clock_offset_us"] for line in samples(run, host)]
    assert 0 < times[0] <= request["due_us"]
    assert request["end_us"] - host["clock_error_us"] <= times[-1] <= run.lines("end")[0]["at_us"]


def test_the_remote_command_is_the_same_whatever_is_asked(tokentail, sim, machines):
    machines.add("box")
    server = sim()
    tokentail.once(server.url, "--host", "box", env=machines.env)
    odd = "$(touch made); touch made"
    options = ("--pid", server.process.pid, "--model-file", odd)
    run = tokentail.once(sim().url, "--host", "box", *options, env=machines.env)
    first, second = machines.lines("box", "tries")
    assert first == second
    assert not list(machines.folder.rglob("made"))
    assert list(by_pid(run)) == [server.process.pid]
    assert f"could read {odd}" in run.stderr


@pytest.mark.parametrize("destination", ["-oProxyCommand=x", "me@-x", "a b", "a;b", "$(x)", "ssh://", ""])
def test_what_is_no_destination_is_refused(tokentail, machines, closed_port, destination):
    done = tokentail("run", f"127.0.0.1:{closed_port}", f"--host={destination}", env=machines.env)
    assert done.returncode == 2
    assert "--host" in done.stderr


def test_a_lost_connection_is_a_hole_in_the_same_source(tokentail, sim, machines):
    machines.add("box")
    run = tokentail.start(sim("--gap", "1ms").url, *ENDLESS, "--host", "box", env=machines.env)
    wait_for(lambda: any(line.get("server_cpu_us") for line in run.lines("sample")))
    os.kill(machines.pids("box")[1], signal.SIGKILL)
    wait_for(lambda: any(line.get("lost") == 0 for line in run.lines("sample")))
    run.process.send_signal(signal.SIGINT)
    run.finish()
    (host,) = hosts(run)
    assert [line["lost"] for line in samples(run, host) if "lost" in line] == [1, 0]
    totals = [line["server_cpu_us"] for line in samples(run, host) if "server_cpu_us" in line]
    assert totals == sorted(totals)
    assert "closed by remote host" in watched(run, host)["trouble"]
    assert "lost the connection to box" in run.stderr
    assert not any(map(is_running, machines.pids("box")))


def test_a_machine_that_comes_up_late_is_lost_until_then(tokentail, sim, machines):
    refusal = machines.add("box") / "refusal"
    refusal.write_text("ssh: connect to host box port 22: Connection refused")
    run = tokentail.start(sim().url, *ENDLESS, "--host", "box", env=machines.env)
    wait_for(lambda: run.requests)
    refusal.unlink()
    wait_for(lambda: any(line.get("lost") == 0 for line in run.lines("sample")))
    run.process.send_signal(signal.SIGINT)
    (host,) = hosts(run.finish())
    first = samples(run, host)[0]
    assert (first["lost"], first["at_us"]) == (1, host["clock_offset_us"])
    assert "Connection refused" in run.stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo \"tokentail: there is no command 'watch'\" >&2; exit 2", "too old; install this release"),
        ("echo 'libjansson.so.4: cannot open shared object file' >&2; exit 127", "libjansson"),
        ("head -c 100000 /dev/zero; cat >/dev/null", "a line of over 64 KiB"),
        ("""echo '{"kind":"tokentail-run","version":1}'; echo oops; cat >/dev/null""", "not JSON"),
        (None, "no tokentail; install this release there, or copy this program to ~/.local/bin"),
    ],
    ids=["old", "broken", "long-line", "not-json", "missing"],
)
def test_a_machine_that_cannot_be_watched_says_why_and_ends_nothing(tokentail, sim, machines, script, words):
    home = machines.add("bad", script)
    if not script:
        if shutil.which("tokentail", path="/usr/local/bin:/opt/homebrew/bin"):
            pytest.skip("tokentail is installed here")
        shutil.rmtree(home / ".local")
    machines.add("good")
    run = tokentail.once(sim().url, "--host", "bad", "--host", "good", env=machines.env)
    named = {host["name"]: host for host in hosts(run)}
    assert words in run.stderr
    assert words in watched(run, named["bad"])["trouble"]
    assert [line["lost"] for line in samples(run, named["bad"])] == [1]
    assert "trouble" not in watched(run, named["good"])


def test_a_refused_login_is_not_tried_again(tokentail, sim, machines):
    (machines.add("locked") / "refusal").write_text("me@locked: Permission denied (publickey).")
    (machines.add("down") / "refusal").write_text("ssh: connect to host down port 22: Connection refused")
    run = tokentail.start(sim().url, *ENDLESS, "--host", "locked", "--host", "down", env=machines.env)
    wait_for(lambda: len(machines.lines("down", "tries")) >= 3)
    run.process.send_signal(signal.SIGINT)
    assert run.finish().stderr.count("cannot watch") == 2
    assert len(machines.lines("locked", "tries")) == 1


def test_a_missing_ssh_is_named(tokentail, sim, tmp_path):
    run = tokentail.once(sim().url, "--host", "box", env={"TOKENTAIL_SSH": str(tmp_path / "absent")})
    assert f"cannot start {tmp_path / 'absent'}" in run.stderr


def test_nothing_outlives_a_client_that_is_killed(tokentail, sim, machines):
    machines.add("box")
    run = tokentail.start(sim().url, *ENDLESS, "--host", "box", env=machines.env)
    wait_for(lambda: run.requests)
    assert all(map(is_running, machines.pids("box")))
    run.process.kill()
    wait_for(lambda: not any(map(is_running, machines.pids("box"))))


def test_a_watcher_whose_input_falls_silent_ends(tokentail):
    watcher = tokentail.spawn("watch", "--silence", "50ms", stdin=subprocess.PIPE)
    assert watcher.wait(PATIENCE_S) == 2
    assert "silent" in watcher.stderr.read()
    assert [json.loads(line)["kind"] for line in watcher.stdout] == ["tokentail-run", "end"]


def test_behind_a_tunnel_each_model_server_of_the_urls_kind_is_a_source(tokentail, mock, machines, replica):
    machines.add("box")
    first, second, other_kind = replica(), replica(), replica("tritonserver")
    # This process listens on the URL's port, as a stranger could on the far machine.
    tunnel = mock(answer(), {"/v1/models": reply(200, {"data": [{"id": "m", "owned_by": "llamacpp"}]})})
    found = by_pid(tokentail.once(tunnel.url, "--host", "box", env=machines.env))
    assert other_kind.process.pid not in found
    for server in (first, second):
        assert found[server.process.pid]["addresses"] == f"*:{server.port}"


def test_a_balancer_on_the_urls_port_is_passed_over(tokentail, machines, replica):
    machines.add("box")
    balancer, server = replica("nginx"), replica()
    found = by_pid(tokentail.once(balancer.url, "--host", "box", env=machines.env))
    assert server.process.pid in found
    assert balancer.process.pid not in found


def test_a_page_of_metrics_names_a_further_server_but_no_exporter(tokentail, sim, machines, replica):
    machines.add("box")
    asked, named, _unnamed, exporter = replica(), replica(), replica(), sim()
    pages = [word for server in (named, exporter) for word in ("--metrics", f"{server.url}/metrics")]
    run = tokentail.once(asked.url, "--host", "box", *pages, env=machines.env)
    assert set(by_pid(run)) == {asked.process.pid, named.process.pid}


def test_each_process_goes_to_the_target_with_its_port(tokentail, sim, machines):
    machines.add("box")
    servers, path = [sim("--gap", "1ms", "--ttft", "1ms") for _ in range(2)], tokentail.folder / "both.jsonl"
    load = ("-n", 2, "--rounds", 2, "--max-tokens", 4, "-o", path)
    tokentail("compare", *(server.url for server in servers), "--host", "box", *load, env=machines.env)
    sources = [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == "source"]
    owners = {
        line["addresses"]: sources[line["part_of"]]["name"] for line in sources if line["role"] == "host"
    }
    assert owners == {f"*:{server.port}": server.url for server in servers}


def add_weights(home):
    header = json.dumps({"w": {"dtype": "F16", "shape": [64, 64], "data_offsets": [0, 8192]}}).encode()
    (home / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8192))


def test_the_floor_is_of_the_file_there_and_the_fastest_machine(tokentail, sim, machines):
    for name, rate in (("slow", 1000), ("fast", 2000)):
        # A busy machine measures no bandwidth, so the watcher's own figure is overridden.
        ending = f',"bandwidth_bytes_per_s":{rate}}}'
        rewrite = f"""case $line in '{{"kind":"server"'*) line="${{line%?}}"'{ending}';; esac"""
        script = f'"{machines.binary}" watch | while read -r line; do {rewrite}; printf "%s\\n" "$line"; done'
        add_weights(machines.add(name, script))
    machines.add("empty")

    def floor(*names):
        options = [word for name in names for word in ("--host", name)]
        run = tokentail.once(sim().url, *options, "--model-file", "model.safetensors", env=machines.env)
        return [run.lines("server")[-1].get(key) for key in ("bytes_per_token", "bandwidth_bytes_per_s")]

    assert floor("fast", "slow") == [8192, 2000]
    assert floor("fast", "empty") == [8192, None]


@pytest.mark.skipif(sys.platform != "linux", reason="NVML is loaded only on Linux")
def test_each_gpu_there_is_a_source_and_gives_the_bandwidth(tokentail, sim, machines, nvml):
    server = sim()
    gpus = nvml(NAME="NVIDIA H100 80GB HBM3", GPUS=2, SERVER_MB=9000, SERVER_PID=server.process.pid)
    variables = shlex.join(f"{name}={value}" for name, value in gpus.items())
    add_weights(machines.add("box", f'exec env {variables} "{machines.binary}" watch'))
    run = tokentail.once(server.url, "--host", "box", "--model-file", "model.safetensors", env=machines.env)
    (host,), parts = hosts(run), [line for line in run.lines("source") if line["role"] == "gpu"]
    assert len({part["name"] for part in parts}) == 2
    for part in parts:
        assert (part["part_of"], part["machines"], part["addresses"]) == (
            0,
            host["machines"],
            host["addresses"],
        )
        assert samples(run, part)[0]["gpu_server_bytes"]
    assert run.lines("server")[-1]["bandwidth_bytes_per_s"] == 2 * 3350e9


def test_a_sweep_watches_its_machine_once(tokentail, sim, machines):
    machines.add("box")
    server, path = sim("--gap", "1ms", "--ttft", "1ms"), tokentail.folder / "sweep.jsonl"
    load = ("--vary", "streams=1,2", "-n", 2, "--max-tokens", 4, "--cool-down", 0, "-o", path)
    assert tokentail("sweep", server.url, "--host", "box", *load, env=machines.env).returncode == 0
    assert len(machines.lines("box", "tries")) == 1
    assert f'"pid":{server.process.pid},' in path.read_text()
