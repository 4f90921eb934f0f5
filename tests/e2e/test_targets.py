"""How `run` gets from what was typed to a server, an API, a model and a key."""

import base64
import json
import socket

import pytest
from mocks import answer, reply, stream

KEY = "sk-test-0123456789abcdef"
OLLAMA_ANSWER = stream(b'{"message":{"content":"Hi"}}\n', b'{"done":true,"done_reason":"stop"}\n')


def listing(model, owner, **more):
    return reply(200, {"data": [{"id": model, "owned_by": owner, **more}]})


def ollama_pages(*models, loaded=()):
    def described(names):
        details = {"family": "llama", "quantization_level": "Q8_0"}
        return reply(200, {"models": [{"name": name, "details": details} for name in names]})

    return {
        "/v1/models": reply(200, {"data": [{"id": name, "owned_by": "library"} for name in models]}),
        "/api/version": reply(200, {"version": "0.24.0"}),
        "/api/tags": described(models),
        "/api/ps": described(loaded),
    }


def notes(run, *keys):
    return tuple(run.summary["server"][key] for key in keys)


def test_llama_server_is_recognised_and_asked_on_its_chat_route(tokentail, mock):
    props = {"default_generation_settings": {"n_ctx": 2048}, "build_info": "b1", "model_path": "/m-q4_0.gguf"}
    server = mock(gets={"/v1/models": listing("m-q4_0.gguf", "llamacpp"), "/props": reply(200, props)})
    run = tokentail.once(server.url)
    assert notes(run, "name", "version", "quantisation") == ("llama-server", "b1", "Q4_0")
    assert [(post.path, post.body["model"]) for post in server.posts] == [
        ("/v1/chat/completions", "m-q4_0.gguf")
    ]


@pytest.mark.parametrize(("loaded", "chosen"), [([], "first:latest"), (["second:1b"], "second:1b")])
def test_ollama_is_recognised_and_its_loaded_or_first_chat_model_chosen(tokentail, mock, loaded, chosen):
    server = mock(OLLAMA_ANSWER, ollama_pages("nomic-embed-text", "first:latest", "second:1b", loaded=loaded))
    run = tokentail.once(server.url)
    assert notes(run, "name", "version", "quantisation") == ("ollama", "0.24.0", "Q8_0")
    assert [(post.path, post.body["model"]) for post in server.posts] == [("/api/chat", chosen)]
    assert f"measuring {chosen}" in run.stderr


def test_ollama_with_no_model_is_told_to_pull_one(tokentail, mock):
    server = mock(gets=ollama_pages())
    assert "ollama pull" in tokentail.run(server.url, code=3).stderr
    assert not server.posts


def test_vllm_is_recognised(tokentail, mock):
    pages = {"/v1/models": listing("m", "vllm", max_model_len=512), "/version": reply(200, {"version": "9"})}
    run = tokentail.once(mock(gets=pages).url)
    assert notes(run, "name", "version", "context_tokens") == ("vllm", "9", 512)


@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/team/a", "/team/a/v1/chat/completions"),
        ("/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("/deployments/d/chat/completions?api-version=1", "/deployments/d/chat/completions?api-version=1"),
    ],
)
def test_a_url_may_be_an_origin_a_base_or_the_endpoint(tokentail, mock, transport, typed, asked):
    server = mock()
    tokentail.once(server.url + typed, *transport)
    assert [post.path for post in server.posts] == [asked]


@pytest.mark.parametrize(("path", "api"), [("/api/chat", "ollama"), ("/completion", "llamacpp")])
def test_an_endpoint_chooses_its_api_even_without_a_scheme(tokentail, sim, path, api):
    server = sim("--ttft", "1ms", "--gap", "0ms")
    tokentail.once(f"127.0.0.1:{server.port}{path}")
    assert server.truth(1)[0]["api"] == api


@pytest.mark.parametrize(
    ("name", "port"),
    [
        ("ollama", 11434),
        ("llamacpp", 8080),
        ("vllm", 8000),
        ("sglang", 30000),
        ("mlx", 8080),
        ("lmstudio", 1234),
    ],
)
def test_a_named_target_stands_for_its_usual_port(tokentail, mock, name, port):
    script = (OLLAMA_ANSWER, ollama_pages("m")) if name == "ollama" else ()
    try:
        server = mock(*script, port=port)
    except OSError:
        pytest.skip(f"port {port} is taken")
    tokentail.once(name)
    assert len(server.posts) == 1


def test_a_mistyped_target_is_not_taken_for_a_host(tokentail):
    assert "did you mean ollama?" in tokentail.run("olama", code=2).stderr


