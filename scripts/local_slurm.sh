#!/usr/bin/env bash
# Run a command against a one-node SLURM that listens on loopback, and then stop it.
# It needs root and Debian's slurmctld, slurmd, slurm-client and munge. For example:
#   scripts/local_slurm.sh .venv/bin/pytest tests/cli/test_slurm.py
set -euo pipefail
for program in munged slurmctld slurmd sbatch; do
  command -v "$program" >/dev/null || {
    echo "$program is missing: apt-get install slurmctld slurmd slurm-client munge" >&2
    exit 1
  }
done
[ "$(id -u)" = 0 ] || { echo "this cluster runs its daemons as root" >&2; exit 1; }

home=$(mktemp -d)
chmod 755 "$home"
export SLURM_CONF="$home/slurm.conf" RULESPLIT_TEST_SLURM=1
stop() {
  timeout 10 scancel --user=root 2>/dev/null || true
  for _ in $(seq 15); do [ -z "$(timeout 2 squeue -h 2>/dev/null)" ] && break; sleep 1; done
  kill $(jobs -p) 2>/dev/null || true
  wait
  rm -rf "$home"
}
trap stop EXIT

node=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=rulesplit
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
SlurmdUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$home/munge.socket,cred_expire=10
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=2,batch_sched_delay=0
# The node claims more than it may have, and two stand-in GPUs, so that our defaults can be tried.
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=4 RealMemory=32768 Gres=gpu:2
PartitionName=main Nodes=$node Default=YES State=UP
CONF
printf 'Name=gpu File=%s\n' /dev/zero /dev/full >"$home/gres.conf"

mungekey --create --keyfile="$home/munge.key"
munged --foreground --force --socket="$home/munge.socket" --key-file="$home/munge.key" \
  --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" >"$home/munged.log" 2>&1 &
for _ in $(seq 50); do [ -S "$home/munge.socket" ] && break; sleep 0.1; done
slurmctld -D >"$home/slurmctld.log" 2>&1 &
slurmd -D >"$home/slurmd.log" 2>&1 &
idle() { [ "$(sinfo -h -o %T 2>/dev/null)" = idle ]; }
for _ in $(seq 30); do idle && break; sleep 1; done
idle || { echo "SLURM did not start:" >&2; tail "$home"/*.log >&2; exit 1; }

"$@"
