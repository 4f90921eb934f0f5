"""A proxy's rotated files read as one run, the episodes in them, and runs that are too large to hold."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from browser import browser, visit  # noqa: F401

sys.path.append(str(Path(__file__).parents[2] / "bench"))
import made_traffic as made
from long import score

PLANTED = ["few-slots", "quota", "refusals"]
BUDGET = "ttft.p95<300ms,gap.p99<27.9ms,gap.mean<21ms,tpot.p95<30ms,errors<1%,tail_ratio<2,throughput>99"


@pytest.fixture(scope="module")
def tokentail(binary):
    def run(*arguments, code=0, **environment):
        command = [binary, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"TZ": "UTC"} | environment
        )
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done

    return run


def make_day(folder, kinds, peak_per_s=0.8):
    fleet = made.draw_fleet(3, kinds, days=1, peak_per_s=peak_per_s)
    fleet.tokens = 40
    made.write_files(folder / "calls", fleet, 3, part_bytes=4 * 10**6)
    return fleet, folder / "calls"


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return make_day(tmp_path_factory.mktemp("day"), PLANTED)


@pytest.fixture(scope="module")
def calls(day):
    """Each call's second of the day, and whether it was good."""
    found = []
    for path in day[1].iterdir():
        lines = subprocess.run(["gzip", "-dcf", path], capture_output=True, text=True).stdout.splitlines()
        origin_s = json.loads(lines[0])["started_unix_us"] / 1e6 - made.MONDAY_UNIX_S
        dues = re.finditer(r'"due_us":(\d+).*"outcome":"(\w+)"', "\n".join(lines))
        found += [(origin_s + int(due[1]) / 1e6, due[2] == "ok") for due in dues]
    return found


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.jsonl"
    made.write_load(path, 1_600_000, 1)
    path.write_text(path.read_text().replace('"outcome":"ok"', '"outcome":"failed"', 9))
    return path


def page_data(path):
    return json.loads(
        re.search(r'<script id="data" type="application/json">(.*?)</script>', path.read_text())[1]
    )


def test_planted_episodes_are_told_with_their_times_causes_and_replicas(tokentail, day, calls):
    fleet, folder = day
    told = tokentail("why", folder, "--json")
    assert score(fleet, told["episodes"]) == {"right": len(PLANTED)}
    assert told["windows"]["requests"] == len(calls) > told["excerpt"]["requests"]
    assert told["requests"]["ok"] == sum(is_ok for _, is_ok in calls)
    assert {"queueing", "cpu-quota", "rate-limit"} <= {cause["id"] for cause in told["causes"]}


def test_an_episode_names_the_command_that_looks_into_it(tokentail, day):
    text = tokentail("why", day[1], TZ="Asia/Kolkata").stdout
    told = re.search(
        r"From \S+ to \S+ TTFT p\d+ [^:]*: queueing on\shttp.*?next +tokentail (.*?)\n", text, re.I | re.S
    )
    closer = tokentail(*told[1].split(), "--json", TZ="Asia/Kolkata")
    assert "queueing" in [cause["id"] for cause in closer["causes"][:2]]
    assert closer["excerpt"] is None


def test_a_healthy_day_has_no_episode(tokentail, tmp_path):
    assert tokentail("why", make_day(tmp_path, [], 0.2)[1], "--json")["episodes"] == []


@pytest.mark.parametrize(
    ("options", "zone", "from_s", "to_s"),
    [
        (["--from", "14:05", "--to", "14:20:30"], "UTC", 50700, 51630),
        (["--from", "2026-03-02T15:05", "--to", "2026-03-02 15:20"], "Europe/Paris", 50700, 51600),
        (["--from", "2026-03-02T14:05Z", "--to", "2026-03-02t09:20:00-05:00"], "Asia/Tokyo", 50700, 51600),
        (["--from", "+4h", "--to", "6h"], "UTC", 14400, 21600),
        (["--from", "23:00", "--to", "01:00"], "UTC", 82800, 90000),
        (["--from", "-2h"], "UTC", 79200, 90000),
    ],
)
def test_a_stretch_holds_the_requests_that_fell_due_in_it(tokentail, day, calls, options, zone, from_s, to_s):
    counts = tokentail("show", day[1], *options, "--json", TZ=zone)["requests"]
    expected = sum(from_s <= at_s < to_s for at_s, _ in calls)
    assert counts["ok"] + counts["failed"] == pytest.approx(expected, abs=10 * ("-2h" in options))


def test_parts_in_any_order_are_their_folder_and_ids_stay_apart_over_a_restart(tokentail, day):
    stretch = "--from", "04:00", "--to", "08:00"
    text = tokentail("export", day[1], *stretch).stdout
    assert tokentail("export", *sorted(day[1].iterdir(), reverse=True), *stretch).stdout == text
    ids = [row["request"] for row in csv.DictReader(text.splitlines())]
    assert len(set(ids)) == len(ids) > 100


