"""Model files as targets, against a stand-in driver and stand-in runtimes."""

import json
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from client import wait_for

STAND_IN = Path(__file__).with_name("stand_in_driver.py")
DRIVERS = Path(__file__).parents[2] / "drivers"


class Model:
    """The file in which the stand-in keeps its truth."""

    def __init__(self, path):
        self.path = path

    def arguments(self, **options):
        words = [word for item in options.items() for word in ("--driver-option", "{}={}".format(*item))]
        return [self.path, "--driver", STAND_IN, "--python", sys.executable, "--no-watch", *words]

    def lines(self, key, value=None):
        whole = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [line for line in map(json.loads, whole) if key in line and value in (None, line[key])]

    def is_gone(self):
        pids = [str(pid) for line in self.lines("pids") for pid in line["pids"]]
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True)
        return all(state.startswith("Z") for state in states.stdout.split())


@pytest.fixture
def model(tmp_path):
    """However a test ends the run, neither the driver nor its own child may be left."""
    model = Model(tmp_path / "tiny.bin")
    yield model
    wait_for(model.is_gone)


def test_chunks_carry_the_drivers_own_stamps_and_counts(tokentail, model):
    run = tokentail.run(*model.arguments(together=3), "-n", 6, "-c", 3, "--warmup", 0, "--keep-text")
    origin_us = run.lines("tokentail-run")[0]["started_monotonic_us"]
    numbers = set()
    for request in run.requests:
        numbers.add(number := request["answer"].count("!") // 3)
        true_us = [t["at_us"] for t in model.lines("event", "token") if t["id"] == number and t["text"]]
        chunks = request["chunks"]
        assert [origin_us + request["due_us"] + us for us in chunks["after_due_us"]] == true_us
        assert chunks["tokens"] == [1, 2, 1]
        assert (request["cached_tokens"], request["peak_memory_bytes"]) == (2, 5000)
    assert numbers == {1, 2, 3, 4, 5, 6}
    assert run.summary["tokens"] == run.summary["tokens"] | {"prompt": 54, "output": 24, "source": "server"}
    assert run.summary["timing"]["clock"] == "driver"
    assert model.lines("op", "load")[0]["streams"] == 3


def test_settings_reach_the_driver_and_the_run_file(tokentail, model):
    flags = ["--model-threads", 2, "--context", 512, "--driver-option", "Context = 256", "--fixed-length"]
    flags += ["--driver-option", "api-key=sk-0123456789abcdef"]
    run = tokentail.once(*model.arguments(), *flags, "--prompt", "a\nb", "--max-tokens", 9)
    given = {"threads": "2", "context": "256", "api_key": "sk-0123456789abcdef"}
    assert model.lines("op", "load")[0]["options"] == given
    messages = [{"role": "user", "content": "a\nb"}]
    wanted = {"max_tokens": 9, "temperature": 0, "ignore_eos": True, "messages": messages}
    assert model.lines("op", "generate")[0]["request"] == wanted
    protocol, server = run.lines("protocol")[0], run.lines("server")[-1]
    assert protocol["driver_options"] == given | {"api_key": "[hidden]", "depth": 3}
    assert (protocol["transport"], protocol["model"], protocol["max_tokens"]) == ("driver", "tiny.bin", 9)
    assert server == server | {"name": "stand-in", "version": "1.2", "load_us": 1500, "slots": 4}


def test_a_targets_own_options_outrank_the_flags(tokentail, model):
    path, *flags = model.arguments(batch=1)
    tokentail.once(f"{path}#batch=2#kv-type=q8_0", *flags)
    assert model.lines("op", "load")[0]["options"] == {"batch": "2", "kv_type": "q8_0"}


def test_a_prompt_larger_than_the_pipe_arrives_whole(tokentail, model, tmp_path):
    messages = [{"role": "user", "content": "word " * 100_000}]
    (tmp_path / "prompts.json").write_text(json.dumps([{"messages": messages}], indent=2))
    tokentail.once(*model.arguments(), "--prompts", "prompts.json")
    assert model.lines("op", "generate")[0]["request"]["messages"] == messages


@pytest.mark.parametrize("when", ["load", "request1"])
def test_a_flood_of_logs_and_unknown_events_do_no_harm(tokentail, model, when):
    assert "chatter" not in tokentail.once(*model.arguments(fault="noisy", when=when)).stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash", "died of signal 9"),
        ("exit", "exited with code 7"),
        ("garble", "outside its protocol: Loading weights"),
        ("half", "garbled"),
        ("endless", "over the limit of 32 MiB"),
        ("wall-clock", "CLOCK_MONOTONIC"),
        ("backwards", "out of order"),
        ("fail", "no such runtime"),
    ],
)
def test_a_broken_driver_fails_the_rest_and_keeps_what_was_measured(tokentail, model, fault, words):
    run = tokentail.run(*model.arguments(fault=fault, when="request2"), "-n", 3, "--warmup", 0, code=3)
    assert [request["outcome"] for request in run.requests] == ["ok", "failed", "failed"]
    assert all(words in request["message"] for request in run.requests[1:])
    assert "out of cheese" in run.stderr
    assert "\x1b" not in run.stderr
    assert "private" not in run.path.read_text()


