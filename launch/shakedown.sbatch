#!/bin/bash
# Usage: sbatch --nodes=N [--gpus-per-node=8] shakedown.sbatch [options of `shakedown run`]
# It launches by srun, with PMIx or SLURM_MPI_TYPE; SHAKEDOWN_LAUNCHER=mpirun uses mpirun. Results go to shakedown-JOBID.
#SBATCH --job-name=shakedown
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --no-kill
#SBATCH --no-requeue
#SBATCH --output=shakedown-%j.log
set -euo pipefail

if [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "This is a job for Slurm. Fix: sbatch --nodes=N $0" >&2
    exit 2
fi

# Slurm runs a copy of this script, so ask it where the original is.
original=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')
while [[ ! -f $original && $original == *" "* ]]; do original=${original% *}; done
folder=$(dirname "$(readlink -f "$original")")
if [[ ! -f $folder/common.sh ]]; then
    installed=$(dirname "$(readlink -f "$(command -v "${SHAKEDOWN:-shakedown}" || echo .)")")
    folder=$installed/../share/shakedown
    [[ -f $folder/common.sh ]] || folder=$installed/../launch
fi
if [[ ! -f $folder/common.sh ]]; then
    echo "Cannot find Shakedown's common.sh. Fix: submit this script from where it was installed, or set SHAKEDOWN to the binary." >&2
    exit 2
fi
# shellcheck source=launch/common.sh
source "$folder/common.sh"
# shellcheck source=launch/supervise.sh
source "$folder/supervise.sh"

if ! [[ ${SHAKEDOWN_LAUNCHER:=srun} =~ ^(srun|mpirun)$ ]]; then
    echo "SHAKEDOWN_LAUNCHER is '$SHAKEDOWN_LAUNCHER'. Fix: set it to srun or mpirun." >&2
    exit 2
fi

node_list() { (IFS=, && scontrol show hostlist "$*"); }

launch_on() {
    local count=$(($# > 1 ? $# - 1 : SLURM_JOB_NUM_NODES))
    if [[ $SHAKEDOWN_LAUNCHER == srun ]]; then
        launcher=(srun --kill-on-bad-exit --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --gpu-bind=none --overcommit
            --nodes="$count" --ntasks-per-node="$1" --ntasks="$(($1 * count))")
        # The step that lost a node may never be cleared away.
        if (($# > 1)); then launcher+=(--overlap --nodelist="$(node_list "${@:2}")"); fi
        return
    fi
    # mpirun starts a daemon on every node of what it takes to be the job.
    if (($# > 1)); then
        SLURM_NODELIST=$(IFS=, && echo "${*:2}")
        export SLURM_NODELIST SLURM_JOB_NODELIST=$SLURM_NODELIST SLURM_TASKS_PER_NODE="$1(x$count)" SLURM_OVERLAP=1
    fi
    use_mpirun "$1"
}

launch_alone_on() { launcher=(srun --mpi=none --overlap --nodes=1 --ntasks=1 --nodelist="$1"); }

resume_command() {
    command=(sbatch --nodes="${#machines[@]}" --nodelist="$(node_list "${machines[@]}")"
        ${SLURM_JOB_PARTITION:+--partition="$SLURM_JOB_PARTITION"} ${SLURM_JOB_ACCOUNT:+--account="$SLURM_JOB_ACCOUNT"}
        ${SLURM_JOB_RESERVATION:+--reservation="$SLURM_JOB_RESERVATION"}
        ${SLURM_GPUS_PER_NODE:+--gpus-per-node="$SLURM_GPUS_PER_NODE"} "$(readlink -f "$folder")/shakedown.sbatch")
}

# Rank 0 warns if the run would outlast the job. Only Slurm 23.02 and later set this themselves.
SLURM_JOB_END_TIME=${SLURM_JOB_END_TIME:-$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs "$SLURM_JOB_ID" --format %e || true)}
export SLURM_JOB_END_TIME

find_shakedown
choose_out "shakedown-$SLURM_JOB_ID" "$@"
mapfile -t machines < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
supervise