def test_two_stretches_of_one_recording_compare(tokentail, day):
    fleet, folder = day
    at = int(next(episode.from_s for episode in fleet.episodes if episode.kind == "few-slots"))
    before, during = (["--from", f"{start}s", "--to", f"{start + 600}s"] for start in (at - 900, at))
    assert (
        tokentail("compare", folder, *before, "--vs", folder, *during, "--json", code=1)["verdict"] == "fail"
    )


def test_a_page_has_the_whole_recordings_figures_and_its_episodes(tokentail, day, calls, tmp_path):
    tokentail("report", day[1], "-o", tmp_path / "page.html")
    (run,) = page_data(tmp_path / "page.html")["runs"]
    (group,) = run["groups"]
    assert len(run["long"]["episodes"]) == len(PLANTED)
    assert group["summary"]["requests"]["ok"] == sum(is_ok for _, is_ok in calls)
    assert sum(point[0] for point in group["course"]["points"]) == len(calls)
    assert sum(each["count"] for each in group["histogram"]) == group["summary"]["gap_ms"]["n"]


def test_verdicts_on_a_large_run_equal_those_from_memory(tokentail, large, tmp_path):
    other = tmp_path / "other.jsonl"
    made.write_load(other, 20_000, 2)
    pages = []
    for options in ([], ["--whole"]):
        tokentail("report", large, other, "--budget", BUDGET, "-o", tmp_path / "page.html", *options)
        text = json.dumps(page_data(tmp_path / "page.html"))
        pages.append(json.loads(text, parse_float=lambda number: float(f"{float(number):.8g}")))
    folded, whole = pages
    assert folded["runs"][0]["long"]["excerpt"]
    assert folded["comparisons"] == whole["comparisons"]
    for key in ("check", "intervals", "histogram", "gap_tail", "ttft_tail"):
        assert folded["runs"][0]["groups"][0][key] == whole["runs"][0]["groups"][0][key]


def test_a_verdict_that_cannot_keep_its_temporary_file_is_refused(tokentail, large, tmp_path):
    done = tokentail("check", large, "--budget", BUDGET, code=2, TMPDIR=str(tmp_path / "missing"))
    assert "cannot keep a temporary file" in done.stderr
    assert not done.stdout


def test_a_group_that_came_after_a_restart_can_be_chosen_and_is_drawn(tokentail, day, visit, tmp_path):  # noqa: F811
    folder = shutil.copytree(day[1], tmp_path / "calls")
    header = {
        "kind": "tokentail-run",
        "version": 1,
        "started_unix_us": (made.MONDAY_UNIX_S + made.DAY) * 10**6,
    }
    lines = [made.line_of(header)]
    for number, model in enumerate(["other", "demo-8b"]):
        seen = {"model": model, "transport": "proxy", "url": made.name_of(5)}
        lines.append(made.line_of({"kind": "protocol", "id": number, **seen}))
    for number in range(30):
        fields = {"id": number, "protocol": number % 3 // 2, "outcome": "ok", "due_us": number * 10**6}
        lines.append(made.request_line(fields | {"end_us": (number + 1) * 10**6}, [70_000, 80_000]))
    (folder / "a.jsonl").write_text("".join(lines))
    late = folder, "--from", "2026-03-03T00:00:02"
    assert [each["requests"]["ok"] for each in tokentail("show", *late, "--json")["groups"]][1] == 18
    assert tokentail("show", folder, "--from", "23:00", "--to", "23:30", "--json")["requests"]["ok"]
    assert tokentail("why", folder, "--group", 2, "--json")["requests"]["ok"] == 20
    assert len(tokentail("export", *late, "--group", 2).stdout.splitlines()) == 1 + 18
    assert tokentail("check", *late, "--group", 2, "--budget", "ttft.p50<60ms", "--json", code=1)
    tokentail("report", folder, "-o", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("#episodes li.cause").count() == len(PLANTED)
    assert "this is of an excerpt" in page.locator("#timeline").inner_text()
    page.select_option(".chooser select", index=1)
    assert "20 ok" in page.locator("#summary").inner_text()


def test_what_is_no_part_of_a_recording_is_told(tokentail, day, large, tmp_path):
    first, second = sorted(day[1].glob("*.jsonl"))[:2]
    assert "is not a file of recorded traffic" in tokentail("show", first, large, code=2).stderr
    assert "no request fell due" in tokentail("show", first, "--from", "2027-01-01", code=2).stderr
    assert "--to cannot be '25:00'" in tokentail("show", first, "--to", "25:00", code=2).stderr
    numbered = sorted(day[1].glob("calls-18000.0*"))
    assert "a part is missing" in tokentail("show", numbered[0], numbered[2]).stderr
    for path in (first, second):
        shutil.copy(path, tmp_path)
    (tmp_path / "log.jsonl").write_text('{"time":"2026-03-02T00:00:00Z"}\n')
    (tmp_path / "unused.jsonl").write_text(first.read_text().partition("\n")[0] + "\n")
    assert "log.jsonl is not a run file" in tokentail("show", tmp_path).stderr
    (tmp_path / "longer.jsonl").write_text(first.read_text() + "\n")
    assert "hold the same requests" in tokentail("show", tmp_path, code=2).stderr
