// The top of the page: the verdict, the three latencies, the causes, and how far to trust them.

const OWNERS = [
  ["connection", "connection", "connect"],
  ["gateway", "gateway", "open"],
  ["queue", "queue", "queue"],
  ["load", "model load", "evidence"],
  ["prefill", "prefill", "wait"],
  ["reasoning", "reasoning", "reasoning"],
  ["decode", "decode", "token"],
  ["batch", "batch", "flow"],
  ["others_prefill", "others' prefill", "stall"],
  ["host", "host", "bad"],
  ["delivery", "delivery", "muted"],
  ["unknown", "unknown", "rule"],
];

// Starred where there are too few samples to bound it.
function percentile(distribution, name, format = formatMs) {
  return format(distribution[name]) + (distribution.n < report.samples_to_bound[name] ? "*" : "");
}

function starNote(distributions) {
  const { p95, p99 } = report.samples_to_bound;
  return (
    distributions.some((each) => each && each.n < p99) &&
    make("p.note", `* Too few samples to bound it: p95 needs ${p95}, and p99 needs ${p99}.`)
  );
}

function figureLabel(summary, metric) {
  return longLabel(metric) + (summary[`${metric}_estimated`] ? ", estimated" : "");
}

function figuresTable(summary) {
  const columns = ["mean", "p50", "p95", "p99", "max"];
  const known = report.latencies
    .map((latency) => ({ ...latency, ms: summary[latency.key] ?? summary.sessions?.[latency.key] }))
    .filter(({ ms }) => ms);
  const rows = known.map(({ name, ms }) => [
    figureLabel(summary, name),
    ...columns.map((column) => percentile(ms, column, formatNumber)),
    formatCount(ms.n),
  ]);
  return [
    table([["ms", ...columns, "n"], ...rows], "All figures, in ms"),
    starNote(known.map(({ ms }) => ms)),
  ];
}

function gateMeter(gate, [name, value, , limit]) {
  const full = Math.max(gate.estimate ?? 0, gate.limit) * 1.1;
  const share = (size) => `${(100 * size) / full}%`;
  // Smoothness is judged by more than its figure, so a bar would mislead.
  const hasBar = gate.metric !== "smooth";
  return make(
    "div.gate",
    make(
      "div",
      make("span", hasBar ? `${shortLabel(name)}: ${value}, limit ${limit}` : "must be smooth"),
      badge(gate.verdict),
    ),
    hasBar &&
      make(`div.meter.${gate.verdict}`, {
        style: {
          "--value": share(gate.infinite ? full : (gate.estimate ?? 0)),
          "--limit": share(gate.limit),
        },
      }),
  );
}

// A sweep's table and the summary's own "steady" line give figures of the steady state, which differ.
function steadyOf({ summary, notes, run }) {
  const number = run.groups.findIndex((each) => each.summary === summary) + 1;
  const step = run.sweep?.curve.steps.find((each) => each.group === number);
  return (step ? step.steady : notes.some(({ label }) => label === "steady")) ? summary.steady : null;
}

// It is named for the first of its `metrics`.
function latencyTile(group, metrics) {
  const { summary, check } = group;
  const { key } = latencyNamed(metrics[0]);
  const [ms, steady] = [summary[key], steadyOf(group)?.[key]];
  const whole = group.run.sweep ? "whole step" : "whole run";
  const why = !summary.requests.ok
    ? "No request succeeded."
    : summary.protocol.awaited
      ? "Each answer came whole."
      : "It was not timed.";
  return make(
    "div.card.tile",
    { "data-figure": key },
    make("h3", capitalised(figureLabel(summary, metrics[0]))),
    make(
      "p.big",
      make("strong", formatMs(ms?.p50)),
      ms && make("span", steady ? `median, ${whole}` : "median"),
    ),
    ms
      ? make(
          "dl.tail",
          ["p95", "p99", "max"].map((name) =>
            make("div", make("dt", name), make("dd", percentile(ms, name))),
          ),
        )
      : absent(why),
    ms &&
      steady &&
      make("p.note.steady", `Steady state: median ${formatMs(steady.p50)}, p99 ${percentile(steady, "p99")}`),
    check?.gates.map(
      (gate, index) => metrics.includes(gate.metric) && gateMeter(gate, check.table[index + 1]),
    ),
  );
}

