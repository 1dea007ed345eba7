# Makes the checkout's Python environments. The scripts beside this file source it.
#
# A line is a set of pins in tools/pins/. "core" goes in .venv; "tfx" or "tfx-legacy" goes in .venv-tfx.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Importing TensorFlow takes several times as long while Python may not keep its bytecode.
unset PYTHONDONTWRITEBYTECODE

fail() {
    echo "error: $1" >&2
    exit 2
}

# Sets $line to the TFX line for this machine. If there is none, sets $no_tfx to the reason and returns 1.
choose_tfx_line() {
    local system glibc
    system=$(uname -sm)
    glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null | cut -d . -f 2) || glibc=0
    if [[ $system == "Darwin arm64" ]] || [[ $system == "Linux x86_64" && $glibc -ge 39 ]]; then
        line=tfx
    elif [[ $system == "Linux x86_64" && $glibc -ge 28 ]]; then
        line=tfx-legacy
    else
        no_tfx="TFX has no wheels for this machine ($system). It needs x86_64 Linux with glibc 2.28, or arm64 macOS."
        return 1
    fi
    if [[ ! -f $checkout/.venv-tfx/installed ]] && ! command -v "${CXX:-c++}" >/dev/null; then
        no_tfx="TFX needs a C++ compiler to build pyfarmhash. On Debian or Ubuntu, install g++ and python3-dev."
        return 1
    fi
}

# Sets $uv to the one on PATH, or else to a copy that pip puts in the checkout.
find_uv() {
    local folder=$checkout/.venv-uv
    uv=uv
    if uv --version >/dev/null 2>&1; then return; fi
    uv=$folder/bin/uv
    if "$uv" --version >/dev/null 2>&1; then return; fi
    echo "Installing uv in $folder." >&2
    # Both ways leave the system's packages alone. Some systems have venv but no pip, and some the reverse.
    if python3 -m venv --clear "$folder" >/dev/null 2>&1; then
        "$folder/bin/python" -m pip install --quiet --disable-pip-version-check uv >&2
    else
        rm -rf "$folder"
        python3 -m pip install --quiet --disable-pip-version-check --target "$folder" uv >&2
    fi || fail "Cannot install uv. That takes a network, and python3 with pip or venv (on Debian, python3-venv)."
}

# Like pip, uv should trust the system's certificates and use the index that pip is set up for.
follow_pip() {
    local index=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2>/dev/null || true)}
    export UV_NATIVE_TLS=${UV_NATIVE_TLS:-1} UV_HTTP_TIMEOUT=${UV_HTTP_TIMEOUT:-300}
    if [[ $index ]]; then export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}; fi
}

# Brings a line's environment up to date, and sets $environment to its folder.
set_up() {
    local line=$1 pins=$checkout/tools/pins/$1.txt python=">=3.11,<3.14" wanted
    if [[ $line == core ]]; then environment=$checkout/.venv; else environment=$checkout/.venv-tfx; fi
    if [[ $line == tfx-legacy ]]; then python=3.11; fi
    # The path counts, because an environment that has been moved still points to the old checkout.
    wanted="$checkout $line $(cat "$pins" "$checkout/pyproject.toml" | cksum)"
    if [[ -x $environment/bin/python && $(cat "$environment/installed" 2>/dev/null) == "$wanted" ]]; then return; fi

    find_uv
    echo "Installing the $line line in $environment. The first time takes a few minutes." >&2
    (
        follow_pip
        cd "$checkout"
        if [[ ! -x $environment/bin/python || $(cat "$environment/line" 2>/dev/null || echo "$line") != "$line" ]]; then
            rm -rf "$environment"
            "$uv" venv --quiet --python "$python" "$environment" || exit
        fi
        echo "$line" >"$environment/line"
        "$uv" pip install --quiet --python "$environment" --no-deps --requirement "$pins" --editable .
    ) >&2 || fail "Cannot install the $line line. Once the cause above is mended, run the same command again."
    echo "$wanted" >"$environment/installed"
}

# Succeeds if an NVIDIA driver lists a GPU that the user has not hidden.
has_gpu() {
    [[ ${CUDA_VISIBLE_DEVICES-all} && ${CUDA_VISIBLE_DEVICES:-} != -1 && $(nvidia-smi -L 2>/dev/null) == *"GPU 0"* ]]
}

# Adds the gpu extra to the environment that set_up has made for a line. Its TensorFlow chooses CUDA's version.
add_cuda() {
    if cmp -s "$environment/installed" "$environment/cuda"; then return; fi
    find_uv
    echo "This machine has an NVIDIA GPU. Installing CUDA, a few GB, in $environment." >&2
    (
        follow_pip
        cd "$checkout"
        "$uv" pip install --quiet --python "$environment" --constraint "tools/pins/$1.txt" --editable ".[gpu]"
    ) >&2 || fail "Cannot install CUDA. Mend the cause above, or set CUDA_VISIBLE_DEVICES=-1 to train on the CPU."
    cp "$environment/installed" "$environment/cuda"
}
