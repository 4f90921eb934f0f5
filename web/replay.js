// Answers that appear at their recorded pace, side by side.

const SPEEDS = [1, 0.25, 4];
let replayFrame = null;

function stopReplay() {
  cancelAnimationFrame(replayFrame);
  replayFrame = null;
}

// Where the text was not kept, a chunk is a block as wide as its bytes.
function chunkNode([, kind, content], isLate) {
  const node =
    typeof content === "string"
      ? make("span", content)
      : make("span.block", { style: { width: `${Math.min(Math.max(content || 4, 1), 40)}ch` } });
  node.classList.toggle("aside", kind === "r" || kind === "c");
  node.classList.toggle("late", isLate);
  return node;
}

function replayPane(group, which, isNamed) {
  const answer = group.replay[which];
  const { chunks, first_chunk, chunk_count } = answer;
  const zero = first_chunk ? chunks[0][0] : 0;
  const stalls = group.timeline.stalls.filter((stall) => stall.request === answer.request);
  const nodes = chunks.map((chunk, index) =>
    chunkNode(
      chunk,
      index > 0 && stalls.some((stall) => Math.abs(chunk[0] - chunks[index - 1][0] - stall.ms) < 0.002),
    ),
  );
  const text = make("div.answer", { tabindex: 0, role: "group", "aria-label": `The ${which} answer` }, nodes);
  const state = make("span.state");
  const title =
    which === "median"
      ? "The median answer"
      : group.replay.worst_by === "stall"
        ? "The answer with the longest stall"
        : "The slowest answer";
  const cut =
    chunks.length < chunk_count &&
    `chunks ${formatCount(first_chunk + 1)} to ${formatCount(first_chunk + chunks.length)} of ${formatCount(chunk_count)}`;
  const node = make(
    "figure.card.pane",
    make("figcaption", make("h3", isNamed ? group.name : title), state),
    text,
    make(
      "p.note",
      joined(
        isNamed && title,
        `request ${formatCount(answer.request)}`,
        `${formatMs(answer.ttlt_ms)} in all`,
        cut,
      ),
    ),
  );
  let shown = chunks.length;
  function seek(ms) {
    const before = shown;
    while (shown && chunks[shown - 1][0] - zero > ms) nodes[--shown].hidden = true;
    while (shown < chunks.length && chunks[shown][0] - zero <= ms) nodes[shown++].hidden = false;
    if (shown !== before) text.scrollTop = text.scrollHeight;
    const isStalled = shown > 0 && nodes[shown]?.classList.contains("late");
    state.textContent =
      shown === chunks.length ? "done" : !shown ? "waiting" : isStalled ? "stalled" : "streaming";
    state.classList.toggle("stalled", Boolean(isStalled));
  }
  return { node, seek, length: chunks.at(-1)[0] - zero };
}

function replaySection(group) {
  if (!group.replay)
    return section("replay", "Replay", "No answer has a time for each chunk, so there is nothing to replay.");
  const others = groups.filter((other) => other !== group && other.replay);
  const stage = make("div.grid");
  const clock = make("output.clock");
  const slider = make("input", {
    type: "range",
    min: 0,
    step: "any",
    "aria-label": "Position",
    oninput: () => seek(Number(slider.value), true),
  });
  const toggle = button("Play", () => (replayFrame == null ? play() : seek(position, true)), {
    class: "primary",
  });
  let other = others.find((each) => each.run !== group.run) ?? (group.intervals && others[0]);
  let [panes, length, position, speed] = [[], 0, 0, 1];

  function seek(ms, stops) {
    position = Math.min(ms, length);
    if (stops || position === length) stopReplay();
    for (const pane of panes) pane.seek(position);
    slider.value = position;
    clock.value = `${(position / 1000).toFixed(2)} s`;
    toggle.textContent = replayFrame == null ? "Play" : "Pause";
  }

  function play() {
    let last = performance.now();
    const advance = () => {
      const now = performance.now();
      replayFrame = requestAnimationFrame(advance);
      seek(position + (now - last) * speed);
      last = now;
    };
    if (position === length) position = 0;
    advance();
  }

  function cast() {
    const sides = groups.filter((each) => each === group || each === other);
    panes = ["median", "worst"].flatMap((which) =>
      sides.map((side) => replayPane(side, which, sides.length > 1)),
    );
    length = Math.max(...panes.map((pane) => pane.length));
    slider.max = length;
    stage.replaceChildren(...panes.map((pane) => pane.node));
    seek(length, true);
  }

  cast();
  const hasText = typeof group.replay.median.chunks[0][2] === "string";
  const chooseOther = (index) => {
    other = others[index - 1];
    cast();
  };
  return section(
    "replay",
    "Replay",
    `Answers at their recorded pace. ${hasText ? "" : "Their text was not kept (--keep-text keeps it), so each block stands for one chunk. "}${group.summary.stalls ? "A mark shows where one stalled." : ""}`,
    make(
      "div.player",
      toggle,
      slider,
      clock,
      choice(
        "Speed",
        SPEEDS.map((times) => `${times}×`),
        0,
        (index) => {
          speed = SPEEDS[index];
        },
      ),
      others.length > 0 &&
        choice(
          "Beside",
          ["nothing", ...others.map((each) => each.name)],
          others.indexOf(other) + 1,
          chooseOther,
        ),
    ),
    stage,
  );
}
