"""Compiles and links for macOS from Linux, with Zig's clang and its copy of the system headers.

usage: check_macos.py BUILD_FOLDER

The flags and the embedded page are those of that build. The headers of libevent, jansson and libcurl are this
machine's, and their symbols stay unresolved. Nothing is run.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ZIG_CC = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos"]
LIBRARY_HEADERS = ["event2/event.h", "curl/curl.h", "jansson.h", "jansson_config.h"]
LIBRARY_HEADERS += ["openssl/ssl.h", "nghttp2/nghttp2.h"]
LIBRARY_HEADERS += ["zlib.h", "zconf.h", "zstd.h", "zstd_errors.h", "sndfile.h"]
LIBRARY_HEADERS += ["png.h", "pngconf.h", "pnglibconf.h", "jpeglib.h", "jconfig.h", "jmorecfg.h"]
LIBRARY_SYMBOL = re.compile(r"_(event_|evbuffer_|evutil_|evthread_|evconnlistener_|json_|curl_|iconv)")


def command_of_main(build: Path) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_bytes())
    return next(shlex.split(entry["command"]) for entry in entries if entry["file"].endswith("cli/main.c"))


def gather_library_headers(compiler: str, into: Path) -> None:
    """Links only these in: with all of /usr/include, a Linux-only header would be found too."""
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "libevent_core", "jansson", "libpng"], text=True
    )
    source = "".join(f"#include <{header}>\n" for header in ["stdio.h", *LIBRARY_HEADERS])
    rule = subprocess.check_output([compiler, *shlex.split(flags), "-M", "-xc", "-"], input=source, text=True)
    for header in LIBRARY_HEADERS:
        top = Path(header).parts[0]
        if top == header:
            (into / top).symlink_to(next(path for path in rule.split() if path.endswith("/" + header)))
            continue
        # Debian keeps some of a library's headers in a second folder of the same name.
        (into / top).mkdir()
        for folder in {Path(path).parent for path in rule.split() if Path(path).parent.name == top}:
            for file in folder.iterdir():
                (into / top / file.name).symlink_to(file)


def link_errors(objects: list[str], out: Path) -> list[str]:
    """Catches a function that only the Linux side of src/os defines."""
    link = subprocess.run([*ZIG_CC, *objects, "-o", out], capture_output=True, text=True, check=False)
    undefined = re.findall(r"undefined symbol: (\S+)", link.stderr)
    if link.returncode != 0 and not undefined:
        return [link.stderr]
    return [f"undefined on macOS: {name[1:]}" for name in undefined if not LIBRARY_SYMBOL.match(name)]


def check(build: Path, scratch: Path) -> list[str]:
    compiler, *arguments = command_of_main(build)
    flags = [flag for flag in arguments if flag.startswith(("-W", "-D", "-std="))]
    flags += ["-fno-sanitize=undefined", "-Isrc", "-Iinclude", "-isystem", str(scratch)]
    gather_library_headers(compiler, scratch)
    sources = [path for path in sorted(Path("src").rglob("*.c")) if not path.match("src/os/linux*")]
    sources.append(build / "web_files.c")
    objects = [str(scratch / f"{index}.o") for index in range(len(sources))]

    def compiles(source: Path, out: str) -> bool:
        return subprocess.call([*ZIG_CC, *flags, "-c", source, "-o", out]) == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = zip(sources, pool.map(compiles, sources, objects), strict=True)
        errors = [f"does not compile for macOS: {source}" for source, ok in results if not ok]
    program = [out for source, out in zip(sources, objects, strict=True) if source.parent.name != "library"]
    return errors or link_errors(program, scratch / "tokentail")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(build / "zig-cache")
    with tempfile.TemporaryDirectory() as scratch:
        if errors := check(build, Path(scratch)):
            sys.exit("\n".join(errors))


if __name__ == "__main__":
    main()
