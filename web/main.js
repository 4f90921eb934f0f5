// Puts the page together for the chosen group, and keeps a live page up to date.

const page = make("main");
const darkness = matchMedia("(prefers-color-scheme: dark)");
let timeline = null;

// A live page's groups can change places, so a key has a name. Only namesakes go by their order.
function keyOf(group) {
  const nameOf = ({ name }) => name.replace(/^\d+\. /, "");
  const namesakes = group.run.groups.filter((other) => nameOf(other) === nameOf(group));
  return `${report.runs.indexOf(group.run)} ${namesakes.indexOf(group)} ${nameOf(group)}`;
}

// A sweep opens at its knee, a tuning at its best, and a comparison at its new side.
function firstGroup() {
  const run = report.runs.findLast((each) => each.groups.length);
  const { curve } = run?.sweep ?? {};
  const step = curve?.steps.find((each) => each.value === curve.knee) ?? curve?.steps[0];
  return run?.groups[(step?.group ?? run.tune?.tuning.candidates[0]?.group) - 1] ?? run?.groups[0];
}

function chooseGroup(group) {
  if (keyOf(group) === place.group) return;
  place.zoom = null;
  showGroup(group);
}

function goToCause(group, cause) {
  chooseGroup(group);
  timeline.goTo(cause);
}

function groupChooser(group) {
  const left = report.runs.reduce((sum, run) => sum + run.group_count - run.groups.length, 0);
  const onchoose = (index) => {
    chooseGroup(groups[index]);
    page.querySelector(".chooser select").focus();
  };
  return (
    (groups.length > 1 || left > 0) &&
    make(
      "div.chooser",
      choice(
        "In detail",
        groups.map((each) => each.name),
        groups.indexOf(group),
        onchoose,
      ),
      left > 0 && make("span.note", `The page has no room for ${counted(left, "more group")}.`),
    )
  );
}

function trialHeadline({ sweep, tune }, comparison) {
  if (comparison) {
    const { headline, conclusion = headline } = comparison;
    return [conclusion, headline !== conclusion && make("span.grounds", headline.slice(conclusion.length))];
  }
  if (!sweep && !tune) return null;
  const note = (sweep ?? tune).notes.find(({ label }) => ["knee", "slope", "best"].includes(label));
  if (!note) return "It ended with no result.";
  if (sweep?.verdict) {
    const textOf = (wanted) => sweep.notes.find(({ label }) => label === wanted)?.text;
    const [result, ...beyond] = textOf("SLO").split("; ");
    const grounds = [beyond.join("; "), textOf("basis")].filter(Boolean);
    return [
      `The SLO is ${result}.`,
      make(
        "span.grounds",
        grounds.map((text) => ` ${capitalised(text)}.`),
      ),
    ];
  }
  const text = `${note.text.replace(/\.$/, "")}.`;
  if (note.label === "knee" && sweep.curve.knee != null && /^\d/.test(text)) return `The knee is at ${text}`;
  return text.startsWith("no ") ? capitalised(text) : `${capitalised(note.label)}: ${text}`;
}

function showGroup(group) {
  const { run } = group;
  const comparison = comparisonOf(group);
  const headline = trialHeadline(run, comparison);
  place.group = keyOf(group);
  document.title = joined(group.target, group.name, "tokentail");
  forgetCharts();
  stopReplay();
  timeline = group.timeline.rows.length ? timelineView(group) : null;
  const body = make(
    "div",
    make(
      "p.eyebrow",
      joined(group.target, report.runs.length === 1 && run.name, formatDate(run.started_unix_us)),
    ),
    headline && make("h1.verdict", headline),
    comparisonSection(comparison),
    sweepSection(run),
    tuningSection(run),
    groupChooser(group),
    make("section", { id: "summary" }, groupHeading(group, headline ? "h2" : "h1"), latencyTiles(group)),
    episodesSection(group),
    causesSection(group, goToCause),
    replicasSection(group),
    failuresSection(group),
    section(
      "timeline",
      "Timeline",
      timeline
        ? `${excerptNote(run)}A row for each request. Beneath them, what the host and the server were doing at that moment.`
        : "There is no request to draw.",
      timeline?.node,
    ),
    sessionsSection(group),
    gapsSection(group),
    replaySection(group),
    notesSection(group),
  );
  page.replaceChildren(body);
  fitTables();
  links.replaceChildren(
    ...[...page.querySelectorAll("section:not(#summary)")].map(({ id }) =>
      make("a", { href: `#${id}` }, id === "gaps" ? shortLabel("gap") : capitalised(id)),
    ),
  );
}

function applyTheme(theme = place.theme ?? (darkness.matches ? "dark" : "light")) {
  document.documentElement.dataset.theme = theme;
  themeButton.textContent = theme === "dark" ? "Light" : "Dark";
  redrawCharts();
}

// Storage can be refused. A reload then only forgets the reader's place.
function withStorage(use) {
  try {
    use(sessionStorage, `tokentail ${location.pathname}`);
  } catch {}
}

function keepLive() {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", () =>
    withStorage((storage, key) => storage.setItem(key, JSON.stringify({ ...place, scroll: scrollY }))),
  );
  // It waits while a replay plays, a button is held or a menu may be open.
  const isBusy = () =>
    place.paused || replayFrame != null || document.querySelector("main :active, select:focus:hover");
  const reload = () => (isBusy() ? setTimeout(reload, 500) : location.reload());
  setTimeout(reload, 1000 * report.reload_s);
  const label = () => (place.paused ? "Paused: resume" : "Live: pause");
  return button(label(), ({ target }) => {
    place.paused = !place.paused;
    target.textContent = label();
  });
}

const links = make("nav", { "aria-label": "Sections" });
const themeButton = button("", () => {
  place.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  applyTheme();
});

if (report.reload_s) withStorage((storage, key) => Object.assign(place, JSON.parse(storage.getItem(key))));
document.body.append(
  make(
    "header.top",
    make("strong.brand", "tokentail"),
    links,
    make("div.controls", report.reload_s && keepLive(), themeButton),
  ),
  page,
  make(
    "footer",
    `Drawn by tokentail ${report.tokentail}. This file holds all that it shows, and contacts nothing. On a chart, the arrow keys go from point to point.`,
  ),
  tooltip,
);
applyTheme();
darkness.addEventListener("change", () => applyTheme());
addEventListener("resize", fitTables);
addEventListener("toggle", fitTables, true);
addEventListener("beforeprint", () => applyTheme("light"));
addEventListener("afterprint", () => applyTheme());
if (groups.length) showGroup(groups.find((group) => keyOf(group) === place.group) ?? firstGroup());
else
  page.append(
    make("h1.verdict", report.reload_s ? "No request has been recorded yet." : "No request was recorded."),
  );
if (report.reload_s) scrollTo(0, place.scroll);
