// The top of the page: the verdict, the three latencies, the causes, and how far to trust them.

const SPENT = [
  ["connection", "connection", "connect"],
  ["queue", "queue", "queue"],
  ["load", "model load", "evidence"],
  ["prefill", "prefill", "wait"],
  ["other_wait", "other wait", "rule"],
  ["hidden_reasoning", "reasoning", "reasoning"],
  ["decode", "decode", "token"],
  ["stalls", "stalls", "stall"],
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

function figuresTable(summary) {
  const columns = ["mean", "p50", "p95", "p99", "max"];
  const known = report.latencies
    .map((latency) => ({ ...latency, ms: summary[latency.key] ?? summary.sessions?.[latency.key] }))
    .filter(({ ms }) => ms);
  const rows = known.map(({ name, label, ms }) => [
    name === "tpot" && summary.tpot_estimated ? `${label} (estimated)` : label,
    ...columns.map((column) => percentile(ms, column, formatNumber)),
    formatCount(ms.n),
  ]);
  return [table([["ms", ...columns, "n"], ...rows], "All figures"), starNote(known.map(({ ms }) => ms))];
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
      make("span", hasBar ? `${name}: ${value}, limit ${limit}` : "must be smooth"),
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

function latencyTile({ summary, check }, title, key, metrics) {
  const ms = summary[key];
  const why = !summary.requests.ok
    ? "No request succeeded."
    : summary.protocol.awaited
      ? "Each answer came whole."
      : "It was not timed.";
  return make(
    "div.card.tile",
    { "data-figure": key },
    make("h3", title),
    make("p.big", make("strong", formatMs(ms?.p50)), ms && make("span", "median")),
    ms
      ? make(
          "dl.tail",
          ["p95", "p99", "max"].map((name) =>
            make("div", make("dt", name), make("dd", percentile(ms, name))),
          ),
        )
      : absent(why),
    check?.gates.map(
      (gate, index) => metrics.includes(gate.metric) && gateMeter(gate, check.table[index + 1]),
    ),
  );
}

function latencyTiles(group) {
  const { summary, check } = group;
  return [
    make(
      "div.tiles",
      latencyTile(group, "Time to the first token", "ttft_ms", ["ttft", "first_visible"]),
      latencyTile(group, "Gap between tokens", "gap_ms", ["gap", "tpot", "tail_ratio", "smooth"]),
      latencyTile(group, "Time to the last token", "ttlt_ms", ["ttlt", "publish"]),
    ),
    starNote([summary.ttft_ms, summary.gap_ms, summary.ttlt_ms]),
    check &&
      make(
        "details",
        make("summary", "Every limit of the budget, with its interval"),
        make("div.card", table(check.table, "Limits"), labelledNotes(check.notes)),
      ),
  ];
}

function contextLine({ summary, load }) {
  const outcomes = Object.entries(summary.requests).filter(
    ([name, count]) => count || name === "ok" || name === "failed",
  );
  return joined(
    outcomes.map(([name, count]) => `${formatCount(count)} ${name}`).join(", "),
    load,
    summary.output_tokens_per_s != null &&
      `${formatNumber(summary.output_tokens_per_s)} tokens a second in all`,
    summary.stalls != null && counted(summary.stalls, "stall"),
  );
}

function verdictLine(verdict, headline) {
  return make("p.judgement", badge(verdict), make("span", headline.replace(/^(Pass|Fail|Undecided): /, "")));
}

function groupHeading(group, tag) {
  return [
    make(`${tag}.verdict`, group.verdict),
    make("p.context", contextLine(group)),
    group.check && verdictLine(group.check.verdict, group.check.headline),
  ];
}

function timeSplit({ why, groups: own }) {
  const time = why.time_ms;
  // A mean over different experiments would describe none of them.
  if (!time?.total || why.experiments.length) return null;
  const parts = SPENT.filter(([key]) => time[key] / time.total >= 0.005);
  const label = (key, name) =>
    key === "prefill" && !own[0].summary.server_timings.prefill_ms ? "prefill and the rest" : name;
  return make(
    "div.split",
    make("h3", `A mean request takes ${formatMs(time.total / why.requests.ok)}`),
    make(
      "div.bar",
      parts.map(([key, , ink]) =>
        make("span", { style: { flex: time[key] / time.total, background: `var(--${ink})` } }),
      ),
    ),
    make(
      "ul.legend",
      parts.map(([key, name, ink]) =>
        make(
          "li",
          { style: { "--key": `var(--${ink})` } },
          `${label(key, name)} ${formatCount((100 * time[key]) / time.total)}%`,
        ),
      ),
    ),
  );
}

function causeCard(cause, group, goTo) {
  const hasStalls = (each) => each.timeline.stalls.some((stall) => stall.cause === cause.id);
  const holder = [group, ...group.run.groups].find(hasStalls);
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
      ["signs", cause.evidence],
      ["lever", cause.lever],
    ]),
  );
}

function trustCard({ summary, notes }) {
  const { trusted, clock } = summary.timing;
  const trust = notes.find((note) => note.label === "trust")?.text.replace(/^\w+: /, "");
  const [verdict, word] = !trusted
    ? ["fail", "poor"]
    : clock === "user"
      ? ["undecided", "fair"]
      : ["pass", "good"];
  return make(
    "aside.card.trust",
    make("header", make("h3", "Trust in these times"), trust && badge(verdict, word)),
    make("p", trust ? `${capitalised(trust)}.` : "There are no times to judge."),
    facts([
      ...summary.errors.map((error) => [
        "error",
        `${formatCount(error.count)} × ${error.kind}: ${error.message}\nNext: ${error.next_step}`,
      ]),
      ...summary.warnings.map((warning) => ["warning", warning.message]),
      ...notes.filter((note) => note.label !== "trust").map((note) => [note.label, note.text]),
    ]),
  );
}

function causesSection(group, goTo) {
  const { run } = group;
  const { causes, experiments } = run.why;
  const split = timeSplit(run);
  const hasBody = split || causes.length > 0 || experiments.length > 0;
  return section(
    "causes",
    "Causes",
    `${run.explanation}${run.group_count > 1 ? ` This covers all ${formatCount(run.group_count)} groups of the run.` : ""}`,
    make(
      "div.findings",
      hasBody &&
        make(
          "div.card",
          split,
          experiments.length > 0 && facts(experiments.map((each) => [each.id, each.result])),
          causes.length > 0 &&
            make(
              "ol.causes",
              causes.map((cause) => causeCard(cause, group, goTo)),
            ),
        ),
      trustCard(group),
    ),
  );
}
