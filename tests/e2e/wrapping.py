"""The checkout's Python package, on the plain build: a library with sanitizers does not load into Python."""

import json
import os
from pathlib import Path

import tokentail as package

__all__ = ["ROOT", "package", "requests_in"]

ROOT = Path(__file__).resolve().parents[2]
SUFFIX = "dylib" if os.uname().sysname == "Darwin" else "so"
os.environ.setdefault("TOKENTAIL_LIBRARY", str(ROOT / f"build/libtokentail.{SUFFIX}"))


def requests_in(path):
    return [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == "request"]
