"""`tokentail report`, and its page in a real browser."""

import json
import re
import shlex
import statistics

import peer_samples
import pytest
from browser import browser, data_of, report, request, visit, write_run  # noqa: F401
from playwright.sync_api import expect

# ruff: noqa: F811  (the fixtures above are named again as arguments)

HOSTILE = "</script><!--<script><img src=x onerror=window.hacked=1>'\"$(id)"
TIMELINE = "#timeline canvas"


@pytest.fixture
def stalled(tmp_path):
    """Request 4 stalls for 400 ms from 4.29 s, while the server is throttled; request 7 for 200 ms."""
    gaps = {4: [10] * 19 + [400] + [10] * 20, 7: [10] * 9 + [200] + [10] * 30}
    lines = [request(n, gaps.get(n, [10 + n / 10] * 40)) for n in range(11)]
    for at_ms in range(0, 11_000, 50):
        throttled_us = 1000 * min(max(at_ms - 4300, 0), 400)
        lines.append(
            {"kind": "sample", "at_us": 1000 * at_ms, "throttled_us": throttled_us, "quota_cores": 1}
        )
    return write_run(tmp_path / "stalled.jsonl", lines)


def json_of(tokentail, *arguments):
    return json.loads(tokentail(*arguments, "--json").stdout)


def read_ms(text):
    number, unit = text.rstrip("*").replace(",", "").split()
    return float(number) * {"ms": 1, "s": 1000}[unit]


def view_of(page):
    return [float(page.locator(TIMELINE).get_attribute(f"data-{end}-ms")) for end in ("from", "to")]


