"""An agent on OpenAI's SDK that can break its prompt cache in each known way."""

import json
import random
import time
import uuid
from datetime import datetime, timedelta

import openai

WORDS = (
    "the a shop order shelf box red small leaves arrives today late open price count note and then with for"
)
CHANGES = ["tools", "tool-order", "time", "id", "system-prompt", "history"]


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS.split(), k=words)) + "."


def tool(name):
    parameters = {"type": "object", "properties": {"order": {"type": "integer"}}}
    return {
        "type": "function",
        "function": {"name": name, "description": prose(name, 20), "parameters": parameters},
    }


class Agent:
    """One conversation. Each `step` adds a tool's result and asks again."""

    def __init__(self, url, change=None, name="one", words=300, stream=True):
        # llama-server closes a connection after a stream without saying so.
        headers = {"Connection": "close"}
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, default_headers=headers)
        self.change, self.name, self.words, self.stream, self.steps = change, name, words, stream, 0
        self.said = [{"role": "user", "content": prose(name, 30)}]

    def system(self):
        line = {
            "time": f"It is {datetime(2031, 3, 7, 9) + timedelta(minutes=self.steps):%A, %B %d, %I:%M %p}.",
            "id": f"This is request {uuid.uuid4()}.",
            "system-prompt": f"The customer likes {prose(self.steps, 4)}",
        }.get(self.change, "")
        rules = prose(f"rules of {self.name}", self.words)
        return f"You are the secret agent {self.name} of a shop. {line} {rules}"

    def tools(self):
        names = [f"{verb}_{self.name}" for verb in ("find", "send", "cancel", "count", "weigh")]
        if self.change == "tool-order":
            names = names[self.steps % 5 :] + names[: self.steps % 5]
        if self.change == "tools":
            names.insert(0, f"plan_{'abcdefghij'[self.steps]}")
        return [tool(name) for name in names]

    def step(self, result=None):
        results = [message for message in self.said if message["role"] == "tool"]
        if self.change == "history" and results:
            self.said[0] = {"role": "user", "content": f"So far: {prose(f'summary {self.steps}', 30)}"}
        reply = self.client.chat.completions.create(
            model="m",
            messages=[{"role": "system", "content": self.system()}, *self.said],
            tools=self.tools(),
            tool_choice="none",
            max_tokens=3,
            temperature=0,
            **({"stream": True, "stream_options": {"include_usage": True}} if self.stream else {}),
        )
        list(reply)
        call = {"name": f"find_{self.name}", "arguments": json.dumps({"order": self.steps})}
        number = f"call_{self.steps}"
        words = self.words if self.change == "history" and not results else self.words // 6
        self.said += [
            {"role": "assistant", "tool_calls": [{"id": number, "type": "function", "function": call}]},
            {
                "role": "tool",
                "tool_call_id": number,
                "content": result or prose(f"{self.name} {self.steps}", words),
            },
        ]
        self.steps += 1

    def run(self, steps, pause_s=0):
        for _ in range(steps):
            time.sleep(pause_s)
            self.step()


def misses(tokentail, path, *options):
    """What `why` says of the cache: each kind's row, and the cause if it is named."""
    assert "secret" not in path.read_text()
    why = json.loads(tokentail("why", path, "--json", *options).stdout)
    cause = next((each for each in why["causes"] if each["id"] == "prefix-cache-miss"), None)
    return {row["kind"]: row for row in why["cache_misses"]}, cause
