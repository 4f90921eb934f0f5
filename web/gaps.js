// The charts of one group's gaps and first tokens.

const GAPS_TITLE = "Inter-token latency (ITL)";
const DASHES = [[], [6, 3], [2, 3], [8, 3, 2, 3]];

function whyNoGaps({ protocol, requests }) {
  if (!requests.ok) return "No request succeeded, so there are no gaps to draw.";
  if (protocol.awaited) return "Each answer came whole, so there are no gaps to draw.";
  return "No gap was timed: the answers came in one chunk, or the file keeps no time for each.";
}

function histogramChart({ histogram, summary }) {
  const { floor_ms, gap_ms } = summary;
  const lower = (bin) => bin.from_ms || bin.below_ms / 1.3;
  return plot({
    title: "ITL histogram",
    note: `${counted(gap_ms.n, "gap")}. Both axes are logarithmic, so a single stall shows.`,
    x: {
      values: [...histogram.flatMap((bin) => [lower(bin), bin.below_ms]), floor_ms],
      log: true,
      format: formatTickMs,
      label: longLabel("gap"),
    },
    y: { values: histogram.map((bin) => bin.count * 3), log: true, from: 0.6, whole: true, label: "gaps" },
    marks(pen, x, y) {
      const spots = histogram.map((bin) => {
        const [left, right, top] = [x(lower(bin)), x(bin.below_ms), y(bin.count)];
        pen.box(left, top, Math.max(right - left - 1, 1), y.start - top, "token");
        return [
          (left + right) / 2,
          top,
          [counted(bin.count, "gap"), `${formatMs(bin.from_ms)} to ${formatMs(bin.below_ms)}`],
        ];
      });
      if (floor_ms) drawMarker(pen, x, y, floor_ms, `floor ${formatMs(floor_ms)}`);
      return spots;
    },
  });
}

// Each step along the axis is ten times rarer. With several groups, whiskers are their 95% intervals.
function tailChart(title, shown, metric) {
  const lines = shown
    .map((group, index) => ({
      group,
      points: group[`${metric}_tail`],
      ink: shown.length > 1 ? `series-${index % 4}` : "token",
      index,
    }))
    .filter((line) => line.points.length);
  if (!lines.length) return absentFigure(title, "These runs have no such times.");
  const oneIn = (share, { group }) => (share === 1 ? group.summary[`${metric}_ms`].n : 1 / (1 - share));
  const whiskers = (line) =>
    (shown.length > 1 ? line.group.intervals : []).filter(
      (each) => each.metric === metric && each.low != null && oneIn(each.share, line) <= oneIn(1, line),
    );
  const floor = metric === "gap" && shown.length === 1 ? shown[0].summary.floor_ms : null;
  const most = Math.max(...lines.map((line) => oneIn(1, line)), 2);
  return plot({
    title,
    note:
      shown.length > 1
        ? "Whiskers are 95% intervals, in which a failed request ranks as infinitely slow. A dotted one has no upper bound."
        : "Each step to the right is ten times rarer. The line ends at the longest gap.",
    legend: shown.length > 1 ? lines.map((line) => [line.group.name, line.ink]) : [],
    x: {
      values: [most],
      log: true,
      from: 1,
      ticks: [2, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7].filter((tick) => tick <= most),
      format: (tick) => formatShare(1 - 1 / tick),
      label: "percentile",
    },
    y: {
      values: [
        floor,
        ...lines.flatMap((line) => [
          ...line.points.map((point) => point[1]),
          ...whiskers(line).flatMap((each) => [each.low, each.high]),
        ]),
      ],
      log: true,
      format: formatTickMs,
    },
    marks(pen, x, y) {
      if (floor) drawLevel(pen, x, y, floor, `floor ${formatMs(floor)}`);
      return lines.flatMap((line) => {
        const spots = line.points.map(([share, ms]) => [
          x(oneIn(share, line)),
          y(ms),
          [
            `${shortLabel(metric)} ${formatShare(share)}: ${formatMs(ms)}`,
            shown.length > 1 && line.group.name,
          ],
        ]);
        pen.line(
          spots.map((spot) => spot.slice(0, 2)),
          line.ink,
          2,
          DASHES[line.index % 4],
        );
        pen.dot(spots.at(-1)[0], spots.at(-1)[1], 3, line.ink);
        for (const { share, low, high } of whiskers(line)) {
          const at = x(oneIn(share, line)) + 5 * (line.index - (shown.length - 1) / 2);
          pen.line(
            [
              [at, y(low)],
              [at, high == null ? y.end : y(high)],
            ],
            line.ink,
            1.5,
            high == null ? [1.5, 3] : [],
          );
          for (const end of high == null ? [low] : [low, high])
            pen.box(at - 3, y(end) - 0.75, 6, 1.5, line.ink);
        }
        return spots;
      });
    },
  });
}