def stall_pixels(page):
    """How many pixels of the timeline have the stalls' own colour."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator(TIMELINE).evaluate("""canvas => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
        return new Uint32Array(data.buffer).filter(pixel => pixel === 0xff0c68e8).length;
    }""")


def test_the_figures_are_those_of_json(tokentail, sim, report, visit):
    server = sim("--ttft", "5ms", "--gap", "1ms", "--fault", "stall=150ms,at=9,every=3")
    run = tokentail.run(server.url, "-n", 6, "-c", 2, "--max-tokens", 20)
    budget = ["--budget", "ttft.p50<5s,gap.max<100ms"]
    path = report(run.path, *budget)
    (drawn,) = data_of(path)["runs"]
    (group,) = drawn["groups"]
    why, check = json_of(tokentail, "why", run.path, *budget), json_of(tokentail, "check", run.path, *budget)
    for ours, theirs in [(group["summary"], run.summary), (drawn["why"], why)]:
        assert ours == {key: theirs[key] for key in ours}
    assert group["check"]["gates"] == check["gates"]

    page = visit(path)
    assert page.locator("h1").inner_text() in " ".join(tokentail("show", run.path).stdout.split())
    for key in ("ttft_ms", "gap_ms", "ttlt_ms"):
        shown = page.locator(f"[data-figure={key}] :is(strong, dd)").all_inner_texts()
        wanted = [run.summary[key][name] for name in ("p50", "p95", "p99", "max")]
        assert list(map(read_ms, shown)) == pytest.approx(wanted, rel=0.006, abs=0.006)
    expect(page.locator("[data-figure=gap_ms] .badge")).to_contain_text("fail")
    assert page.locator(".cause h3").all_inner_texts() == [cause["id"] for cause in why["causes"]]
    expect(page.locator(".cause").first).to_contain_text(why["causes"][0]["lever"])


def test_the_charts_hold_every_gap(report, stalled):
    (group,) = data_of(report(stalled))["runs"][0]["groups"]
    gaps = [10] * 78 + [200, 400] + [10 + n / 10 for n in range(11) if n not in (4, 7)] * 40
    for each in group["histogram"]:
        assert each["count"] == sum(each["from_ms"] <= gap < each["below_ms"] for gap in gaps)
    assert sum(each["count"] for each in group["histogram"]) == len(gaps)
    tail, cuts = dict(group["gap_tail"]), statistics.quantiles(gaps, n=100, method="inclusive")
    assert [tail[share] for share in (0.5, 0.9, 0.99, 1)] == pytest.approx(
        [*(cuts[i] for i in (49, 89, 98)), 400]
    )
    assert {each[0]: each[4] for each in group["gap_by_token"] if each[4] > 20} == {11: 200, 21: 400}
    assert sum(each[2] for each in group["gap_by_time"]) == len(gaps)
    assert [each[0] <= 4690 <= each[1] for each in group["gap_by_time"] if each[4] == 400] == [True]
    assert sorted(group["ttft_by_prompt"]) == [[30 + n, 100] for n in range(11)]
    (lane,) = group["evidence"]
    throttled = [at for at, cores in zip(lane["steps"][::2], lane["steps"][1::2], strict=False) if cores]
    assert throttled == list(range(4300, 4700, 50))


def test_the_timeline_zooms_and_a_cause_leads_to_its_stall(report, stalled, visit):
    page = visit(report(stalled))
    whole, few = view_of(page), stall_pixels(page)
    assert whole == [0, 10540]
    page.locator("[data-cause=cpu-quota] button").click()
    start, end = view_of(page)
    assert start < 4290 < 4690 < end < start + 3000
    expect(page.locator(".status")).to_contain_text("Stall of 400 ms · cpu-quota · at token 21 of request 4")
    assert stall_pixels(page) > 2 * few > 0

    page.keyboard.press("0")
    assert view_of(page) == whole
    page.keyboard.press("+")
    assert view_of(page) == [2635, 7905]
    page.keyboard.press("ArrowLeft")
    assert view_of(page) == [1317.5, 6587.5]
    page.get_by_role("button", name="Show all").click()
    box = page.locator(TIMELINE).bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.435, box["y"] + 24 + 4.5 * 18)
    expect(page.locator(".tooltip")).to_contain_text("Stall of 400 ms")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + 50)
    page.mouse.up()
    assert view_of(page) == pytest.approx([4500, 7350], abs=200)


def test_replay_keeps_the_recorded_pace(report, stalled, visit):
    page = visit(report(stalled), before=lambda page: page.clock.install(time=0))
    page.clock.pause_at(3600)
    worst = page.locator(".pane").last
    page.get_by_role("button", name="Play").click()
    for wait_ms, chunks, state in [
        (60, 0, "waiting"),
        (340, 20, "stalled"),
        (250, 20, "stalled"),
        (300, 41, "done"),
    ]:
        page.clock.run_for(wait_ms)
        assert (worst.locator(".block:visible").count(), worst.locator(".state").inner_text()) == (
            chunks,
            state,
        )


def test_users_text_stays_text(tmp_path, report, visit):
    answer = HOSTILE.ljust(4 * 41, "x")
    lines = [
        request(0, [10] * 40, answer=answer),
        request(1, [], outcome="failed", error="http", message=HOSTILE),
    ]
    protocol = {"model": HOSTILE, "labels": {HOSTILE[:20]: HOSTILE}}
    page = visit(report(write_run(tmp_path / "<img src=x>.jsonl", lines, [protocol])))
    for where in (".eyebrow", ".trust", ".answer", ".records"):
        expect(page.locator(where).first).to_contain_text(HOSTILE)
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 2]
    words = shlex.split(page.locator("#notes code").text_content())
    assert words[words.index("--model") + 1] == HOSTILE


@pytest.mark.parametrize(
    "load",
    [
        ["--prompt-tokens", "20-40", "--max-tokens", 5, "--rate", 200, "--stop", "it's", "--seed", 3],
        ["--steps", 2, "--step-tokens", 3, "--max-tokens", 4, "--tool-time", "1ms", "--extra", "top_k=2"],
        ["--no-stream", "--max-tokens", 3, "--temperature", 0.5, "--label", "a=b c", "--warmup", 0],
    ],
)
def test_the_command_repeats_the_run(tokentail, sim, report, visit, load):
    first = tokentail.run(sim("--ttft", "1ms", "--gap", "20ms").url, "-n", 3, *load)
    page = visit(report(first.path))
    again = tokentail.run(*shlex.split(page.locator("#notes code").text_content())[2:])
    assert again.summary["protocol"] | {"salt": 0} == first.summary["protocol"] | {"salt": 0}
    assert page.locator("#sessions canvas").count() == (2 if "--steps" in load else 0)
    assert page.locator("#gaps canvas").count() == (0 if "--no-stream" in load else 5)


def test_two_runs_are_compared_and_replayed_side_by_side(tokentail, tmp_path, report, stalled, visit):
    slower = write_run(tmp_path / "slower.jsonl", [request(n, [20 + n / 10] * 40) for n in range(11)])
    path, compared = report(stalled, slower), json_of(tokentail, "compare", stalled, slower)
    assert data_of(path)["comparisons"][0]["metrics"] == compared["metrics"]
    page = visit(path)
    expect(page.locator("h1")).to_have_text(compared["headline"])
    expect(page.locator("#comparison canvas")).to_have_count(3)
    assert page.locator(".pane h3").all_inner_texts() == ["stalled.jsonl", "slower.jsonl"] * 2
    page.get_by_label("In detail").select_option("stalled.jsonl")
    expect(page.locator(".context")).to_contain_text("2 stalls")


def stepped(gaps_ms):
    """Protocol P has P + 1 streams."""
    return [
        request(
            100 * index + 10 * stream + n,
            [gap_ms] * 20,
            protocol=index,
            due_us=due_us,
            sent_us=due_us,
            end_us=due_us + 100_000 + 20_000 * gap_ms,
        )
        for index, gap_ms in enumerate(gaps_ms)
        for stream in range(index + 1)
        for n in range(8)
        for due_us in [100_000_000 * index + n * (100_000 + 20_000 * gap_ms)]
    ]


def test_a_sweep_on_known_gpus_draws_a_users_speed_against_a_gpus(tmp_path, report, visit):
    steps = [{"sweep": "streams", "sweep_value": n, "streams": n, "step_is_whole": True} for n in (1, 2)]
    title = "Speed for a user against throughput for a GPU"
    plain = write_run(tmp_path / "plain.jsonl", stepped([10, 20]), steps)
    expect(visit(report(plain)).locator("#sweep")).not_to_contain_text(title)
    known = write_run(tmp_path / "gpus.jsonl", stepped([10, 20]), [step | {"gpus": 2} for step in steps])
    page = visit(report(known, "--force"))
    expect(page.locator("#sweep")).to_contain_text(title)
    page.locator("#sweep canvas").last.press("End")
    expect(page.locator(".tooltip")).to_contain_text("tokens a second for a GPU")


def test_a_sweep_shows_its_knee(tokentail, tmp_path, report, visit):
    steps = [
        {"sweep": "streams", "sweep_value": n, "streams": n, "step_is_whole": True} for n in (1, 2, 3, 4)
    ]
    lines = stepped([10, 10, 30, 60])
    for line in lines[::3]:
        line |= {"outcome": "failed", "error": "http"} if line["protocol"] > 1 else {}
    run = write_run(tmp_path / "sweep.jsonl", lines, steps)
    path, curve = report(run), json_of(tokentail, "show", run)["curve"]
    assert data_of(path)["runs"][0]["sweep"]["curve"] == curve
    page = visit(path)
    expect(page.locator("h1")).to_contain_text("The knee is at 2 streams")
    page.locator("#sweep canvas").first.press("End")
    expect(page.locator(".tooltip")).to_contain_text("concurrency 4")


def test_a_tuning_shows_its_trade_off(tokentail, tmp_path, report, visit):
    settings = [{"setting": {"t": str(n)}, "command": f"serve -t {n}"} for n in (1, 2, 3)]
    run = write_run(tmp_path / "tune.jsonl", stepped([30, 10, 40]), settings)
    path, tuning = report(run), json_of(tokentail, "show", run)["tuning"]
    assert data_of(path)["runs"][0]["tune"]["tuning"] == tuning
    page = visit(path)
    expect(page.locator("h1")).to_contain_text("t=2 leads")
    expect(page.locator("#tuning code")).to_have_text("serve -t 2")


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ([], "No request finished"),
        ([request(0, [], outcome="failed", error="http", chunks=None)], "Every request failed"),
        ([request(0, [])], "all at once"),
    ],
)
def test_what_is_absent_is_said_and_not_drawn(tmp_path, report, visit, lines, verdict):
    page = visit(report(write_run(tmp_path / "run.jsonl", lines), "--budget", "chat"))
    expect(page.locator("h1")).to_contain_text(verdict)
    expect(page.locator("[data-figure=gap_ms] strong")).to_have_text("–")
    assert not re.search("NaN|undefined|null|Infinity", page.locator("main").inner_text())


@pytest.mark.parametrize(
    ("theirs", "words"),
    [(peer_samples.sglang, "no start times"), (peer_samples.guidellm, "no time for each token")],
)
def test_an_imported_run_says_what_it_lacks(tokentail, tmp_path, report, visit, theirs, words):
    (tmp_path / "theirs.json").write_text(json.dumps(theirs()))
    assert tokentail("import", "theirs.json", "-o", "run.jsonl").returncode == 0
    page = visit(report("run.jsonl"))
    expect(page.locator("#timeline")).to_contain_text(words)
    expect(page.locator("#notes")).to_contain_text("imported")
    expect(page.locator("#notes code")).to_have_count(0)


def test_a_large_run_is_reduced_and_keeps_its_worst_stall(tmp_path, report, visit):
    lines = [request(n, [10] * 30 + [900 if n == 4321 else 100] + [10] * 30) for n in range(6000)]
    path = report(write_run(tmp_path / "run.jsonl", lines))
    assert path.stat().st_size < 3e6
    page = visit(path)
    expect(page.locator("#timeline")).to_contain_text("Of 6,000 requests, 3,000 are drawn")
    page.get_by_role("button", name="Next stall").click()
    expect(page.locator(".status")).to_contain_text(re.compile("900 ms.*request 4,321"))
    assert stall_pixels(page) > 1000


def test_it_fits_a_phone_follows_the_theme_and_saves_a_chart(report, stalled, visit):
    page = visit(
        report(stalled, "--budget", "chat"), viewport={"width": 360, "height": 700}, color_scheme="dark"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert stall_pixels(page) == 0
    page.get_by_role("button", name="Light").press("Enter")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save ITL histogram").click()
    assert saved.value.path().read_bytes().startswith(b"\x89PNG")
    assert saved.value.path().stat().st_size > 10_000
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_live_page_keeps_the_readers_place(report, stalled, visit):
    path = report(stalled)
    path.write_text(path.read_text().replace('"reload_s":0', '"reload_s":600'))
    page = visit(path, before=lambda page: page.clock.install())
    page.locator(TIMELINE).press("+")
    before = view_of(page), page.evaluate("scrollY")
    with page.expect_event("load"):
        page.evaluate("window.old = true")
        page.clock.fast_forward(601_000)
    assert page.evaluate("window.old") is None
    assert (view_of(page), page.evaluate("scrollY")) == before
    assert before[1] > 0


def test_only_an_earlier_report_is_overwritten_unasked(tokentail, tmp_path, report, stalled):
    report(stalled)
    report(stalled)
    (tmp_path / "mine.html").write_text("mine")
    kept = stalled.read_text()
    for output in (["mine.html"], [stalled, "--force"]):
        assert tokentail("report", stalled, "-o", *output).returncode == 2
    assert ((tmp_path / "mine.html").read_text(), stalled.read_text()) == ("mine", kept)
