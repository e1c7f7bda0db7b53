# shellcheck shell=bash
# Sourced by the launch scripts. SHAKEDOWN names the binary; else it is looked for beside them, then on PATH.

find_shakedown() {
    local here candidate
    here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
    for candidate in "$here/../build/shakedown" "$here/../../bin/shakedown"; do
        if [[ -z ${SHAKEDOWN:-} && -x $candidate ]]; then SHAKEDOWN=$candidate; fi
    done
    if ! candidate=$(command -v "${SHAKEDOWN:-shakedown}"); then
        echo "${0##*/}: cannot find ${SHAKEDOWN:-shakedown}. Fix: build it, or set SHAKEDOWN to the binary." >&2
        exit 2
    fi
    shakedown=$(readlink -f "$candidate")
}

# value_of FLAG ARGUMENT...: the last value that the arguments give the flag.
value_of() {
    local previous='' argument value=''
    for argument in "${@:2}"; do
        if [[ $previous == "$1" ]]; then value=$argument; elif [[ $argument == "$1"=* ]]; then value=${argument#*=}; fi
        previous=$argument
    done
    printf %s "$value"
}

# Sets `arguments` to those given, and `out` to their --resume or --out, or to the default $1, which is then added.
choose_out() {
    arguments=("${@:2}")
    out=$(value_of --resume "${arguments[@]}")
    out=${out:-$(value_of --out "${arguments[@]}")}
    if [[ -z $out ]]; then
        out=$1
        arguments+=(--out "$out")
    fi
    if [[ $out == -* ]]; then out=./$out; fi
}

# One for each NUMA node on which this job has CPUs.
ranks_per_host() {
    local count
    count=$("$shakedown" plan --host-only --suite memory --json 2>/dev/null | grep -c '"inherited_cpus"' || true)
    echo "${SHAKEDOWN_RANKS_PER_HOST:-$((count > 0 ? count : 1))}"
}

# The launcher has pipes or a socket for every rank or host. Ranks raise their own limits.
raise_file_limit() {
    local enough=1048576 hard
    hard=$(ulimit -Hn)
    if [[ $hard == unlimited ]] || ((hard > enough)); then hard=$enough; fi
    ulimit -Sn "$hard" 2>/dev/null || true
}

# Docker and libvirt give their bridge the same address on every host, and Open MPI's TCP hangs when it tries
# that. A site's own choice of interfaces stands.
avoid_local_bridges() {
    local defaults
    defaults=$(ompi_info --param btl tcp --level 1 --parsable 2>/dev/null |
        grep -cE ':btl_tcp_if_(in|ex)clude:source:default$') || true
    if [[ $defaults == 2 ]]; then export OMPI_MCA_btl_tcp_if_exclude=127.0.0.1/8,sppp,docker0,virbr0; fi
}

# Open MPI finds its daemon on other hosts only if it was started by its full path. The system's own needs none.
find_mpirun() {
    local found folder
    if ! found=$(command -v mpirun); then
        echo "${0##*/}: cannot find mpirun. Fix: put Open MPI's bin folder on PATH, or load its module." >&2
        exit 3
    fi
    folder=$(dirname "$(readlink -f "$found")")
    if [[ $folder == /usr/bin ]]; then
        mpirun=mpirun
    elif [[ $folder/mpirun -ef $found ]]; then
        mpirun=$folder/mpirun
    else
        mpirun=$found
    fi
}

# use_hydra N. MPICH's launcher passes the environment on and binds nothing.
# It goes by this name because plain `mpirun` may be Open MPI's.
use_hydra() {
    if ! command -v mpiexec.hydra >/dev/null; then
        echo "${0##*/}: this build uses MPICH, but there is no mpiexec.hydra. Fix: put MPICH's bin folder on PATH, or use srun." >&2
        exit 3
    fi
    launcher=(mpiexec.hydra -ppn "$1")
}

# use_mpirun N: sets `launcher` to an mpirun command for N ranks on each host.
# Remote ranks get no environment unless it is named.
use_mpirun() {
    local name mpirun
    if [[ $("$shakedown" --version) == *'mpi: MPICH'* ]]; then
        use_hydra "$1"
        return
    fi
    find_mpirun
    launcher=("$mpirun" --bind-to none --oversubscribe --map-by "ppr:$1:node")
    # Open MPI 4 prints a paragraph for every verdict but a pass, and needs ssh even for this host alone.
    if [[ $("$mpirun" --version 2>&1) == *\ [234].* ]]; then
        launcher+=(--quiet)
        command -v ssh >/dev/null || export OMPI_MCA_plm_rsh_agent=${OMPI_MCA_plm_rsh_agent:-false}
    fi
    if ((EUID == 0)); then launcher+=(--allow-run-as-root); fi
    for name in $(compgen -e); do
        case $name in
        NCCL_* | OFI_NCCL_* | SHARP_* | UCX_* | FI_* | SHAKEDOWN_* | LD_LIBRARY_PATH | CUDA_MODULE_LOADING) launcher+=(-x "$name") ;;
        esac
    done
}

# --quiet also hides why a job did not start, so an empty one is tried without it.
show_why_mpirun_failed() {
    local word aloud=()
    for word in "${launcher[@]}"; do [[ $word == --quiet ]] || aloud+=("$word"); done
    if ((${#aloud[@]} < ${#launcher[@]})); then
        timeout --foreground --kill-after=2 30 "${aloud[@]}" "$shakedown" --version </dev/null >/dev/null || true
    fi
}

# NFS remembers for up to a minute that a name was absent. Opening the folder that holds it makes NFS ask again.
has_appeared() {
    [[ -e $1 ]] && return
    local folder
    folder=$(dirname -- "$1")
    [[ $folder != "$1" ]] && has_appeared "$folder" || return
    { true <"$folder"; } 2>/dev/null || true
    [[ -e $1 ]]
}
