"""Made-up files of a proxy: days of traffic on a few replicas, with a daily rhythm and planted episodes.

Each replica has slots, a queue, and a pace that falls with its batch. The seed draws the fleet, the
traffic and the episodes. Nothing here was measured.
"""

import gzip
import heapq
import json
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY_UNIX_S = 1772409600  # 2026-03-02 00:00 UTC
PAUSE_EVERY_S, PAUSE_S, SCRAPE_EVERY_S = 3, 0.7, 5

# For each kind: whether it falls on one replica, and the causes or errors that name it rightly.
KINDS = {
    "few-slots": (True, {"queueing"}),
    "surge": (False, {"queueing"}),
    "long-prompts": (False, {"long-prompt"}),
    "quota": (True, {"cpu-quota"}),
    "slow-replica": (True, {"uneven-replicas"}),
    "pauses": (True, {"periodic-pause"}),
    "refusals": (False, {"rate-limit"}),
    "errors": (True, {"uneven-replicas", "server-error"}),
}


@dataclass
class Episode:
    kind: str
    from_s: float
    to_s: float
    replica: int | None


@dataclass
class Fleet:
    days: float
    peak_per_s: float
    night_share: float  # of the peak's rate
    replicas: int
    tpot_s: float
    prompt_spread: float
    tokens: int  # of a median answer
    states_prefill: bool
    has_other_work_by_night: bool
    episodes: list[Episode] = field(default_factory=list)

    @property
    def service_s(self) -> float:
        return 0.2 + 1.4 * self.tokens * self.tpot_s

    @property
    def slots(self) -> int:
        busy = self.peak_per_s * self.service_s / self.replicas
        return math.ceil(busy + 3 * math.sqrt(busy) + 1)

    def usual_rate(self, at_s: float) -> float:
        by_day = (1 - math.cos(2 * math.pi * (at_s - 3 * HOUR) / DAY)) / 2
        by_week = 0.5 if at_s // DAY % 7 >= 5 else 1
        return self.peak_per_s * by_week * (self.night_share + (1 - self.night_share) * math.pow(by_day, 1.5))

    def episode_at(self, at_s: float, replica: int | None = None) -> str:
        for episode in self.episodes:
            if episode.from_s <= at_s < episode.to_s and episode.replica in (None, replica):
                return episode.kind
        return ""


def name_of(replica: int) -> str:
    return f"http://10.0.0.{replica + 1}:8000"


def draw_fleet(seed: int, kinds: list[str], days: float = 7, peak_per_s: float = 2) -> Fleet:
    """Each episode lasts 10 to 40 minutes, between 08:00 and 22:00, and has some hours to itself."""
    draw = random.Random(seed)
    fleet = Fleet(
        days,
        peak_per_s * draw.uniform(0.7, 1.3),
        draw.choice([0.002, 0.02, 0.15]),
        draw.randint(2, 4),
        draw.uniform(0.015, 0.04),
        draw.uniform(0.5, 1.1),
        draw.randint(50, 90),
        draw.random() < 0.5,
        days >= 3 and draw.random() < 0.3,
    )
    starts = [day * DAY + hour * HOUR for day in range(math.ceil(days)) for hour in range(8, 22, 3)]
    for kind, start_s in zip(kinds, draw.sample(starts, len(kinds)), strict=True):
        from_s = start_s + draw.uniform(0, HOUR)
        replica = draw.randrange(fleet.replicas) if KINDS[kind][0] else None
        fleet.episodes.append(Episode(kind, from_s, from_s + draw.uniform(10, 40) * MINUTE, replica))
    return fleet


def arrivals(fleet: Fleet, draw: random.Random) -> Iterator[float]:
    """Poisson, but one arrival in fifty is an agent's burst."""
    at_s, capacity_per_s = 0.0, fleet.replicas * fleet.slots / fleet.service_s
    while at_s < fleet.days * DAY:
        rate = 0.85 * capacity_per_s if fleet.episode_at(at_s) == "surge" else fleet.usual_rate(at_s)
        wait_s = draw.expovariate(rate)
        at_s += min(wait_s, 10)
        for _ in range(0 if wait_s > 10 else draw.randint(2, 10) if draw.random() < 0.02 else 1):
            at_s += 0.002
            yield at_s


