# shellcheck shell=bash
# Sourced after common.sh: sees a run through to its verdict, launching it again without the hosts that are lost.
# The script that sources it provides:
#   machines                the launcher's names for the hosts; empty if only the launcher knows them
#   launch_on N MACHINE...  sets `launcher` to start N ranks on each; with no machine, wherever the user asked
#   launch_alone_on MACHINE sets `launcher` to start one plain process there
#   resume_command          sets `command` to what the user can run again, with --resume
# shellcheck disable=SC2154 # Those and common.sh's variables.

say() { echo "${0##*/}: $*" >&2; }

whole_number() {
    [[ ${!1:-$2} =~ ^(0|[1-9][0-9]{0,5})$ ]] || { say "$1 is '${!1}'. Fix: set it to a whole number." && exit 2; }
    echo "${!1:-$2}"
}

journal_size() { if has_appeared "$journal"; then wc -c <"$journal"; else echo 0; fi; }
journal_ends_with() { has_appeared "$journal" && tail -n 1 "$journal" | grep -q "^{\"type\":$1"; }

# Sets `lost` to the run's lost hosts, each with its cause, and `machines` to those that are left. Fails if
# none is.
call_the_roll() {
    local kind rest left=()
    printf '%s\n' "${machines[@]}" >"$roll/listed" || return
    "$shakedown" roll-call "$out" "$roll" >"$roll/outcome" || return
    lost=()
    while read -r kind rest; do
        if [[ $kind == lost ]]; then lost+=("$rest"); else left+=("$rest"); fi
    done <"$roll/outcome"
    ((${#left[@]} > 0)) && machines=("${left[@]}")
}

# Starts the binary on each machine alone. One that cannot be reached would stall every launch, and not be named.
try_each_machine() {
    local first machine tries
    : >"$roll/answers"
    for ((first = 0; first < ${#machines[@]}; first += 64)); do
        tries=()
        for machine in "${machines[@]:first:64}"; do
            [[ -z $stopped ]] || break
            (
                launch_alone_on "$machine"
                # shellcheck disable=SC2016 # For the remote shell.
                timeout --kill-after=1 "$start_limit" "${launcher[@]}" sh -c '"$0" --version && echo "machine $(uname -n)"' \
                    "$shakedown" </dev/null 2>/dev/null | sed -n "s/^machine /$machine /p" >>"$roll/answers"
            ) &
            tries+=($!)
        done
        ((${#tries[@]} == 0)) || wait "${tries[@]}" || true
    done
}

has_a_rank_started() { compgen -G "$roll/*@*" >/dev/null || (($(journal_size) != size_before)); }

# A resumed journal ends with the last launch's abort until rank 0 writes, so its size must be read first.
has_aborted() { (($(journal_size) > size_before)) && journal_ends_with '"abort"'; }

# Whether a launch in which no rank has started is held up by a few machines, and not just slow.
is_held_up() {
    local answers
    try_each_machine
    answers=$(wc -l <"$roll/answers")
    if ((answers < ${#machines[@]} && 2 * answers >= ${#machines[@]})) && ! has_a_rank_started; then return 0; fi
    rm -f "$roll/answers"
    return 1
}

# Runs one launch to its end, and sets `status` to the launcher's.
launch() {
    local patience='' next_check=$((SECONDS + start_limit))
    size_before=$(journal_size) status=0
    [[ -z $roll ]] || export SHAKEDOWN_ROLL=$roll
    launch_on "$ranks" "${only_on[@]}"
    "${launcher[@]}" "$shakedown" run "${arguments[@]}" </dev/null &
    job=$!
    while kill -0 "$job" 2>/dev/null; do
        if [[ -n $patience ]]; then
            # mpirun may never finish aborting, as with a host cut off.
            if ((patience-- == 0)); then kill -KILL "$job" 2>/dev/null || true; fi
        elif [[ -n $stopped ]]; then
            patience=15
            kill -TERM "$job" 2>/dev/null || true
        elif [[ -n $roll && -e $roll/ending ]] || has_aborted; then
            patience=15
        elif [[ -n $roll && -n $next_check ]] && ((SECONDS > next_check && ${#machines[@]} > 1)); then
            next_check=''
            if ! has_a_rank_started && is_held_up; then
                patience=5
                kill -TERM "$job" 2>/dev/null || true
            fi
        fi
        sleep 0.2 || true
    done
    wait "$job" 2>/dev/null || status=$?
    # A launcher that is signalled twice ends before rank 0, which holds the journal's lock until it is gone.
    if [[ -z $was_taken ]] && ((status != 2)) && has_appeared "$journal"; then
        flock --shared --timeout 5 "$journal" true 2>/dev/null || true
    fi
}

# Finds and journals the hosts that the last launch lost. Fails unless there are some, and others are left.
find_lost_hosts() {
    local known=${#lost[@]} before host
    [[ -n $roll && -z $stopped ]] && ((status != 2)) && ! journal_ends_with '"end"' || return
    before=${#machines[@]}
    call_the_roll || return
    if [[ ! -e $roll/answers ]] && ((before > 1 || ${#machines[@]} > 1)); then
        try_each_machine
        [[ -z $stopped ]] && call_the_roll || return
    fi
    has_appeared "$journal" || known=0
    for host in "${lost[@]:known}"; do say "${host%% *} is lost: ${host#* }"; done
    ((${#lost[@]} > known))
}

# A resumed run has its options in its journal, but not its --format. The deadline is also needed before MPI starts.
set_arguments_to_go_on() {
    local host deadline
    if has_appeared "$journal"; then
        deadline=$(value_of --deadline "${arguments[@]}")
        arguments=(--resume "$out" ${deadline:+--deadline "$deadline"} ${format:+--format "$format"})
    else
        for host in "${lost[@]}"; do arguments+=(--never-started "${host%% *}"); done
    fi
    # A lone machine is left to the launcher, since it may be this one under a name that does not resolve.
    ((${#machines[@]} == 1 && ${#only_on[@]} == 0)) && [[ ! -e $roll/answers ]] || only_on=("${machines[@]}")
}

# The ranks' folder for one launch: see src/run/roll.hpp. Without it the run still works, but is not launched again.
open_roll() {
    roll=''
    [[ -z $was_taken ]] && mkdir -p -- "$rolls/$1" 2>/dev/null || return 0
    roll=$(readlink -f -- "$rolls/$1")
}

remove_rolls() {
    rm -rf -- "$rolls" 2>/dev/null || true
    [[ -n $had_folder ]] || rmdir -- "$out" 2>/dev/null || true
}

say_how_to_resume() {
    local command word line=''
    resume_command
    for word in "${command[@]}" --resume "$(readlink -f -- "$out")" ${format:+--format "$format"}; do
        if [[ $word =~ ^[[:alnum:]_./:=,@+-]+$ ]]; then line+=" $word"; else line+=" ${word@Q}"; fi
    done
    say "the run is not finished. To go on with it:$line"
}

# Runs `shakedown run`, and exits with the verdict. However the job ends, the report files then hold every finished
# result.
supervise() {
    local journal=$out/journal.jsonl rolls=$out/.roll.$$ had_folder='' was_taken='' stopped='' verdict=0
    local format relaunches start_limit ranks roll job status size_before launches=1 lost=() only_on=() size_at_first
    relaunches=$(whole_number SHAKEDOWN_RELAUNCHES 8)
    start_limit=$(whole_number SHAKEDOWN_START_LIMIT 30)
    ranks=$(ranks_per_host)
    format=$(value_of --format "${arguments[@]}")
    [[ ! -e $out ]] || had_folder=1
    size_at_first=$(journal_size)
    if [[ -z $(value_of --resume "${arguments[@]}") ]]; then
        ! has_appeared "$journal" || was_taken=1
    elif ! has_appeared "$journal" || ! flock --shared --timeout 1 --conflict-exit-code 9 "$journal" true; then
        was_taken=1
    fi
    raise_file_limit
    # Asking Open MPI takes a third of a second, which a run on this machine alone can spare.
    if ((${#machines[@]} > 0)) || [[ -n ${SLURM_JOB_ID:-} || -e /sys/class/net/docker0 || -e /sys/class/net/virbr0 ]]; then avoid_local_bridges; fi
    trap 'stopped=1' TERM INT HUP USR1
    # A signal also ends whichever small command is running, and that must not end this script.
    set +e

    open_roll "$launches"
    if [[ -n $roll ]] && ((size_at_first > 0 && ${#machines[@]} > 1)) && call_the_roll 2>/dev/null && ((${#lost[@]} > 0)); then
        only_on=("${machines[@]}")
    fi
    launch
    while find_lost_hosts; do
        if ((launches++ > relaunches)); then
            say "the limit of $relaunches new launches is reached. SHAKEDOWN_RELAUNCHES sets it."
            break
        fi
        say "going on with the other hosts"
        set_arguments_to_go_on
        open_roll "$launches"
        launch
    done
    remove_rolls

    if [[ -n $was_taken ]] || (($(journal_size) == size_at_first)); then
        # The launcher's own failure must not read as a failed cluster.
        if ((status != 0 && status != 2)); then
            [[ -n $stopped ]] || show_why_mpirun_failed
            say "${launcher[0]##*/} exited with $status and measured nothing in $out. Fix: check the hosts, and that they share that folder."
            status=3
        fi
        exit "$status"
    fi
    journal_ends_with '"end"' || say_how_to_resume
    if journal_ends_with '"end"' || journal_ends_with '"abort".*"printed_summary":true'; then
        # Rank 0 has printed the summary, and a passing run that lost a rank afterwards still measured everything.
        "$shakedown" report "$out" --format reason >/dev/null || verdict=$?
    else
        "$shakedown" report "$out" ${format:+--format "$format"} || verdict=$?
    fi
    exit "$((verdict == 2 ? 3 : verdict))"
}
