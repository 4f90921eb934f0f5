// Each replica that served the group, the worst first.

function replicasSection({ summary }) {
  const { replicas } = summary;
  const some = (figure) => replicas.some((replica) => figure(replica) != null);
  const column = (name, figure, format) => some(figure) && [name, (replica) => format(figure(replica))];
  const columns = [
    ["replica", ({ name }) => make("span.prose", name)],
    ["state", ({ state }) => (state === "even" ? state : badge("fail", state))],
    ["ok", ({ ok }) => formatCount(ok)],
    column("failed", ({ failed }) => failed || null, formatCount),
    column("TTFT p50", ({ ttft_ms }) => ttft_ms?.p50, formatMs),
    column("TPOT p50", ({ tpot_ms }) => tpot_ms?.p50, formatMs),
    column("worst request", ({ ttlt_ms }) => ttlt_ms?.max, formatMs),
    column("its mean TTFT", ({ metrics }) => metrics?.ttft_ms, formatMs),
    column("its mean ITL", ({ metrics }) => metrics?.gap_ms, formatMs),
    column("running", ({ metrics }) => metrics?.running, formatNumber),
    column("waiting", ({ metrics }) => metrics?.waiting, formatNumber),
    column("cached", ({ cached_share }) => cached_share, formatShare),
    column("tokens missed by routing", ({ misrouted_tokens }) => misrouted_tokens, formatCount),
  ].filter(Boolean);
  const rows = replicas.map((replica) => columns.map(([, cell]) => cell(replica)));
  return (
    replicas.length > 0 &&
    section(
      "replicas",
      "Replicas",
      "A slow replica is worse than the others with no more work. An overloaded one has more work, or a queue.",
      make(
        "div.card",
        table([columns.map(([name]) => name), ...rows], "Replicas"),
        replicas.some(({ inferred }) => inferred) &&
          make("p.note", "Requests were put on replicas by the steps that they shared."),
      ),
    )
  );
}
