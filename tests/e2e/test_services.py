"""Every API and hosted target, always on loopback. tests/unit/test_targets.c has the real addresses."""

import pytest
from mocks import answer, reply

KEY, OTHER_KEY = "sk-test-0123456789abcdef", "sk-other-0123456789abcdef"
APIS = [
    "openai",
    "completions",
    "responses",
    "anthropic",
    "gemini",
    "bedrock",
    "ollama",
    "llamacpp",
    "tgi",
    "triton",
]
CHAT, BEARER = "/v1/chat/completions", "Authorization"
# The variable of its key, the header for it, its API, and the route under a bare base URL.
SERVICES = {
    "openai": ("OPENAI_API_KEY", BEARER, "openai", CHAT),
    "azure": ("AZURE_OPENAI_API_KEY", "api-key", "openai", "/openai" + CHAT),
    "anthropic": ("ANTHROPIC_API_KEY", "x-api-key", "anthropic", "/v1/messages"),
    "gemini": (
        "GEMINI_API_KEY",
        "x-goog-api-key",
        "gemini",
        "/v1beta/models/m:streamGenerateContent?alt=sse",
    ),
    "vertex": (
        "GOOGLE_API_KEY",
        "x-goog-api-key",
        "gemini",
        "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse",
    ),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", BEARER, "bedrock", "/model/m/converse-stream"),
    "groq": ("GROQ_API_KEY", BEARER, "openai", "/openai" + CHAT),
    "cerebras": ("CEREBRAS_API_KEY", BEARER, "openai", CHAT),
    "openrouter": ("OPENROUTER_API_KEY", BEARER, "openai", "/api" + CHAT),
    "together": ("TOGETHER_API_KEY", BEARER, "openai", CHAT),
    "deepseek": ("DEEPSEEK_API_KEY", BEARER, "openai", CHAT),
}
AWS = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": KEY, "AWS_REGION": "eu-west-1"}


@pytest.mark.parametrize("api", APIS)
def test_each_api_is_measured_as_the_sim_wrote_it(tokentail, sim, api):
    server = sim("--ttft", "2ms", "--gap", "1ms")
    run = tokentail.once(server.url, "--api", api, "--max-tokens", 6, "--keep-text")
    (request,), (truth,) = run.requests, server.truth(1)
    assert (truth["api"], request["answer"]) == (api, "This answer comes from a simulated")
    assert len(request["chunks"]["after_due_us"]) == len(truth["written_us"]) == 6
    assert run.summary["tokens"]["source"] == ("chunks" if api == "triton" else "server")
    assert request.get("prompt_tokens") == (None if api == "triton" else truth["prompt_tokens"])


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_gets_its_own_key_on_its_own_route_and_no_probe(tokentail, mock, sim, name):
    variable, header, api, path = SERVICES[name]
    server = mock(reply(401, {"error": f"bad key {KEY}"}))
    env = {others[0]: OTHER_KEY for others in SERVICES.values() if others[0] != "GOOGLE_API_KEY"}
    env |= {"TOKENTAIL_API_KEY": OTHER_KEY, variable: KEY}
    run = tokentail.once(f"{name}#m", "--base-url", server.url, "--no-watch", env=env, code=3)
    (seen,) = server.seen
    assert (seen.path, seen.headers[header].removeprefix("Bearer ")) == (path, KEY)
    assert OTHER_KEY not in str(seen.headers)
    assert KEY not in run.stdout + run.stderr + run.path.read_text()

    stand_in = sim("--ttft", "1ms", "--gap", "0ms")
    tokentail.once(name, "--model", "m", "--base-url", stand_in.url, env={variable: KEY})
    assert stand_in.truth(1)[0]["api"] == api


@pytest.mark.parametrize(
    "model", ["us.vendor.model-v1:0", "arn:aws:bedrock:eu-west-1:1:inference-profile/a b"]
)
@pytest.mark.parametrize(("token", "query"), [(None, ""), ("session/" * 12 + "=", "?b=2&a-b=&a=1")])
def test_a_signature_is_the_one_that_botocore_makes(tokentail, mock, transport, model, token, query):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    server = mock(lambda seen: reply(403, {"Message": f"bad {seen.headers}"}))
    secret = KEY * 3 if token else KEY
    env = AWS | {"AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": token or ""}
    run = tokentail.once(f"bedrock#{model}", "--base-url", server.url + query, *transport, env=env, code=3)
    (seen,) = server.posts
    covered = {name: seen.headers[name] for name in ("Content-Type", "X-Amz-Date")} | (
        {"X-Amz-Security-Token": token} if token else {}
    )
    request = AWSRequest("POST", server.url + seen.path, covered, seen.raw_body)
    request.context["timestamp"] = covered["X-Amz-Date"]
    signer = SigV4Auth(Credentials("AKIDEXAMPLE", secret, token), "bedrock", "eu-west-1")
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    names = signer.signed_headers(signer.headers_to_sign(request))
    assert "%3A" in seen.path
    assert seen.headers["X-Amz-Security-Token"] == token
    fields = f"Credential={signer.scope(request)}, SignedHeaders={names}, Signature={signature}"
    assert seen.headers["Authorization"] == f"AWS4-HMAC-SHA256 {fields}"
    assert "session/" not in run.stdout + run.stderr + run.path.read_text()


@pytest.mark.parametrize("name", ["openai", "anthropic", "bedrock"])
def test_no_key_follows_a_redirect_and_nothing_is_retried(tokentail, mock, transport, name):
    elsewhere = mock(answer())
    server = mock(reply(307, "", headers=f"Location: {elsewhere.url}/v1/messages\r\n"))
    env = AWS | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    run = tokentail.once(f"{name}#m", "--base-url", server.url, *transport, env=env, code=3)
    assert (run.errors, len(server.posts), elsewhere.seen) == ({"redirect": 1}, 1, [])


def test_a_base_url_from_the_environment_is_announced(tokentail, mock):
    server = mock()
    run = tokentail.once("openai#m", env={"OPENAI_BASE_URL": server.url + "/team"})
    assert "OPENAI_BASE_URL" in run.stderr
    assert server.posts[0].path == "/team/chat/completions"


def test_triton_is_recognised_and_needs_a_model(tokentail, mock):
    server = mock(reply(400, {"error": "no"}), {"/v2": reply(200, {"name": "triton", "version": "2.60"})})
    assert "--model" in tokentail.once(server.url, code=2).stderr
    tokentail.once(server.url + "#vllm_model", code=3)
    assert [post.path for post in server.posts] == ["/v2/models/vllm_model/generate_stream"]
