// Numbers as the terminal prints them. An absent one is a dash, never 0.

const ABSENT = "–";

function formatCount(value) {
  return value == null ? ABSENT : Math.round(value).toLocaleString("en-US");
}

function formatNumber(value) {
  if (value == null) return ABSENT;
  const size = Math.abs(value);
  return size >= 99.95 ? formatCount(value) : value.toFixed(size >= 9.995 ? 1 : 2);
}

function formatMs(ms) {
  if (ms == null) return ABSENT;
  return Math.abs(ms) >= 999.5 ? `${formatNumber(ms / 1000)} s` : `${formatNumber(ms)} ms`;
}

function formatSize(bytes) {
  const step = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${formatNumber(bytes / 1000 ** step)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

// A round number, as on an axis: with no digit that it does not need.
function formatTick(value) {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 10 });
}

function formatTickMs(ms) {
  return Math.abs(ms) >= 1000 ? `${formatTick(ms / 1000)} s` : `${formatTick(ms)} ms`;
}

function formatShare(share) {
  return share === 1
    ? "max"
    : `p${Number((100 * share).toFixed(Math.max(0, Math.ceil(-Math.log10(1 - share) - 1e-6) - 1)))}`;
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}

function formatDate(unixUs) {
  const date = new Date(unixUs / 1000);
  return unixUs == null || Number.isNaN(date.getTime())
    ? null
    : `${date.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}