class Replica:
    def __init__(self, fleet: Fleet, number: int) -> None:
        self.fleet, self.number = fleet, number
        self.ends_s: list[float] = []  # a heap, of those that hold or will hold a slot
        self.open: list[tuple[float, float]] = []  # when each starts and ends
        self.cpu_s = self.throttled_s = 0.0

    def admit(self, at_s: float) -> float:
        """When a request gets its slot."""
        fleet, slots = self.fleet, self.fleet.slots
        if fleet.episode_at(at_s, self.number) == "few-slots":
            slots = math.ceil(1.15 * fleet.usual_rate(at_s) * fleet.service_s / fleet.replicas)
        while self.ends_s and (self.ends_s[0] <= at_s or len(self.ends_s) >= slots):
            at_s = max(at_s, heapq.heappop(self.ends_s))
        return at_s

    def samples(self, at_s: float) -> list[dict[str, object]]:
        self.open = [(start, end) for start, end in self.open if end > at_s]
        running = sum(start <= at_s for start, _ in self.open)
        is_throttled = self.fleet.episode_at(at_s, self.number) == "quota"
        self.cpu_s += SCRAPE_EVERY_S * (2 if is_throttled else 4)
        self.throttled_s += SCRAPE_EVERY_S * 2 * is_throttled
        host = {"server_cpu_us": round(self.cpu_s * 1e6), "throttled_us": round(self.throttled_s * 1e6)}
        host["server_cores"] = 16
        return [
            {"source": self.number, "running": running, "waiting": len(self.open) - running},
            {"source": self.fleet.replicas + self.number, **host, "quota_cores": 2 if is_throttled else 8},
        ]


@dataclass
class Call:
    due_s: float
    replica: int
    end_s: float
    fields: dict[str, object]
    chunks_s: list[float]

    def __lt__(self, other: "Call") -> bool:
        return self.end_s < other.end_s


def serve(replica: Replica, due_s: float, draw: random.Random, jitter: list[float]) -> Call:
    fleet = replica.fleet
    kind = fleet.episode_at(due_s, replica.number)
    if draw.random() < {"refusals": 0.3, "errors": 0.6}.get(kind, 0.001):
        status, error = (429, "rate-limit") if kind == "refusals" else (503, "server-error")
        failure = {"outcome": "failed", "error": error, "message": f"HTTP {status}", "status": status}
        return Call(due_s, replica.number, due_s + 0.01, failure, [])
    is_night_work = fleet.has_other_work_by_night and HOUR <= due_s % DAY < 6 * HOUR
    longer = 6 if kind == "long-prompts" else 1.8 if is_night_work else 1
    prompt = 8 + round(longer * draw.lognormvariate(6.2, fleet.prompt_spread))
    tokens = 2 + round(draw.lognormvariate(math.log(fleet.tokens), 0.6))
    slower = 2 if kind in ("quota", "slow-replica") else 1
    start_s = replica.admit(due_s)
    prefill_s = slower * (0.02 + prompt / 6000) * draw.uniform(0.9, 1.1)
    step_s = slower * fleet.tpot_s * (1 + 0.4 * len(replica.ends_s) / fleet.slots)
    first = draw.randrange(len(jitter) - tokens)
    steps_s = [step_s * factor for factor in jitter[first : first + tokens - 1]]
    chunks_s = list(accumulate(steps_s, initial=start_s + prefill_s))
    if kind == "pauses":
        chunks_s = list(accumulate(steps_s, after_any_pause, initial=after_any_pause(start_s, prefill_s)))
    heapq.heappush(replica.ends_s, chunks_s[-1])
    replica.open.append((start_s, chunks_s[-1]))
    fields = {"outcome": "ok", "status": 200, "finish": "stop", "prompt_bytes": 4 * prompt}
    fields |= {"prompt_tokens": prompt, "output_tokens": tokens}
    if fleet.states_prefill:
        fields["server_prefill_us"] = round(prefill_s * 1e6)
    return Call(due_s, replica.number, chunks_s[-1], fields, chunks_s)