function latencyTiles(group) {
  const { summary, check } = group;
  const steady = steadyOf(group);
  const limits = check?.table.map(([name, ...cells], index) => [index ? shortLabel(name) : name, ...cells]);
  return [
    make(
      "div.tiles",
      !summary.protocol.pooling && latencyTile(group, ["ttft", "first_visible"]),
      !summary.protocol.pooling && latencyTile(group, ["gap", "tpot", "tail_ratio", "smooth"]),
      latencyTile(group, ["ttlt", "publish", "valid"]),
    ),
    steady &&
      make(
        "p.note",
        `The steady state is the ${formatMs(steady.steady_ms)} from the first answer's end to the last send. It holds ${counted(steady.requests, "whole request")}, at ${summary.protocol.pooling ? `${formatNumber(steady.requests_per_s)} requests` : `${formatNumber(steady.output_tokens_per_s)} tokens`} a second.`,
      ),
    starNote([summary, steady ?? {}].flatMap((each) => [each.ttft_ms, each.gap_ms, each.ttlt_ms])),
    check &&
      make(
        "details",
        make("summary", "Every limit of the SLO, with its interval"),
        make("div.card", table(limits, "Limits"), labelledNotes(check.notes)),
      ),
  ];
}

// One at a time is worth saying only where more were asked for.
function concurrencyReached({ concurrency: { mean, peak }, protocol }) {
  return (
    (peak > 1 || (peak === 1 && protocol.streams > 1)) &&
    `${formatNumber(mean)} on average, at most ${formatCount(peak)}`
  );
}

function contextLine({ summary, load }) {
  const givenUp = summary.given_up > 0 ? ` (${formatCount(summary.given_up)} given up by their clients)` : "";
  const outcomes = Object.entries(summary.requests).filter(
    ([name, count]) => count || name === "ok" || name === "failed",
  );
  return joined(
    outcomes
      .map(([name, count]) => `${formatCount(count)} ${name}${name === "cancelled" ? givenUp : ""}`)
      .join(", "),
    load,
    concurrencyReached(summary) && `concurrency ${concurrencyReached(summary)}`,
    summary.output_tokens_per_s != null &&
      `${formatNumber(summary.output_tokens_per_s)} tokens a second in all`,
    summary.inputs_per_s != null && `${formatNumber(summary.inputs_per_s)} inputs a second`,
    summary.stalls != null && counted(summary.stalls, "stall"),
  );
}

function verdictLine(verdict, headline) {
  const text = headline.replace(/^(Pass|Fail|Undecided): /, "").replace(/^[a-z_]+\.\w+/, shortLabel);
  return make("p.judgement", badge(verdict), make("span", text));
}

function groupHeading(group, tag) {
  return [
    make(`${tag}.verdict`, group.verdict),
    make("p.context", contextLine(group)),
    group.check && verdictLine(group.check.verdict, group.check.headline),
  ];
}

function timeSplit({ why, groups: own }) {
  const time = why.ledger_ms;
  const total = OWNERS.reduce((sum, [key]) => sum + time[key], 0);
  const { ok, failed, given_up } = why.requests;
  // A mean over different experiments would describe none of them.
  if (!total || !ok || why.experiments.length) return null;
  const parts = OWNERS.filter(([key]) => time[key] / total >= 0.005);
  const label = (key, name) =>
    key === "prefill" && !own[0].summary.server_timings.prefill_ms ? "prefill and the rest" : name;
  return make(
    "div.split",
    make("h3", `A mean request takes ${formatMs(total / (ok + failed + given_up))}`),
    make(
      "div.bar",
      parts.map(([key, , ink]) =>
        make("span", { style: { flex: time[key] / total, background: `var(--${ink})` } }),
      ),
    ),
    make(
      "ul.legend",
      parts.map(([key, name, ink]) =>
        make(
          "li",
          { style: { "--key": `var(--${ink})` } },
          `${label(key, name)} ${formatCount((100 * time[key]) / total)}%`,
        ),
      ),
    ),
  );
}