def test_an_error_fails_one_request_alone(tokentail, model):
    run = tokentail.run(*model.arguments(fault="error", when="request1"), "-n", 2, "--warmup", 0, code=3)
    assert [request["outcome"] for request in run.requests] == ["failed", "ok"]
    assert run.requests[0]["message"] == "no room in the context"


def test_a_request_that_times_out_is_cancelled_in_the_driver(tokentail, model):
    arguments = model.arguments(fault="ignore", when="request1")
    assert tokentail.once(*arguments, "--timeout", "200ms", "--wait", "20s", code=3).errors == {"timeout": 1}
    assert model.lines("op", "cancel") == [{"op": "cancel", "id": 1}]


def test_a_driver_that_will_not_leave_is_killed(tokentail, model):
    assert tokentail.once(*model.arguments(fault="hang", when="end")).summary["requests"]["ok"] == 1


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"fault": "crash"}, 3, ["died of signal 9", "out of cheese"]),
        ({"fault": "garble"}, 3, ["outside its protocol"]),
        ({"fault": "fail"}, 3, ["no such runtime", "out of cheese"]),
        ({"fault": "fail", "usage": "yes"}, 2, ["no such runtime\n  next: install it"]),
        ({"fault": "none", "protocol": 2}, 2, ["does not speak protocol 1"]),
    ],
)
def test_a_failed_load_is_explained(tokentail, model, options, code, words):
    run = tokentail.once(*model.arguments(when="load", **options), code=code)
    assert [part for part in words if part not in run.stderr] == []
    assert not run.path.exists()


def test_a_load_that_hangs_times_out(tokentail, model):
    run = tokentail.once(*model.arguments(fault="hang", when="load"), "--timeout", "300ms", code=3)
    assert "did not load the model within 300 ms" in run.stderr


