// What was asked, of what, on which machine; and the command that asks it again.

function commandBlock(command) {
  const code = make(
    "code",
    command.split(/(?<= )(?=--)/).map((option) => make("span", option)),
  );
  const copy = button("Copy", async () => {
    const isCopied = await navigator.clipboard?.writeText(command).then(
      () => true,
      () => false,
    );
    if (!isCopied) getSelection().selectAllChildren(code);
    copy.textContent = isCopied ? "Copied" : "Selected";
  });
  return make("div.command", make("pre", code), copy);
}

// The unit at the end of a key says how to print its value.
function noteOf([key, value]) {
  const name = (suffix) => key.replace(suffix, "").replaceAll("_", " ");
  if (typeof value === "object") return [name(""), value && JSON.stringify(value)];
  if (typeof value !== "number") return [name(""), value === true ? "yes" : value];
  if (key.endsWith("_unix_us")) return [name("_unix_us"), formatDate(value)];
  if (key.endsWith("_us")) return [name(/_us$/), formatMs(value / 1000)];
  if (key.endsWith("_bytes_per_s")) return [name("_bytes_per_s"), `${formatSize(value)}/s`];
  if (key.includes("bytes")) return [name(/_bytes$/).replace("ram", "memory"), formatSize(value)];
  return [name(""), formatTick(Number(value.toPrecision(Number.isInteger(value) ? 16 : 4)))];
}

function notesCard(title, record, hidden = []) {
  const acronyms = (name) => name.replace(/\b(url|api|cpu|gpu|os|kv)\b/g, (word) => word.toUpperCase());
  const pairs = Object.entries(record)
    .filter(([key]) => !hidden.includes(key))
    .map(noteOf)
    .map(([name, value]) => [acronyms(name), value]);
  return make("div.card", make("h3", title), pairs.length ? facts(pairs) : absent("Nothing is known of it."));
}

function notesSection({ summary, command, caveats }) {
  return section(
    "notes",
    "How it was measured",
    command && "This command repeats the run.",
    command && commandBlock(command),
    make("p.note", caveats.join(" ")),
    make(
      "div.tiles.records",
      notesCard("Protocol", summary.protocol, ["id", "aim", "template_tokens", "tokens_per_word"]),
      notesCard("Server", summary.server),
      notesCard("Machine", summary.machine),
    ),
  );
}