function causeCard(cause, group, goTo) {
  const hasStalls = (each) => each.timeline.stalls.some((stall) => stall.cause === cause.id);
  // The evidence names the longest stall of the group that it is from.
  const holder = [group.run.groups[cause.group - 1], group, ...group.run.groups]
    .filter(Boolean)
    .find(hasStalls);
  const source = group.run.group_count > 1 && !cause.probe && group.run.groups[cause.group - 1];
  return make(
    "li.cause",
    { "data-cause": cause.id },
    make(
      "header",
      make("h3", cause.id),
      make(
        "span",
        joined(
          `cost ${cause.cost_is_rough ? "about " : ""}${formatMs(cause.cost_ms)}`,
          `${cause.confidence} confidence`,
          cause.probe && `in the experiment ${cause.probe}`,
        ),
      ),
      holder && button("Show its stalls", () => goTo(holder, cause.id)),
    ),
    facts([
      ["seen in", source?.name],
      ["signs", cause.evidence],
      ["lever", cause.lever],
    ]),
  );
}

function cacheMissCard(miss) {
  const prices = { tokens: "tokens", gpus: "GPUs" };
  return make(
    "li.cause",
    { "data-miss": miss.kind },
    make(
      "header",
      make("h3", miss.kind),
      make(
        "span",
        joined(
          `${formatCount(miss.requests)} ${miss.requests === 1 ? "request" : "requests"}`,
          `about ${formatCount(miss.tokens)} tokens`,
          miss.cost_ms !== null && formatMs(miss.cost_ms),
          miss.cost !== null &&
            `${miss.cost < 1 ? miss.cost.toPrecision(3) : miss.cost.toFixed(2)} at the price of ${prices[miss.priced_by]}`,
        ),
      ),
    ),
    facts([
      ["signs", miss.evidence],
      ["lever", miss.lever],
    ]),
  );
}

function trustCard({ summary, notes }) {
  const [, word, trust] = notes.find(({ label }) => label === "trust")?.text.match(/^(\w+): (.*)/s) ?? [];
  const verdict = { good: "pass", poor: "fail" }[word] ?? "undecided";
  return make(
    "aside.card.trust",
    make("header", make("h3", "Trust in these times"), trust && badge(verdict, word)),
    make("p", trust ? `${capitalised(trust)}.` : "There are no times to judge."),
    facts([
      ["concurrency", concurrencyReached(summary)],
      [
        "ITL",
        summary.gap_estimated && `an estimate: ${chunkSize(summary)}, and ITL is the time between chunks`,
      ],
      ...summary.errors.map((error) => [
        "error",
        `${formatCount(error.count)} × ${error.kind}: ${error.message}`,
      ]),
      ...summary.warnings.map((warning) => ["warning", warning.message]),
      ...notes
        .filter(({ label }) => !["trust", "steady"].includes(label))
        .map((note) => [note.label, note.text]),
    ]),
  );
}

function causesSection(group, goTo) {
  const { run } = group;
  const { causes, weaknesses, tradeoffs, unseen, experiments, cache_misses: misses } = run.why;
  const listed = (title, findings) =>
    findings.length > 0 && [
      title !== "" && make("h3", title),
      make(
        "ol.causes",
        findings.map((cause) => causeCard(cause, group, goTo)),
      ),
    ];
  const split = timeSplit(run);
  const hasBody = split || causes.length > 0 || experiments.length > 0 || misses.length > 0;
  return section(
    "causes",
    "Causes",
    `${excerptNote(run)}${run.explanation}${run.group_count > 1 ? ` This covers all ${formatCount(run.group_count)} groups of the run.` : ""}`,
    make(
      "div.findings",
      hasBody &&
        make(
          "div.card",
          split,
          experiments.length > 0 && facts(experiments.map((each) => [each.id, each.result])),
          listed("", causes),
          listed("Weaknesses, which only the experiments showed", weaknesses),
          listed("Trade-offs, which are no fault while your SLO is met", tradeoffs),
          misses.length > 0 && [
            make("h3", "Prompt cache misses, by what caused them"),
            make("ol.causes", misses.map(cacheMissCard)),
          ],
          unseen.length > 0 && facts(unseen.map(({ what, how }) => ["unseen", `${what}; ${how}`])),
        ),
      trustCard(group),
    ),
  );
}