// `bins` hold [from, to, count, median, longest].
function alongChart(title, bins, axis, describe) {
  if (!bins.length) return absentFigure(title, "No gap was timed.");
  const middle = ([from, to]) => (from + to) / 2;
  return plot({
    title,
    legend: [
      ["ITL p50", "token"],
      ["ITL max", "stall"],
    ],
    x: { values: bins.map((bin) => bin[1]), ...axis },
    y: { values: bins.flatMap((bin) => bin.slice(3)), log: true, format: formatTickMs },
    marks(pen, x, y) {
      for (const bin of bins)
        pen.box(x(middle(bin)) - 0.5, y(bin[4]), 1, y(bin[3]) - y(bin[4]), "stall", 0.3);
      for (const bin of bins) pen.dot(x(middle(bin)), y(bin[4]), 1.8, "stall");
      for (const bin of bins) pen.dot(x(middle(bin)), y(bin[3]), 1.8, "token");
      return bins.map((bin) => [
        x(middle(bin)),
        y(bin[4]),
        [describe(bin), `ITL p50 ${formatMs(bin[3])}, max ${formatMs(bin[4])}`, counted(bin[2], "gap")],
      ]);
    },
  });
}

function promptChart({ ttft_by_prompt: points, counted_prompts, summary }) {
  const title = "TTFT by prompt length";
  if (!points.length)
    return absentFigure(
      title,
      summary.ttft_ms ? "The server did not count the prompts' tokens." : "No first token was timed.",
    );
  return plot({
    title,
    note:
      points.length < counted_prompts &&
      `An even sample of ${counted(counted_prompts, "request")}, and the slowest.`,
    x: { values: points.map((point) => point[0]), whole: true, label: "prompt tokens" },
    y: { values: points.map((point) => point[1]), format: formatTickMs },
    marks: (pen, x, y) =>
      [...points]
        .sort((a, b) => a[0] - b[0])
        .map(([tokens, ms]) => {
          pen.dot(x(tokens), y(ms), points.length > 200 ? 1.6 : 3.2, "token");
          return [x(tokens), y(ms), [`TTFT ${formatMs(ms)}`, counted(tokens, "prompt token")]];
        }),
  });
}

function chunkSize({ tokens_per_chunk }) {
  return `a chunk holds ${tokens_per_chunk ? `${formatNumber(tokens_per_chunk)} tokens on average` : "several tokens"}`;
}

function gapsSection(group) {
  const { summary, gap_by_token, gap_by_time } = group;
  if (!summary.gap_ms)
    return section("gaps", GAPS_TITLE, whyNoGaps(summary), summary.ttft_ms && promptChart(group));
  const floor = summary.floor_ms
    ? "The floor is the least that memory bandwidth allows for a token."
    : "The floor is not marked: the model's size or the machine's bandwidth is unknown.";
  const chunks = summary.gap_estimated
    ? `Here ${chunkSize(summary)}, so it is not the time for one token. `
    : "";
  const excerpt = group.run.long?.excerpt
    ? " The charts by token position, time and prompt are of the excerpt."
    : "";
  const tokens = ([from, to]) =>
    from === to ? `Token ${formatCount(from)}` : `Tokens ${formatCount(from)} to ${formatCount(to)}`;
  return section(
    "gaps",
    GAPS_TITLE,
    `ITL is the gap between two chunks of an answer, as a reader sees it. ${chunks}${floor}${excerpt}`,
    make(
      "div.grid",
      histogramChart(group),
      tailChart("ITL by percentile", [group], "gap"),
      alongChart(
        "ITL by token position",
        gap_by_token,
        { whole: true, label: "token of the answer" },
        tokens,
      ),
      gap_by_time.length
        ? alongChart(
            "ITL over time",
            gap_by_time,
            { from: group.timeline.from_ms, format: formatTickMs, label: "time in the run" },
            ([from]) => `From ${formatMs(from)}`,
          )
        : absentFigure("ITL over time", "The file has no start times."),
      promptChart(group),
      make("figure.card", make("figcaption", make("h3", "All figures, in ms")), figuresTable(summary)),
    ),
  );
}