@pytest.mark.parametrize("when", ["load", "request1"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_signal_to_tokentail(tokentail, model, when, number):
    run = tokentail.start(*model.arguments(fault="hang", when=when), "-n", 1, "--warmup", 0)
    wait_for(lambda: model.lines("hangs"))
    assert not model.is_gone()
    run.process.send_signal(number)
    run.process.communicate(timeout=20)
    wait_for(model.is_gone)
    if (when, number) == ("request1", signal.SIGINT):
        assert [request["outcome"] for request in run.requests] == ["cancelled"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.GGUF"], "cannot read the model absent.GGUF"),
        (["x.gguf#driver=mlxx"], "did you mean --driver mlx?"),
        (["mlx:x", "--no-stream"], "--no-stream is for servers"),
        (["mlx:"], "no model is named"),
        (["x.gguf", "--driver", "libllamma"], "did you mean --driver libllama?"),
        (["mlx:x", "--python", "/no/python"], "cannot start /no/python"),
        (["mlx:x", "--driver-option", "threads"], "needs a name and a value"),
        (["mlx:x", "--gpu-layers", "3"], "there is no option 'gpu_layers'"),
        (["mlx:x", "--kv-cap", "lots"], "kv_cap cannot be 'lots'"),
        (["mlx:x", "--kv-cap", "64", "--kv-bits", "4"], "cannot combine kv_cap and kv_bits"),
    ],
)
def test_bad_input_is_named(tokentail, arguments, words):
    assert words in tokentail.run(*arguments, code=2).stderr


@pytest.mark.parametrize(("driver", "package"), [("mlx", "mlx-lm"), ("llama-cpp-python", "llama-cpp-python")])
def test_an_installed_copy_finds_its_drivers_and_names_a_missing_runtime(binary, tmp_path, driver, package):
    prefix = tmp_path / "pre fix"
    shutil.copytree(DRIVERS, prefix / "libexec" / "tokentail")
    (prefix / "bin").mkdir()
    (tmp_path / "link").symlink_to(shutil.copy(binary, prefix / "bin"))
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare" / "bin" / "python"
    command = [tmp_path / "link", "run", __file__, "--driver", driver, "--python", python]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=30)
    assert done.returncode == 2
    assert f"next: {python} -m pip install " in done.stderr
    assert f" {package} (" in done.stderr


RUNTIME = """
import sys
sys.path.insert(0, {drivers!r})
from tokentail_driver import Runtime, serve

class Echo(Runtime):
    name, option_names = "echo", ()
    def __init__(self, options): print("a banner on standard output", flush=True)
    def load(self, model): return {{}}
    def generate(self, request, facts):
        for text in request.messages[0]["content"].split("|"):
            yield text if text != "boom" else 1 / 0

serve(Echo)
"""


@pytest.fixture
def echo(tmp_path):
    """A runtime on the shipped Python side of the protocol, whose tokens are the prompt's parts."""
    (tmp_path / "echo.py").write_text(RUNTIME.format(drivers=str(DRIVERS)))
    return ["any", "--driver", "echo.py", "--python", sys.executable, "--no-watch", "--keep-text"]


@pytest.mark.parametrize(
    ("prompt", "answer", "tokens", "finish"),
    [
        ("a||b|c", "abc", [1, 2, 1], "length"),
        ("a|bE|N|Dc|d", "ab", [1, 1], "stop"),
        ("a|E|N|x|y", "aENxy", [1, 3, 1], "length"),
    ],
)
def test_python_runtimes_hold_back_a_stop_sequence(tokentail, echo, prompt, answer, tokens, finish):
    request = tokentail.once(*echo, "--prompt", prompt, "--extra", 'stop=["END"]').requests[0]
    assert (request["answer"], request["chunks"]["tokens"], request["finish"]) == (answer, tokens, finish)


def test_python_runtimes_report_an_exception_and_an_unknown_field(tokentail, echo):
    run = tokentail.once(*echo, "--prompt", "a|boom", code=3)
    assert run.requests[0]["message"].startswith("ZeroDivisionError")
    assert "Traceback" in run.stderr
    assert (
        "no request field 'typo'" in tokentail.once(*echo, "--extra", "typo=1", code=3).requests[0]["message"]
    )


def test_why_runs_its_experiments_in_a_driver(tokentail, model):
    done = tokentail("why", *model.arguments(), "--prompt-tokens", 64, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    names = {experiment["id"] for experiment in result["experiments"]}
    assert {"prompt-length", "concurrency"} <= names
    assert "new-connection" not in names
    assert "send 20 requests" in done.stderr
    assert tokentail("why", result["file"], "--model-threads", 2).returncode == 2
