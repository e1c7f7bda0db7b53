#!/bin/bash
# Usage: sbatch --nodes=N [--gpus-per-node=8] shakedown.sbatch [options of `shakedown run`]
# It launches by srun, with PMIx or SLURM_MPI_TYPE; SHAKEDOWN_LAUNCHER=mpirun uses mpirun. Results go to shakedown-JOBID.
#SBATCH --job-name=shakedown
#SBATCH --exclusive
#SBATCH --mem=0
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

find_shakedown
choose_out "shakedown-$SLURM_JOB_ID" "$@"
case ${SHAKEDOWN_LAUNCHER:-srun} in
srun)
    each=$(ranks_per_host)
    launcher=(srun --kill-on-bad-exit --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --gpu-bind=none --overcommit
        --nodes="$SLURM_JOB_NUM_NODES" --ntasks-per-node="$each" --ntasks="$((each * SLURM_JOB_NUM_NODES))")
    ;;
mpirun) use_mpirun ;;
*)
    echo "SHAKEDOWN_LAUNCHER is '$SHAKEDOWN_LAUNCHER'. Fix: set it to srun or mpirun." >&2
    exit 2
    ;;
esac
supervise
