"""Measures a server, opens a run file, or times the token streams of your own code.

pandas.DataFrame(tokentail.run("http://localhost:8080", concurrency=8).requests)

for chunk in tokentail.wrap(client.chat.completions.create)(model=model, messages=messages, stream=True):
    ...
"""

from tokentail._errors import TokentailError
from tokentail._native import now_ns
from tokentail._proxies import finish
from tokentail._recorder import Recorder, default_recorder, wrap
from tokentail._runs import Cause, Request, Run, load, run

__all__ = [
    "Cause",
    "Recorder",
    "Request",
    "Run",
    "TokentailError",
    "default_recorder",
    "finish",
    "load",
    "now_ns",
    "run",
    "wrap",
]