def after_any_pause(at_s: float, work_s: float) -> float:
    return at_s + work_s + PAUSE_S * ((at_s + work_s) // PAUSE_EVERY_S - at_s // PAUSE_EVERY_S)


def line_of(record: dict[str, object]) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def request_line(fields: dict[str, object], after_due_us: list[int]) -> str:
    head = line_of({"kind": "request", **fields})
    if not after_due_us:
        return head
    count, times = len(after_due_us), ",".join(map(str, after_due_us))
    columns = f'"kinds":"{"t" * count}","after_due_us":[{times}],"size_bytes":[{"4," * (count - 1)}4]'
    return f'{head[:-2]},"chunks":{{{columns}}}}}\n'


class Files:
    """Rotates as the proxy does, and compresses every third part. A restart has a new clock and name."""

    def __init__(self, folder: Path, fleet: Fleet, part_bytes: int) -> None:
        self.folder, self.fleet, self.part_bytes = folder, fleet, part_bytes
        self.lines: list[str] = []
        self.size = self.parts = self.calls = self.origin_s = 0

    def us(self, at_s: float) -> int:
        return round((at_s - self.origin_s) * 1e6)

    def opening(self) -> list[dict[str, object]]:
        count = self.fleet.replicas
        start = {"started_unix_us": (MONDAY_UNIX_S + self.origin_s) * 10**6, "started_monotonic_us": 10**9}
        protocol = {"id": 0, "source": 0, "url": name_of(0), "api": "openai", "model": "demo-8b"}
        protocol |= {"transport": "proxy", "clock": "kernel", "prompts": "observed", "shares_prefixes": True}
        return [
            {"kind": "tokentail-run", "version": 1, "tokentail": "0.1.0", **start},
            {"kind": "protocol", **protocol},
            *({"kind": "source", "id": i, "role": "server", "name": name_of(i)} for i in range(count)),
            *({"kind": "source", "id": count + i, "role": "host", "part_of": i} for i in range(count)),
        ]

    def close(self, at_s: float, is_last: bool) -> None:
        self.parts += 1
        end = line_of({"kind": "end", "reason": "done", "at_us": self.us(at_s)})
        text = "".join([*map(line_of, self.opening()), *self.lines, end]).encode()
        path = self.folder / f"calls-{self.origin_s}{'' if is_last else f'.{self.parts:06}'}.jsonl"
        if self.parts % 3:
            path.write_bytes(text)
        else:
            Path(f"{path}.gz").write_bytes(gzip.compress(text, 1))
        self.lines, self.size = [], 0

    def add(self, line: str, at_s: float) -> None:
        self.lines.append(line)
        self.size += len(line)
        if self.size > self.part_bytes:
            self.close(at_s, is_last=False)

    def add_call(self, call: Call) -> None:
        if call.due_s < self.origin_s:
            return
        due_us = self.us(call.due_s)
        fields = {
            "id": self.calls,
            "protocol": 0,
            "source": call.replica,
            "due_us": due_us,
            "sent_us": due_us,
        }
        fields |= {"end_us": self.us(call.end_s) + 100, "upstream": call.replica}
        self.calls += 1
        after_due_us = [int((at_s - call.due_s) * 1e6) for at_s in call.chunks_s]
        self.add(request_line({**fields, **call.fields}, after_due_us), call.end_s)

    def restart(self, at_s: int) -> None:
        self.close(at_s, is_last=True)
        self.origin_s, self.calls = at_s, 0


def write_files(folder: Path, fleet: Fleet, seed: int, part_bytes: int = 100 * 10**6) -> None:
    """The proxy is restarted once, at 05:00 on the middle day."""
    draw = random.Random(seed)
    jitter = [draw.lognormvariate(0, 0.12) for _ in range(50_000)]
    replicas = [Replica(fleet, number) for number in range(fleet.replicas)]
    folder.mkdir()
    files = Files(folder, fleet, part_bytes)
    streaming: list[Call] = []
    scrape_s = 0
    for due_s in arrivals(fleet, draw):
        while scrape_s <= due_s:
            while streaming and streaming[0].end_s <= scrape_s:
                files.add_call(heapq.heappop(streaming))
            if scrape_s == int(fleet.days) // 2 * DAY + 5 * HOUR:
                files.restart(scrape_s)
            for sample in (sample for replica in replicas for sample in replica.samples(scrape_s)):
                start = {"kind": "sample", "source": sample["source"], "at_us": files.us(scrape_s)}
                files.add(line_of(start | sample), scrape_s)
            scrape_s += SCRAPE_EVERY_S
        heapq.heappush(streaming, serve(draw.choice(replicas), due_s, draw, jitter))
    for call in sorted(streaming):
        files.add_call(call)
    files.close(scrape_s, is_last=True)


def write_load(path: Path, gaps: int, seed: int) -> None:
    """A closed loop of 64 streams, whose answers have 200 gaps each."""
    draw = random.Random(seed)
    steps_us = [round(draw.lognormvariate(9.9, 0.15)) for _ in range(200_000)]
    steps_us[::5000] = [draw.randrange(150_000, 400_000) for _ in steps_us[::5000]]
    requests, free_us = gaps // 200, [0] * 64
    protocol = {"id": 0, "url": name_of(0), "api": "openai", "model": "demo-8b", "clock": "kernel"}
    protocol |= {"prompts": "generated", "prompts_hash": "1f", "seed": 1, "streams": 64, "requests": requests}
    ended: list[tuple[int, str]] = []
    with path.open("w") as out:
        out.write(line_of({"kind": "tokentail-run", "version": 1, "started_unix_us": MONDAY_UNIX_S * 10**6}))
        out.write(line_of({"kind": "protocol", **protocol}))
        for index in range(requests):
            due_us, first = heapq.heappop(free_us), draw.randrange(len(steps_us) - 200)
            times = list(accumulate(steps_us[first : first + 200], initial=draw.randrange(80_000, 160_000)))
            heapq.heappush(free_us, due_us + times[-1])
            fields = {"id": index, "protocol": 0, "index": index, "outcome": "ok", "finish": "length"}
            fields |= {"due_us": due_us, "sent_us": due_us, "end_us": due_us + times[-1]}
            line = request_line({**fields, "prompt_tokens": 500, "output_tokens": 201}, times)
            heapq.heappush(ended, (due_us + times[-1], line))
            while ended[0][0] <= due_us:
                out.write(heapq.heappop(ended)[1])
        out.writelines(line for _, line in sorted(ended))
        out.write(line_of({"kind": "end", "reason": "done", "at_us": max(free_us)}))
