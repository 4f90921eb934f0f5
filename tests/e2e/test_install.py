"""The plain build, installed and used outside the checkout. scripts/check-install has the slow routes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tests/install"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses GNU binutils")


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the install, as an unpacked archive would be."""
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def check_example(program, prefix):
    path = program.with_suffix(".jsonl")
    libraries = os.pathsep.join(filter(None, [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    summary = json.loads(output_of(program, path, env=os.environ | {"LD_LIBRARY_PATH": libraries}))
    assert summary["tokens"]["output"] == 20
    assert summary == json.loads(output_of(prefix / "bin/tokentail", "show", path, "--json"))


def test_the_installed_command_measures(prefix, sim, tmp_path):
    url = sim("--ttft", "1ms", "--gap", "1ms", "--tokens", 5).url
    summary = output_of(prefix / "bin/tokentail", "run", url, "-n", 2, "--json", cwd=tmp_path)
    assert json.loads(summary)["requests"]["ok"] == 2


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]], ids=["c", "c++"])
def test_pkg_config(prefix, tmp_path, compiler):
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output_of("pkg-config", "--cflags", "--libs", "tokentail", env=env).split()
    if not shutil.which(compiler[0]):
        pytest.skip(f"there is no {compiler[0]}")
    output_of(*compiler, *STRICT, SOURCES / "example.c", *flags, "-o", tmp_path / "example")
    check_example(tmp_path / "example", prefix)


def test_find_package(prefix, tmp_path):
    output_of("cmake", "-S", SOURCES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    check_example(tmp_path / "with-tokentail", prefix)
    check_example(tmp_path / "with-static", prefix)


@linux_only
@pytest.mark.parametrize(("name", "table"), [("libtokentail.so", "-D"), ("libtokentail.a", "-g")])
def test_it_exports_the_header_alone_and_cannot_print_or_exit(prefix, name, table):
    rows = [line.split() for line in output_of("nm", table, prefix / "lib" / name).splitlines()]
    declared = set(re.findall(r"\b(tokentail_\w+)\(", (prefix / "include/tokentail.h").read_text()))
    assert {row[2] for row in rows if len(row) == 3} == declared
    needed = [row[1] for row in rows if len(row) == 2]
    assert [
        n for n in needed if re.match(r"json_|event_|curl_|stdout|stderr|printf|puts|_?[eE]xit|abort", n)
    ] == []


@linux_only
def test_no_allocation_failure_ends_the_host(prefix, tmp_path):
    library = [f"-I{prefix}/include", prefix / "lib/libtokentail.a", "-pthread", "-lm"]
    output_of(
        "cc", SOURCES / "no_memory.c", *library, "-Wl,--wrap=calloc,--wrap=realloc", "-o", tmp_path / "a"
    )
    assert output_of(tmp_path / "a", tmp_path / "run.jsonl") == ""


@linux_only
def test_threads_under_the_thread_sanitizer(tokentail, tmp_path):
    sources = [SOURCES / "threads.c", *(ROOT / "src/library").glob("*.c"), ROOT / "build/libcore.a"]
    flags = ["-fsanitize=thread", "-D_GNU_SOURCE", '-DTT_VERSION="0"', f"-I{ROOT}/include", f"-I{ROOT}/src"]
    output_of("cc", *flags, *sources, "-Wl,--gc-sections", "-pthread", "-lm", "-o", tmp_path / "threads")
    result = subprocess.run([tmp_path / "threads", tmp_path / "run.jsonl"], capture_output=True, text=True)
    if "unexpected memory mapping" in result.stderr:
        pytest.skip("this compiler's ThreadSanitizer is too old for this kernel")
    assert result.returncode == 0, result.stderr
    groups = json.loads(tokentail("show", "run.jsonl", "--json").stdout)["groups"]
    assert sorted((g["requests"]["ok"], g["requests"]["cancelled"]) for g in groups) == [
        (1, 1),
        (400, 0),
        (400, 0),
    ]


def test_a_missing_dependency_is_named_with_its_install_line(tmp_path):
    env = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "CMAKE_PREFIX_PATH": ""}
    result = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path], capture_output=True, text=True, env=env)
    assert result.returncode != 0
    assert "apt-get install pkg-config libevent-dev libjansson-dev" in result.stderr
