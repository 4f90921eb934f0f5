#!/usr/bin/env bash
# Remakes the real-server figures of docs/sweep.md and docs/tune.md. It needs the lab and a quiet machine.
set -euo pipefail

ROOT=$(cd "$(dirname "$0")/.." && pwd)
TOKENTAIL=${TOKENTAIL:-$ROOT/build/tokentail}
LAB=$("$ROOT/tests/lab/lab" path)
OUT=${2:-.}

# with_server 'FLAGS' COMMAND ARG...: runs tokentail on a llama-server of its own.
with_server() (
    port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
    read -ra flags <<<"$1"
    "$ROOT/tests/lab/lab" llama-server "$port" "${flags[@]}" >"$OUT/server.log" 2>&1 &
    server=$!
    trap 'kill "$server" && wait "$server"' EXIT
    "$TOKENTAIL" "$2" "http://127.0.0.1:$port" --wait 1m --force "${@:3}"
)

case ${1:-} in
knee)
    for slots in 2 4; do
        with_server "-t 2 -np $slots -c 4096" sweep --prompt-tokens 48 --max-tokens 16 --fixed-length \
            --cool-down 200ms -o "$OUT/knee-$slots.jsonl"
    done
    ;;
agent)
    for cache in true false; do
        with_server "-t 2 -np 2 -c 4096" run --scenario agent -n 2 --prefix-tokens 300 --prompt-tokens 50 --steps 4 \
            --fan-out 1 --step-tokens 12 --tool-tokens 30-60 --max-tokens 16 --extra "cache_prompt=$cache" \
            -o "$OUT/agent-$cache.jsonl"
    done
    ;;
tune)
    "$TOKENTAIL" tune --launch "'$LAB/env/bin/llama-server' -m '$LAB/models/model-{type}.gguf' -t {threads} -c 2048 --port {port}" \
        --vary type=f16,q8_0,q4_0 --vary threads=1,2 --prompt-tokens 48 --max-tokens 16 --fixed-length \
        --rounds 4 -n 12 --goal tpot.p50 --force -o "$OUT/tune.jsonl"
    "$LAB/env/bin/llama-bench" -m "$LAB/models/model-f16.gguf,$LAB/models/model-q8_0.gguf,$LAB/models/model-q4_0.gguf" \
        -t 1,2 -p 48 -n 16 -r 3
    ;;
*)
    echo "usage: bench/experiments.sh knee|agent|tune [FOLDER]" >&2
    exit 2
    ;;
esac
