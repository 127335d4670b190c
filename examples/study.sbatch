#!/bin/bash
# The study, with its clients spread over a Slurm allocation:
#
#     sbatch study.sbatch HOST:PORT [more flags of mdsbench run]
#
# The server is `mdsbench serve`, or an mdsip that has the fixtures. Submit from a shell in which
# mdsbench and MDSplus work: the job and its workers inherit that environment.
#
#SBATCH --job-name=mdsbench
#SBATCH --nodes=3
#SBATCH --exclusive
#SBATCH --time=00:20:00

set -euo pipefail
server=${1:?give the server as HOST:PORT}
shift
exec mdsbench run --hosts slurm --server "$server" --output "mdsbench-$SLURM_JOB_ID.json" "$@"
