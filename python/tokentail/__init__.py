"""Times the token streams of your own code, and writes tokentail's run file.

for chunk in tokentail.wrap(client.chat.completions.create)(model=model, messages=messages, stream=True):
    ...
"""

from tokentail._native import now_ns
from tokentail._proxies import finish
from tokentail._recorder import Recorder, default_recorder, wrap

__all__ = ["Recorder", "default_recorder", "finish", "now_ns", "wrap"]
