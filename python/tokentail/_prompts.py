"""Writes any iterable of prompts as the JSON Lines that `--prompts` reads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from tokentail._errors import TokentailError

# The command's limits on a prompt file. They also end an endless iterable.
MAX_PROMPTS = 1_000_000
MAX_BYTES = 128 << 20


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # an SDK's message
        return value.model_dump(exclude_none=True)
    # NumPy's values have tolist(). The rest are other columns, such as dates, which are not sent.
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _line(number: int, item: Any) -> bytes:
    if hasattr(item, "tolist"):
        item = item.tolist()
    if isinstance(item, str):
        item = {"prompt": item}
    elif isinstance(item, (list, tuple)):
        item = {"messages": item}
    elif not isinstance(item, Mapping):
        raise TokentailError(
            f"prompt {number} is of type {type(item).__name__}; give a string, a dict or a list of messages"
        )
    return json.dumps(item, default=_plain, ensure_ascii=False).encode(errors="replace") + b"\n"


def write_prompts(prompts: Iterable[Any], count: int | None, path: Path) -> None:
    """Takes the first `count`, or all."""
    # Both are iterable, but give their keys and their bytes.
    if isinstance(prompts, (Mapping, bytes)):
        raise TokentailError(
            f"prompts is a {type(prompts).__name__}; give a list of prompts, or one split of a data set, "
            'as in data["train"]'
        )
    if hasattr(prompts, "itertuples"):  # a DataFrame would give the names of its columns
        frame: Any = prompts
        prompts = json.loads(frame.iloc[:count].to_json(orient="records", default_handler=str))
    with path.open("wb") as file:
        for number, item in enumerate(islice(prompts, count), 1):
            file.write(_line(number, item))
            if number > MAX_PROMPTS or file.tell() > MAX_BYTES:
                raise TokentailError(
                    f"the prompts are over the limit of {MAX_PROMPTS:,} prompts or {MAX_BYTES >> 20} MiB; "
                    "say how many to take with requests="
                )
