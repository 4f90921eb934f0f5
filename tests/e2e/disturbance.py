"""Lets a test run again if it failed on times that the machine had disturbed, as its own run files show."""

import json

import pytest

LATE_SEND_US = 10_000


class DisturbedError(Exception):
    """pyproject.toml has pytest repeat a test for this, and for nothing else."""


def shows_disturbance(line):
    try:
        request = json.loads(line)
        return "merged" in request["chunks"] or request["sent_us"] - request["due_us"] > LATE_SEND_US
    except (ValueError, KeyError, TypeError):
        return False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except Exception as failure:
        folder = item.funcargs.get("tmp_path")
        files = [path for path in folder.glob("*.jsonl") if path.is_file()] if folder else []
        lines = (line for path in files for line in path.read_bytes().splitlines())
        is_memory_fault = "Sanitizer" in str(failure) or "runtime error" in str(failure)
        if not is_memory_fault and any(map(shows_disturbance, lines)):
            raise DisturbedError("a run of this test read chunks late, or sent requests late") from failure
        raise
