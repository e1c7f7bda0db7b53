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

# Sets `arguments` to those given, and `out` to their --out, or to the default $1, which is then added.
choose_out() {
    local default=$1 previous='' argument
    arguments=("${@:2}")
    out=
    for argument in "${arguments[@]}"; do
        if [[ $previous == --out ]]; then out=$argument; elif [[ $argument == --out=* ]]; then out=${argument#--out=}; fi
        previous=$argument
    done
    if [[ -z $out ]]; then
        out=$default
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

# use_hydra RANKS_PER_HOST. MPICH's launcher passes the environment on and binds nothing.
# It goes by this name because plain `mpirun` may be Open MPI's.
use_hydra() {
    if ! command -v mpiexec.hydra >/dev/null; then
        echo "${0##*/}: this build uses MPICH, but there is no mpiexec.hydra. Fix: put MPICH's bin folder on PATH, or use srun." >&2
        exit 3
    fi
    launcher=(mpiexec.hydra -ppn "$1")
}

# Sets `launcher` to an mpirun command. Remote ranks get no environment unless it is named.
use_mpirun() {
    local name mpirun
    if [[ $("$shakedown" --version) == *'mpi: MPICH'* ]]; then
        use_hydra "$(ranks_per_host)"
        return
    fi
    find_mpirun
    launcher=("$mpirun" --bind-to none --oversubscribe --map-by "ppr:$(ranks_per_host):node")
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

# Runs `shakedown run` under `launcher`, and exits with the verdict. However the job ends, the report files
# then hold every finished result.
supervise() {
    local journal=$out/journal.jsonl was_taken='' patience='' job status=0 verdict=0
    if has_appeared "$journal"; then was_taken=1; fi
    raise_file_limit
    avoid_local_bridges
    "${launcher[@]}" "$shakedown" run "${arguments[@]}" </dev/null &
    job=$!
    trap '[[ -n $patience ]] || { patience=15; kill -TERM "$job" 2>/dev/null || true; }' TERM INT HUP USR1
    while kill -0 "$job" 2>/dev/null; do
        # mpirun may never finish aborting, as with a host cut off.
        if [[ -z $patience && -z $was_taken ]] && has_appeared "$journal" &&
            tail -n 1 "$journal" 2>/dev/null | grep -q '^{"type":"abort"'; then patience=15; fi
        if [[ -n $patience ]] && ((patience-- == 0)); then kill -KILL "$job" 2>/dev/null || true; fi
        sleep 0.2 || true
    done
    wait "$job" 2>/dev/null || status=$?
    if [[ -n $was_taken ]] || ! has_appeared "$journal"; then
        # The launcher's own failure must not read as a failed cluster.
        if ((status != 0 && status != 2)); then
            [[ -n $patience ]] || show_why_mpirun_failed
            echo "${0##*/}: ${launcher[0]##*/} exited with $status and left no run in $out. Fix: check the hosts, and that they share that folder." >&2
            status=3
        fi
        exit "$status"
    fi
    # A launcher that is signalled twice ends before rank 0, which holds the journal's lock until it is gone.
    flock --shared --timeout 10 "$journal" true 2>/dev/null || true
    if tail -n 1 "$journal" | grep -q '^{"type":"\(end\|abort\)"'; then
        # Rank 0 has printed the summary, and a passing run that lost a rank afterwards still measured everything.
        "$shakedown" report "$out" --format reason >/dev/null || verdict=$?
    else
        "$shakedown" report "$out" --format reason || verdict=$?
    fi
    exit "$((verdict == 2 ? 3 : verdict))"
}
