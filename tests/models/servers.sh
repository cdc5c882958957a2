# shellcheck shell=bash
# What the scripts beside this one share: real model servers from conda-forge, on loopback. Run from the clone's root.
# LINESMAN names a built binary, and THREADS the threads of each server.

readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/linesman-build threads=${THREADS:-$(nproc)}
readonly ollama=$cache/ollama llama=$cache/llama.cpp
readonly binary=${LINESMAN:-${CARGO_TARGET_DIR:-target}/debug/linesman}
work=$(mktemp -d)
readonly work site=$work/site
pids=()

clean_up() {
    ((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap clean_up EXIT

fail() {
    echo "$0: $*" >&2
    tail -n 5 "$work"/*.log >&2
    exit 1
}

# Runs a command in the background, with its output in NAME.log.
start() {
    "${@:2}" >"$work/$1.log" 2>&1 &
    pids+=("$!")
}

# Waits until a command succeeds, while the last thing started still runs.
await() {
    until "$@" >/dev/null 2>&1; do
        kill -0 "${pids[-1]}" 2>/dev/null || fail "a server ended before it was ready"
        sleep 1
    done
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# Each server has a folder of its own: in a shared one, Ollama crashes on llama.cpp's copy of their common library.
install_servers() {
    [[ -d $ollama ]] || micromamba create -y -q -p "$ollama" -c conda-forge 'ollama=*=cpu*'
    [[ -d $llama ]] || micromamba create -y -q -p "$llama" -c conda-forge 'llama.cpp=*=cpu*' huggingface_hub
    [[ -n ${LINESMAN:-} ]] || cargo build --locked -p linesman
}

# REPOSITORY FOLDER
download() {
    "$llama/bin/hf" download "$1" --local-dir "$2" --include '*.json' --include '*.safetensors' --include merges.txt
}

# Starts Ollama with the model NAME, which the Modelfile on standard input describes.
serve_with_ollama() {
    cat - <(echo "PARAMETER num_thread $threads") >"$work/Modelfile"
    OLLAMA_HOST=127.0.0.1:$(free_port)
    export OLLAMA_HOST OLLAMA_MODELS=$work/models OLLAMA_NO_CLOUD=1 OLLAMA_KEEP_ALIVE=2h
    start ollama env HOME="$work" "$ollama/bin/ollama" serve
    await curl -fsS --noproxy '*' "http://$OLLAMA_HOST/api/version"
    "$ollama/bin/ollama" create "$1" -f "$work/Modelfile" >"$work/create.log" 2>&1 || fail "Ollama cannot import the model"
}

linesman() {
    "$binary" --site "$site" "$@"
}
