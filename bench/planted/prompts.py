"""A user's own prompts. They are fresh each time, since a server outlives a case and keeps its cache."""

import random

TOPICS = ("tides", "bread", "volcanoes", "bridges", "bees", "rainbows", "glaciers", "clocks", "rivers")
WHO = ("farmer", "teacher", "doctor", "child", "king", "sailor", "painter", "driver", "singer", "baker")
DID = ("found", "sold", "painted", "carried", "opened", "watched", "built", "lost", "cleaned", "moved")
WHAT = ("box", "boat", "door", "table", "letter", "horse", "window", "book", "wall", "lamp", "coat")


def story(tokens: int) -> str:
    """Six tokens a sentence in most vocabularies."""
    pick = random.choice
    return " ".join(f"The {pick(WHO)} {pick(DID)} a {pick(WHAT)}." for _ in range(tokens // 6))


def tag() -> str:
    return f"{random.randrange(10**6)}:"


def questions(count: int) -> list[str]:
    return [f"{tag()} Write a long essay about {topic}." for topic in random.sample(TOPICS, count)]


def changing_prefix(tokens: int, count: int) -> list[str]:
    body = story(tokens)
    return [f"{tag()} {body} Go on with this story at length." for _ in range(count)]


def one_long_among_short(tokens: int) -> list[str]:
    """The brief answer frees its stream early, so the long prompt arrives while the other is decoding."""
    brief = f"{tag()} What is the capital of France? Answer in one word."
    return [*questions(1), brief, f"{tag()} {story(tokens)} Who came first?", *questions(2)]
