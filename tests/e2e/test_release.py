"""What ships beside the program: the Job's arguments, and life without each optional library."""

import gzip
import os
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_jobs_arguments_measure_a_server(tokentail, sim):
    job = (ROOT / "deploy/job.yml").read_text()
    server = sim("--ttft", "1ms", "--gap", "10ms", "--tokens", 5)
    text = job.replace("http://vllm:8000", server.url).replace("/runs/", "")
    done = tokentail(*re.findall(r"^ {12}- ([^{\n]+)$", text, re.M), "--allow-untrusted")
    # A busy machine can blur so many gaps that the SLO is undecided.
    assert done.returncode in (0, 4) and "200 ok" in done.stdout, done.stderr
    version = tokentail("--version").stdout.split()[1]
    assert f"image: tokentail:{version}" in job and f"## {version}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.fixture
def without(tmp_path):
    """An environment in which a library does not load, since an empty file of its name is found first."""
    if sys.platform != "linux":
        pytest.skip("this needs LD_LIBRARY_PATH")

    def hide(*names):
        for name in names:
            (tmp_path / name).touch()
        return {"LD_LIBRARY_PATH": ":".join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))}

    return hide


@pytest.mark.parametrize(
    ("files", "options", "named"),
    [
        (["libz.so.1"], ["--prompts", "prompts.gz"], "zlib"),
        (["libjpeg.so.62", "libjpeg.so.8"], ["--images", "64x64"], "libjpeg"),
        (["libsndfile.so.1"], ["--audio", "1s"], "libsndfile"),
        (["libnghttp2.so.14"], ["--http", 2, "--multiplex", 2], "nghttp2"),
    ],
)
def test_a_missing_library_disables_only_its_feature(tokentail, mock, without, files, options, named):
    server, env = mock(), without(*files)
    (tokentail.folder / "prompts.gz").write_bytes(gzip.compress(b"Hello\n"))
    assert named in tokentail.once(server.url, *options, env=env, code=2).stderr
    assert tokentail.once(server.url, env=env).summary["requests"]["ok"] == 1
