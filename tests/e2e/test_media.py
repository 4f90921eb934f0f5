"""Images and audio: what is sent, in whose form, and what is refused."""

import base64
import io
import json
import struct
import wave

import anthropic.types
import botocore.session
import botocore.validate
import google.genai.types
import ollama
import openai.types.chat
import openai.types.responses
import pydantic
import pytest
from mocks import reply

ONE_PIXEL_GIF = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


def files_in(seen):
    parts = next(message for message in seen.body["messages"] if message["role"] == "user")["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    clips = [part["input_audio"]["data"] for part in parts if "input_audio" in part]
    return [base64.b64decode(text.rpartition(",")[2], validate=True) for text in urls + clips]


def test_every_generated_file_is_new_and_of_the_size_asked(tokentail, mock, transport):
    server = mock()
    load = (server.url, "--images", "2x300x200:png", "--audio", "1.5s", "-n", 3, "-c", 2, *transport)
    run = tokentail.run(*load, "--threads", 2)
    tokentail.run(*load)
    sent = [files_in(seen) for seen in server.posts]
    assert len({file for files in sent for file in files}) == 2 * 4 * 3
    assert struct.unpack(">II", sent[0][0][16:24]) == (300, 200)
    with wave.open(io.BytesIO(sent[0][2])) as clip:
        assert (clip.getnframes(), clip.getframerate()) == (24000, 16000)
    assert (run.summary["images"], run.summary["audio_ms"]) == (6, 4500)


def fits(kind, value):
    return pydantic.TypeAdapter(kind).validate_python(value, extra="forbid")


def fits_converse(body):
    shape = botocore.session.get_session().get_service_model("bedrock-runtime").shape_for("Message")
    botocore.validate.validate_parameters(body["messages"][0], shape)
    return body["messages"][0]["content"]


def parts_fit(kind, key):
    return lambda body: [fits(kind, part) for part in body[key][0]["content"]]


SDK_CHECKS = {
    "openai": parts_fit(openai.types.chat.ChatCompletionContentPartParam, "messages"),
    "responses": parts_fit(openai.types.responses.ResponseInputContentParam, "input"),
    "anthropic": parts_fit(anthropic.types.ImageBlockParam | anthropic.types.TextBlockParam, "messages"),
    "gemini": lambda body: (
        google.genai.types.Content.model_validate_json(json.dumps(body["contents"][0])).parts
    ),
    "bedrock": fits_converse,
    "ollama": lambda body: [
        ollama.Message(**body["messages"][0] | {"images": None}),
        *(ollama.Image(value=image).model_dump() for image in body["messages"][0]["images"]),
    ],
}


@pytest.mark.parametrize("api", SDK_CHECKS)
def test_each_apis_own_sdk_takes_our_parts(tokentail, mock, sim, api):
    has_audio = api in ("openai", "gemini", "bedrock")
    load = ("--api", api, "--model", "m", "--images", "2x280x140", "--prompt", "Say", "--max-tokens", 16)
    load += ("--audio", "2s") * has_audio
    server = mock(reply(500, {}))
    tokentail.once(server.url, *load, code=3)
    assert len(SDK_CHECKS[api](server.posts[0].body)) == 3 + has_audio
    counted = tokentail.once(sim("--ttft", "1ms", "--gap", "100us").url, *load).summary["tokens"]["prompt"]
    assert counted == 2 * 10 * 5 + 1 + 50 * has_audio


def test_a_session_keeps_its_image_after_the_system_prompt(tokentail, mock):
    server = mock()
    tokentail.run(
        server.url, "--images", "32x32", "--turns", 2, "--prefix-tokens", 20, "-n", 2, "--warmup", 0
    )
    first, again, other, _ = map(files_in, server.posts)
    assert first == again != other
    assert server.posts[1].body["messages"][0]["role"] == "system"


def test_the_same_words_after_another_image_share_no_prefix(tokentail, mock):
    run = tokentail.run(mock().url, "--images", "32x32", "--prompt", "Describe this. " * 500, "-n", 3)
    assert not any(request.get("prefix_bytes") for request in run.requests)
    assert "prompts-repeat" not in run.warnings


def test_own_files_go_in_turn_and_their_names_are_not_kept(tokentail, mock):
    folder = tokentail.folder / "holiday"
    folder.mkdir()
    for name in ("a.GIF", "b"):
        (folder / name).write_bytes(ONE_PIXEL_GIF + name.encode())
    (folder / "notes.txt").write_text("no image")
    server = mock()
    run = tokentail.run(server.url, "--images", "holiday", "-n", 3, "--warmup", 0)
    assert [files_in(seen)[0].removeprefix(ONE_PIXEL_GIF) for seen in server.posts] == [
        b"a.GIF",
        b"b",
        b"a.GIF",
    ]
    assert b"data:image/gif;" in server.posts[0].raw_body
    assert "leaves out 1" in run.stderr
    assert "holiday" not in run.path.read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--images", "2x512"], "1024x768"),
        (["--images", "absent.png"], "absent.png"),
        (["--images", __file__], "is no PNG"),
        (["--audio", "."], "holds no WAV"),
        (["--images", "9x8000x8000"], "over the limit"),
        (["--images", "64x64", "--api", "completions"], "cannot go with the completions API"),
        (["--audio", "1s", "--api", "anthropic"], "cannot go with the anthropic API"),
    ],
)
def test_what_cannot_be_sent_is_refused(tokentail, closed_port, options, words):
    assert words in tokentail.run(f"http://127.0.0.1:{closed_port}", *options, code=2).stderr


def test_a_sweep_raises_the_side_and_keeps_the_count(tokentail, sim):
    url = sim("--ttft", "1ms").url
    load = ("--images", "2x64x64", "--prompt", "Say", "--max-tokens", 1, "-n", 2, "--cool-down", 0)
    groups = json.loads(tokentail("sweep", url, "--vary", "image-size=28,280", *load, "--json").stdout)[
        "groups"
    ]
    assert [group["tokens"]["prompt"] / 2 for group in groups] == [3, 201]


def test_images_that_are_made_too_slowly_count_against_us(tokentail, sim):
    url = sim("--ttft", "1ms").url
    run = tokentail.run(url, "--images", "256x256:png", "--max-tokens", 1, "--rate", 100000, "-n", 150)
    assert run.summary["requests"]["ok"] == 150
    assert not run.summary["timing"]["trusted"]


def test_vllms_random_images_are_translated(tokentail):
    flags = "--backend openai-chat --dataset-name random-mm --random-mm-base-items-per-request 2"
    done = tokentail(
        "translate", flags + " --random-mm-bucket-config '{(720, 1280, 1): 1.0, (64, 64, 8): 0}'"
    )
    assert (done.returncode, "--images 2x1280x720 " in done.stdout) == (0, True)