@pytest.mark.parametrize(("listening", "silent"), [("127.0.0.1", "::1"), ("::1", "127.0.0.1")])
def test_localhost_is_found_on_either_ip_version(tokentail, sim, transport, listening, silent):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    # Bound but not listening: it refuses, and no stranger can answer there.
    with socket.socket(socket.AF_INET6 if ":" in silent else socket.AF_INET) as held:
        held.bind((silent, 0))
        server = sim("--host", listening, "--port", held.getsockname()[1], "--ttft", "1ms", "--gap", "0ms")
        assert tokentail.once(f"http://localhost:{server.port}", *transport).summary["requests"]["ok"] == 1


def test_wait_holds_the_run_until_the_model_is_loaded(tokentail, mock):
    loading = [reply(503, {"error": {"message": "Loading model"}})] * 3
    server = mock(
        lambda _: loading[0] if loading else answer(),
        {"/health": lambda _: loading.pop() if loading else reply(200, {}), "/v1/models": listing("m", "x")},
    )
    assert "waiting" in tokentail.once(server.url, "--wait", "20s").stderr
    assert server.posts[0].body["model"] == "m"


def test_wait_ends_when_its_time_is_up(tokentail, closed_port):
    run = tokentail.once(f"http://127.0.0.1:{closed_port}", "--wait", "200ms", code=3)
    assert "not ready" in run.stderr
    assert run.errors == {"unreachable": 1}


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ({"TOKENTAIL_API_KEY": KEY, "OPENAI_API_KEY": "another-key"}, []),
        ({"OPENAI_API_KEY": KEY}, []),
        ({"MINE": KEY, "TOKENTAIL_API_KEY": "another-key"}, ["--key-env", "MINE"]),
        ({"TOKENTAIL_API_KEY": "another-key"}, ["-H", f"Authorization: Bearer {KEY}"]),
    ],
    ids=["ours", "usual", "named", "header"],
)
def test_the_most_specific_key_is_sent(tokentail, mock, env, options):
    server = mock()
    tokentail.once(server.url, *options, env=env)
    assert server.posts[0].headers.get_all("Authorization") == [f"Bearer {KEY}"]


def test_a_password_in_the_url_is_sent_as_basic_auth(tokentail, mock):
    server = mock()
    tokentail.once(server.url.replace("//", "//ann:p%40ss@"))
    assert server.posts[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ann:p@ss").decode()


@pytest.mark.parametrize("host", ["model.invalid", "127.0.0.1"])
def test_a_server_behind_a_proxy_gets_no_usual_key_and_is_not_this_machine(
    tokentail, mock, closed_port, host
):
    # The mock stands as the proxy and answers by itself, so the host is never looked up or contacted.
    proxy = mock()
    run = tokentail.once(f"http://{host}:{closed_port}", "--proxy", proxy.url, env={"OPENAI_API_KEY": KEY})
    assert {seen.headers["Authorization"] for seen in proxy.seen} == {None}
    assert run.summary["machine"]["describes"] == "client"


@pytest.mark.parametrize("place", ["environment", "header", "query", "password", "extra"])
def test_a_key_is_never_printed_or_stored_even_when_the_server_echoes_it(tokentail, mock, place):
    server = mock(lambda seen: reply(401, {"error": f"bad {KEY} in {seen.headers['Authorization']}"}))
    arguments = {
        "environment": [server.url],
        "header": [server.url, "-H", f"X-Api-Key: {KEY}"],
        "query": [f"{server.url}/v1/chat/completions?key={KEY}"],
        "password": [server.url.replace("//", f"//ann:{KEY}@")],
        "extra": [server.url, "--extra", json.dumps({"api_key": KEY})],
    }[place]
    env = {"TOKENTAIL_API_KEY": KEY} if place == "environment" else {}
    run = tokentail.once(*arguments, "--keep-text", "--label", f"note={KEY}", env=env, code=3)
    everything = run.stdout + run.stderr + run.path.read_text() + tokentail("show", run.path).stdout
    assert "HTTP 401: bad" in everything
    assert KEY not in everything
    assert base64.b64encode(f"ann:{KEY}".encode()).decode() not in everything


@pytest.mark.parametrize("password", [KEY, "abc"])
def test_a_proxys_password_is_never_printed_or_stored(tokentail, closed_port, password):
    address = f"127.0.0.1:{closed_port}"
    run = tokentail.once(f"http://{address}", "--proxy", f"htp://ann:{password}@{address}", code=3)
    assert "proxy" in run.summary["errors"][0]["message"]
    assert f":{password}@" not in run.stdout + run.stderr + run.path.read_text()


def test_mlx_is_known_whatever_its_model_is_called(tokentail, mock):
    headers = "Server: BaseHTTP/0.6 Python/3.12\r\nAccess-Control-Allow-Methods: *\r\n"
    listing = reply(200, {"data": [{"id": "other/cached"}, {"id": "/models/tiny"}]}, headers=headers)
    run = tokentail.run(mock(gets={"/v1/models": listing}).url, "-n", 1)
    assert (run.summary["server"]["name"], run.summary["server"]["model"]) == ("mlx", "default_model")
