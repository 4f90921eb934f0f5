"""Spans and metrics reach a collector, and a collector in trouble costs the callers nothing."""

import mocks
import pytest
from client import wait_for

TAKEN = mocks.reply(200, {})
TRACE, PARENT = "ab" * 16, "cd" * 8


def posted(collector, signal):
    return [seen for seen in collector.posts if seen.path.endswith(f"/v1/{signal}")]


def spans_of(seen):
    return seen.body["resourceSpans"][0]["scopeSpans"][0]["spans"]


def last_metrics(collector):
    return posted(collector, "metrics")[-1].body["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]


def attributes(item):
    return {each["key"]: next(iter(each["value"].values())) for each in item["attributes"]}


def test_a_span_joins_its_callers_trace_and_the_metrics_count_every_call(mock, proxy):
    good = mocks.stream(*[mocks.token(), 0.01] * 4, mocks.finish(prompt_tokens=70, completion_tokens=4))
    server = mock(lambda seen: mocks.reply(429, {"error": "private"}) if seen.body.get("bad") else good)
    collector = mock(TAKEN)
    env = {
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20c2VjcmV0==, x-team = a,",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop,region=a%2Cb",
    }
    front = proxy(server.url, "--otlp", f"{collector.url}/otlp/v1/traces", env=env)
    front.post(headers={"traceparent": f"00-{TRACE}-{PARENT}-01"}).read()
    front.post(headers={"traceparent": f"00-{TRACE}-{PARENT}-00"}).read()
    front.post({"bad": True}).read()
    line = front.log(3)[0]
    assert "lost" not in front.stop()

    assert {seen.path for seen in collector.posts} == {"/otlp/v1/traces", "/otlp/v1/metrics"}
    first = posted(collector, "traces")[0]
    assert (first.headers["Authorization"], first.headers["X-Team"]) == ("Basic c2VjcmV0==", "a")
    resource = attributes(first.body["resourceSpans"][0]["resource"])
    assert (resource["service.name"], resource["region"]) == ("shop", "a,b")
    joined, failed = [span for seen in posted(collector, "traces") for span in spans_of(seen)]
    assert (joined["traceId"], joined["parentSpanId"], joined["name"]) == (TRACE, PARENT, "chat m")
    told = attributes(joined)
    assert (told["gen_ai.usage.input_tokens"], told["server.port"]) == ("70", str(server.port))
    assert told["gen_ai.response.time_to_first_chunk"] == pytest.approx(line["ttft_ms"] / 1000)
    took_ns = int(joined["endTimeUnixNano"]) - int(joined["startTimeUnixNano"])
    assert took_ns / 1e6 == pytest.approx(line["duration_ms"])
    assert (failed["status"]["code"], attributes(failed)["error.type"]) == (2, "rate-limit")
    assert (failed["traceId"] != TRACE, "parentSpanId" in failed) == (True, False)
    assert all(b"private" not in seen.raw_body for seen in collector.posts)

    points = {
        (metric["name"].rpartition(".")[2], told.get("error.type") or told.get("gen_ai.token.type")): point
        for metric in last_metrics(collector)
        if ".inference." not in metric["name"]
        for point in metric["histogram"]["dataPoints"]
        if (told := attributes(point))
    }
    counts = {key: int(point["count"]) for key, point in points.items()}
    assert counts.pop(("time_per_output_chunk", None), 0) == timed_gaps(front)
    assert counts == {
        ("duration", None): 2,
        ("duration", "rate-limit"): 1,
        ("time_to_first_chunk", None): 2,
        ("usage", "input"): 2,
        ("usage", "output"): 2,
    }
    usage = points["usage", "input"]
    assert (usage["sum"], usage["bucketCounts"][usage["explicitBounds"].index(256)]) == (140, "2")
    assert all(len(point["bucketCounts"]) == len(point["explicitBounds"]) + 1 for point in points.values())


def test_metrics_name_the_upstream_that_answered_and_go_under_the_later_names_too(mock, proxy):
    cached = {"prompt_tokens_details": {"cached_tokens": 64}}
    good = mocks.stream(
        *[mocks.token(), 0.01] * 4, mocks.finish(prompt_tokens=70, completion_tokens=4, **cached)
    )
    first = mock(lambda seen: mocks.reply(503, {}) if seen.body.get("bad") else good)
    second, collector = mock(good), mock(TAKEN)
    front = proxy(first.url, "--upstream", second.url, "--failover", "--otlp", collector.url)
    for bad in (False, True, True):
        front.post({"bad": bad}).read()
    front.stop()
    points = {
        metric["name"].removeprefix("gen_ai.client."): (metric.get("histogram") or metric["sum"])[
            "dataPoints"
        ]
        for metric in last_metrics(collector)
    }
    for name in ("duration", "time_to_first_chunk", "time_per_output_chunk"):
        assert points[f"inference.{name}"] == points[f"operation.{name}"]
    for name, key, each in [
        ("duration", "count", 1),
        ("operation.input_tokens", "sum", 70),
        ("operation.output_tokens", "sum", 4),
        ("usage.input_tokens", "asInt", 70),
        ("usage.output_tokens", "asInt", 4),
        ("usage.cache_read.input_tokens", "asInt", 64),
    ]:
        assert [
            (attributes(point)["server.address"], int(attributes(point)["server.port"]), int(point[key]))
            for point in points[f"inference.{name}"]
        ] == [("127.0.0.1", first.port, each), ("127.0.0.1", second.port, 2 * each)]


def timed_gaps(front):
    """Those that no late read blurred, as the run file tells."""
    return sum(
        index not in (merged := chunks.get("merged", [])) and index - 1 not in merged
        for request in front.lines("request")
        if request["outcome"] == "ok" and (chunks := request["chunks"])
        for index in range(1, len(chunks["after_due_us"]))
    )


@pytest.mark.parametrize(
    ("first_reply", "tries", "lost"),
    [
        (mocks.reply(503, {}), 2, False),
        (mocks.reply(500, {}), 1, True),
        (mocks.reply(200, {"partialSuccess": {"rejectedSpans": "1"}}), 1, True),
    ],
    ids=["503", "500", "partial"],
)
def test_only_a_passing_refusal_is_tried_again(mock, proxy, first_reply, tries, lost):
    collector = mock(lambda _: first_reply if len(collector.posts) == 1 else TAKEN)
    front = proxy(mock().url, "--otlp", collector.url)
    front.post().read()
    wait_for(lambda: posted(collector, "metrics"))
    assert ("1 spans" in front.stop()) == lost
    assert len(posted(collector, "traces")) == tries


def test_a_dead_or_hanging_collector_holds_up_no_answer_and_not_the_end(mock, proxy, closed_port):
    hanging = mock([60])
    for url in (f"http://127.0.0.1:{closed_port}", hanging.url):
        front = proxy(mock().url, "--otlp", url)
        front.post().read()
        wait_for(lambda url=url: url != hanging.url or hanging.posts)
        assert b"[DONE]" in front.post().read()
        front.log(2)
        said = front.stop()
        assert ("the collector did not take" in said, "2 spans" in said) == (True, True)


def test_bad_headers_are_refused_and_not_repeated(tokentail, closed_port):
    url = f"http://127.0.0.1:{closed_port}"
    for text in ("Bearer secret-key", "a=secret%0D%0AX: 1"):
        done = tokentail("proxy", "--upstream", url, "--otlp", url, env={"OTEL_EXPORTER_OTLP_HEADERS": text})
        assert (done.returncode, "name=value" in done.stderr, "secret" in done.stderr) == (2, True, False)
