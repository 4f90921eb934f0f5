"""A small agent on OpenAI's SDK, with the commonest way to lose a prefix cache: the time leads its prompt.

`--time-last` mends that. docs/guides/agent.md runs it.
"""

import argparse
import time
import uuid
from datetime import datetime

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

RULES = " ".join(f"Rule {n}: orders from shelf {n} leave within {n % 4 + 1} days." for n in range(1, 21))
STEPS = 3


def look_up(order: int) -> str:
    time.sleep(0.1)
    return f"Order {order} lies on shelf {order % 20 + 1}."


def answer(client: OpenAI, model: str, order: int, time_last: bool) -> None:
    turn = {"X-Session-Id": str(uuid.uuid4())}
    said: list[ChatCompletionMessageParam] = [{"role": "user", "content": f"When does order {order} leave?"}]
    for step in range(STEPS):
        if step:
            said.append({"role": "user", "content": look_up(order)})
        now = f"The time is {datetime.now():%H:%M:%S.%f}."
        system = f"You help a shop. {RULES}" if time_last else f"You help a shop. {now} {RULES}"
        last: list[ChatCompletionMessageParam] = [{"role": "user", "content": now}] if time_last else []
        stream = client.chat.completions.create(
            model=model,
            messages=[{"role": "system", "content": system}, *said, *last],
            max_tokens=12,
            temperature=0,
            stream=True,
            stream_options={"include_usage": True},
            extra_headers=turn,
        )
        text = "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)
        said.append({"role": "assistant", "content": text})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="model.gguf")
    parser.add_argument("--orders", type=int, default=10)
    parser.add_argument("--time-last", action="store_true")
    options = parser.parse_args()
    with OpenAI() as sdk:
        for number in range(options.orders):
            answer(sdk, options.model, 100 + number, options.time_last)
