# Sourced by the scripts, from the root of the repository.

TARGET=${CARGO_TARGET_DIR:-$PWD/target}
ENVS=${CTCGRAPH_ENVS:-$TARGET/envs}

# lock NAME: until the calling subshell ends, other scripts wait at the same lock.
lock() {
    mkdir -p "$ENVS"
    exec 9>"$ENVS/$1.lock"
    ! command -v flock >/dev/null || flock 9
}

# debian_package COMMAND|PATH PACKAGE: installs PACKAGE unless COMMAND or PATH is there.
debian_package() (
    lock debian
    { command -v "$1" >/dev/null || [[ $1 == /* && -e $1 ]]; } && return
    if ! command -v apt-get >/dev/null; then
        echo "$1 is needed: install what Debian calls $2" >&2
        return 1
    fi
    local sudo=
    [[ $EUID == 0 ]] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2"
)

# python_env NAME REQUIREMENT...: keeps a virtual environment with these packages in $ENVS/NAME.
python_env() (
    lock "$1"
    local env=$ENVS/$1
    shift
    [[ -f $env/requirements && $(<"$env/requirements") == "$*" ]] && return
    python3 -c 'import ensurepip' 2>/dev/null || debian_package python3-venv python3-venv
    python3 -m venv "$env"
    "$env/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$env/requirements"
)

torch_env() {
    python_env torch torch==2.11.0 torchaudio==2.11.0 numpy accelerate
}

# site_packages NAME: prints the folder that holds the packages of that environment.
site_packages() {
    "$ENVS/$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

# Builds the stand-in CUDA driver, and prints the folder to put on LD_LIBRARY_PATH.
stand_in_driver() (
    lock stand-in
    debian_package g++ g++ >&2
    debian_package make make >&2
    make --silent --jobs 2 --directory tests/stand_in OUT="$TARGET/stand-in" >&2 &&
        echo "$TARGET/stand-in"
)

# executable bench|test NAME: builds that program with optimisation, and prints its path.
executable() {
    cargo build --release --locked "--$1" "$2" --message-format=json-render-diagnostics |
        sed -n 's/.*"kind":\["'"$1"'"\].*"executable":"\([^"]*\)".*/\1/p'
}

# built_library PATTERN [OPTION...]: builds the Python module, and prints the path of the library of
# that name, which is the module or a crate in it. Options go to cargo.
built_library() {
    PYO3_BUILD_EXTENSION_MODULE=1 cargo build --package ctcgraph-python --locked "${@:2}" \
        --message-format=json-render-diagnostics |
        sed -n 's|.*"filenames":\["\([^"]*/'"$1"'\)".*|\1|p'
}

# k2_python ARGUMENT...: runs a Python that has k2, whose newest wheel on PyPI needs Python 3.9.
k2_python() {
    local env=$ENVS/k2
    if [[ ! -f $env/installed ]]; then
        local conda
        conda=$(command -v micromamba || command -v conda) ||
            { echo "installing k2 needs micromamba or conda" >&2 && return 1; }
        "$conda" create --yes --quiet --prefix "$env" --channel conda-forge python=3.9 pip >&2
        "$env/bin/pip" install --quiet k2==1.23.4 'numpy<2' >&2
        touch "$env/installed"
    fi
    LD_LIBRARY_PATH=$env/lib "$env/bin/python" "$@"
}

# Builds the Python module once for all that this script starts. Otherwise each would wait for cargo.
develop_once() {
    torch_env &
    scripts/develop
    wait $!
    export CTCGRAPH_IS_DEVELOPED=1
}
