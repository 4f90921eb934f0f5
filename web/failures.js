// The requests that failed, kind by kind, and those whose clients gave up waiting.

const FAILURES_IN_VIEW = 8;

function failureCard({ kind, count, requests }, { summary, timeline }, ending = "failed") {
  const messages = new Set(requests.map((request) => request.message));
  const columns = [
    ["request", ({ id, warmup }) => formatCount(id) + (warmup ? " (warm-up)" : "")],
    timeline.has_start_times && ["due at", (request) => formatMs(request.due_ms)],
    [`${ending} after`, (request) => formatMs(request.after_ms)],
    ["chunks", (request) => formatCount(request.chunks)],
    requests.some((request) => request.status) && ["status", (request) => formatCount(request.status)],
    messages.size > 1 && ["message", (request) => make("span.prose", request.message)],
  ].filter(Boolean);
  const list = (some) =>
    table(
      [columns.map(([name]) => name), ...some.map((request) => columns.map(([, cell]) => cell(request)))],
      `Failed requests: ${kind}`,
    );
  const ofKind = summary.errors.find((error) => error.kind === kind);
  const rest = requests.slice(FAILURES_IN_VIEW);
  return make(
    "div.card",
    make("h3", `${formatCount(count)} × ${kind || "no cause recorded"}`),
    facts([
      ["message", requests.length ? messages.size === 1 && requests[0].message : ofKind?.message],
      ["next", ofKind?.next_step],
    ]),
    requests.length > 0 && list(requests.slice(0, FAILURES_IN_VIEW)),
    rest.length > 0 && make("details", make("summary", `${formatCount(rest.length)} more`), list(rest)),
    count > requests.length &&
      make(
        "p.note",
        `The page lists ${requests.length ? `the first ${formatCount(requests.length)}` : "none"}. The run file has them all.`,
      ),
  );
}

function failuresSection(group) {
  const { failures, given_up } = group;
  return (
    (failures.length > 0 || given_up) &&
    section(
      "failures",
      "Failed requests",
      "The latencies above leave them out. An SLO or a comparison ranks them as infinitely slow, unless they were warm-ups.",
      failures.map((kind) => failureCard(kind, group)),
      given_up && failureCard({ ...given_up, kind: "the client gave up waiting" }, group, "client left"),
    )
  );
}
