// A long run over time, with the episodes in which it was much worse than usual.

const CLOCK_STEPS_S = [1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400, 28 * 86400];

// Its times are seconds of the zone in which the page was made, counted as if that were UTC.
function clockAxis(from, to, zone) {
  const step = CLOCK_STEPS_S.find((each) => (to - from) / each <= 8) ?? to - from;
  const first = Math.ceil(from / step);
  const cut = step >= 86400 ? [5, 10] : [11, step >= 60 ? 16 : 19];
  return {
    values: [],
    from,
    to,
    ticks: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step),
    format: (at) => clockText(at).slice(...cut),
    label: zone,
  };
}

function clockText(at) {
  return new Date(1000 * at).toJSON()?.slice(0, 19).replace("T", " ") ?? ABSENT;
}

// Each of `lines` is a name, a colour, and the value at a point.
function courseChart({ course, run }, episodes, title, y, lines) {
  const { east_s, zone } = run.long;
  const from = course.from_unix_s + east_s;
  const values = lines.map(([, , figure]) => course.points.map(figure));
  if (!values.flat().some((value) => value != null)) return null;
  const marks = (pen, atX, atY) => {
    for (const { from_unix_us, to_unix_us } of episodes) {
      const [left, right] = [from_unix_us, to_unix_us].map((us) => atX(us / 1e6 + east_s));
      pen.box(left - 1, atY.end, right - left + 2, atY.start - atY.end, "stall", 0.3);
    }
    const xOf = (index) => atX(from + (index + 0.5) * course.step_s);
    lines.forEach(([, ink], line) => {
      values[line].forEach((value, index, all) => {
        if (value == null) return;
        const here = [xOf(index), atY(value)];
        if (all[index - 1] == null) pen.dot(...here, 1, ink);
        else pen.line([[xOf(index - 1), atY(all[index - 1])], here], ink, 1.5);
      });
    });
    return course.points.flatMap((_, index) => {
      const known = values.map((line) => line[index]).filter((value) => value != null);
      const tip = lines.map(([name], line) => `${name}: ${y.tip(values[line][index])}`);
      const when = `From ${clockText(from + index * course.step_s)}`;
      return known.length ? [[xOf(index), atY(Math.max(...known)), [when, ...tip]]] : [];
    });
  };
  return plot({
    title,
    legend: [...lines.map(([name, ink]) => [name, ink]), ...(episodes.length ? [["episode", "stall"]] : [])],
    x: clockAxis(from, from + course.points.length * course.step_s, zone),
    y: { values: values.flat(), ...y },
    height: 170,
    marks,
  });
}

function episodeCard({ summary, change, cause }) {
  return make(
    "li.cause",
    make(
      "header",
      make("h3", `${capitalised(summary)}.`),
      cause && make("span", `${cause.confidence} confidence`),
    ),
    facts([
      ["change", change],
      ["signs", cause?.evidence],
      ["lever", cause?.lever],
    ]),
  );
}

function episodesSection(group) {
  const { long } = group.run;
  if (!long) return null;
  const all = long.episodes ?? [];
  const own = all.filter((episode) => episode.group === group.course?.group && episode.from_unix_us != null);
  const first = group.summary.protocol.awaited ? "TTLT" : "TTFT";
  const latency = { log: true, format: formatTickMs, tip: formatMs };
  const perMinute = (column) => (point) => (60 * point[column]) / group.course.step_s;
  const chart = (...shape) => group.course && courseChart(group, own, ...shape);
  return section(
    "episodes",
    "Episodes",
    `${long.headline} Times are in ${long.zone}. A percentile is left out where too few requests bound it.`,
    make(
      "div.stack",
      all.length > 0 && make("div.card", make("ol.causes", all.map(episodeCard))),
      chart(`${first} over time`, latency, [
        [`${first} p50`, "token", (point) => point[2]],
        [`${first} p95`, "reasoning", (point) => point[3]],
      ]),
      chart("TPOT over time", latency, [["TPOT p50", "token", (point) => point[4]]]),
      chart("Requests a minute", { tip: formatNumber }, [
        ["all", "token", perMinute(0)],
        ["failed", "bad", perMinute(1)],
      ]),
    ),
  );
}

// What the sections that need every token say, where the run was too large to hold.
function excerptNote({ long }) {
  if (!long?.excerpt) return "";
  const share = `${formatCount(long.excerpt.requests)} of its ${formatCount(long.windows.requests)} requests`;
  return `The run is too large to hold whole, so this is of an excerpt: ${share}, ${long.stretch}. `;
}
