// A sweep: its curve, its steps, and each step against the SLO.

const STRAINS = {
  queues: "queues",
  "levels-off": "levels off",
  "falls-behind": "falls behind",
  fails: "errors",
};

function stepName({ knee }, step) {
  return [
    formatTick(step.value),
    step.value === knee && make("span.mark.knee", "knee"),
    step.strain && make("span.mark", STRAINS[step.strain]),
  ];
}

// Embeddings and rerank have inputs, and no token times.
function isPooling({ steps }) {
  return steps.some((step) => step.inputs_per_s != null);
}

function stepsCard({ label, curve }, keyRow) {
  const rates = isPooling(curve)
    ? { "inputs/s": "inputs_per_s", "tokens/s": "input_tokens_per_s" }
    : { "tokens/s": "output_tokens_per_s" };
  const columns = (
    isPooling(curve)
      ? ["ttlt.p50", "ttlt.p90", "ttlt.p99"]
      : ["ttft.p50", "ttft.p90", "tpot.p50", "gap.p50", "gap.p99"]
  ).map((name) => name.split("."));
  const rows = curve.steps.map((step) => [
    stepName(curve, step),
    step.steady ? "steady state" : "whole step",
    ...Object.values(rates).map((key) => formatNumber(step[key])),
    ...columns.map(([metric, name]) =>
      step[`${metric}_ms`] ? percentile(step[`${metric}_ms`], name) : ABSENT,
    ),
  ]);
  const latencies = columns.map((column) => shortLabel(column.join(".")));
  const heading = [label, "figures of", ...Object.keys(rates), ...latencies];
  const { p90, p99 } = report.samples_to_bound;
  return make(
    "div.card",
    make("h3", "Steps"),
    table([heading, ...rows], "Steps", keyRow),
    make(
      "p.note",
      "A step's steady state leaves out its ramp-up and its drain. ",
      rows.some((row) => row.slice(1).some((cell) => cell.endsWith("*"))) &&
        `* Too few samples to bound it: p90 needs ${p90}, and p99 needs ${p99}.`,
    ),
  );
}

function gateCell({ unit }, { estimate, infinite, verdict }) {
  const format = { ms: formatMs, share: (share) => `${formatNumber(100 * share)}%` }[unit] ?? formatNumber;
  const text = infinite
    ? unit === "ms"
      ? "never"
      : "infinite"
    : estimate == null
      ? ABSENT
      : format(estimate);
  return badge(verdict, text);
}

function limitsCard({ label, curve }, keyRow) {
  const rows = curve.steps.map((step) => [
    stepName(curve, step),
    ...step.gates.map((gate, index) => gateCell(curve.limits[index], gate)),
    formatNumber(step.goodput_per_s),
    step.verdict,
  ]);
  return make(
    "div.card",
    make("h3", "Steps against the SLO"),
    table(
      [[label, ...curve.limits.map(({ text }) => text), "goodput, requests/s", "SLO"], ...rows],
      "SLO",
      keyRow,
    ),
    make("p.note", "These figures are of the whole step, and a failed request ranks as infinitely slow."),
  );
}

function efficiencyChart({ label, curve }) {
  if (!curve.steps.some((step) => step.tokens_per_gpu_s != null)) return null;
  return tradeChart(
    "Speed for a user against throughput for a GPU",
    curve.steps.map((step) => ({
      x: step.tokens_per_user_s,
      y: step.tokens_per_gpu_s,
      name: `${step.value === curve.knee ? "knee: " : ""}${formatTick(step.value)}`,
      lines: [
        `${label} ${formatTick(step.value)}`,
        `${formatNumber(step.tokens_per_user_s)} tokens a second for a user`,
        `${formatNumber(step.tokens_per_gpu_s)} tokens a second for a GPU`,
        step.joules_per_output_token != null && `${formatNumber(step.joules_per_output_token)} J a token`,
        step.cost_per_million_tokens != null &&
          `${step.cost_per_million_tokens.toPrecision(3)} for a million tokens`,
      ].filter(Boolean),
      isKey: step.value === curve.knee,
      isJoined: true,
    })),
    { label: "tokens a second for a user" },
    { label: "tokens a second for a GPU", format: formatTick },
    `Up is cheaper, and right is faster to read. A point is a step, named by its ${label}.`,
  );
}

function sweepSection({ sweep }) {
  if (!sweep) return null;
  const { over, knee, steps, limits } = sweep.curve;
  const isLoad = ["streams", "rate", "inputs"].includes(over);
  const pools = isPooling(sweep.curve);
  const rateOf = (step) => (pools ? step.inputs_per_s : step.output_tokens_per_s);
  const rateUnit = pools ? "inputs a second" : "tokens a second";
  const sizeUnit = over === "image-size" ? "pixels a side" : "tokens";
  const chart = (metric) => {
    const label = shortLabel(`${metric}.p50`);
    const pointOf = (step, basis) => ({
      x: isLoad ? rateOf(step) : step.value,
      y: step[`${metric}_ms`]?.p50,
      name: step.value === knee ? `knee: ${formatTick(step.value)}` : isLoad ? formatTick(step.value) : "",
      lines: [
        joined(`${sweep.label} ${formatTick(step.value)}`, basis),
        `${formatNumber(rateOf(step))} ${rateUnit}`,
        `${label} ${formatMs(step[`${metric}_ms`]?.p50)}`,
      ],
      isKey: step.value === knee,
      isJoined: true,
    });
    const model = sweep.predicted
      ? ` The dashed line is predicted from the steps up to ${formatTick(sweep.predicted.fitted_up_to)}.`
      : "";
    return tradeChart(
      capitalised(longLabel(metric)),
      steps.map((step) => pointOf(step, step.steady ? "steady state" : "whole step")),
      { label: isLoad ? `throughput, ${rateUnit}` : `${over}, in ${sizeUnit}` },
      { label },
      `A point is a step's steady state, if it had one${isLoad ? `, named by its ${sweep.label}` : ""}.${model}`,
      sweep.predicted?.curve.steps.map((step) => pointOf(step, "predicted")),
    );
  };
  const keyRow = steps.findIndex((step) => step.value === knee);
  // The headline has these two.
  const notes = sweep.notes.filter(({ label }) => !["SLO", "basis"].includes(label));
  return section(
    "sweep",
    `Sweep over ${sweep.label}`,
    null,
    make("div.grid", ...(pools ? ["ttlt"] : ["ttft", "tpot"]).map(chart), efficiencyChart(sweep)),
    steps.length > 0 && [stepsCard(sweep, keyRow), limits.length > 0 && limitsCard(sweep, keyRow)],
    labelledNotes(notes),
  );
}
