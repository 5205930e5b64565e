#!/usr/bin/env bash
# with_slurm.sh UNPACKED COMMAND...: runs COMMAND beside a Slurm of one node, which ends when it does. Slurm's programs
# are Debian's, unpacked in the folder UNPACKED or installed. The cluster has a network of its own, with nothing but
# loopback. Exits with 77 if it lacks the programs or the right to make that network.
set -euo pipefail

unpacked=$1
PATH=$unpacked/usr/sbin:$unpacked/usr/bin:$PATH:/usr/sbin
namespaces=(unshare --net --uts --pid --fork --kill-child --mount-proc)
if (($$ != 1)); then
  if ! type munged slurmctld-wlm slurmd-wlm sbatch ip >/dev/null || ! "${namespaces[@]}" true; then exit 77; fi
  SMLEASE_TEST_CLUSTER=$(mktemp -d)
  export SMLEASE_TEST_CLUSTER
  trap 'rm -rf "$SMLEASE_TEST_CLUSTER"' EXIT
  "${namespaces[@]}" "$0" "$@" || { tail -n 20 "$SMLEASE_TEST_CLUSTER"/*.log && exit 1; }
  exit
fi

cluster=$SMLEASE_TEST_CLUSTER
libraries=usr/lib/$(c++ -print-multiarch)
plugins=$unpacked/$libraries/slurm-wlm
[[ -d $plugins ]] || plugins=/$libraries/slurm-wlm
export LD_LIBRARY_PATH=$plugins:$unpacked/$libraries SLURM_CONF=$cluster/slurm.conf

ip link set lo up
ip address add 127.0.0.2 dev lo # Slurm resolves names only in the address families that have more than 127.0.0.1.
hostname localhost
chmod 755 "$cluster"
mkdir "$cluster"/{state,spool}
# The daemons go by their programs' names, which installing would give them.
for daemon in slurmctld slurmd slurmstepd; do ln -s "$(command -v $daemon-wlm)" "$cluster/$daemon"; done
echo "Name=gpu File=/dev/null" >"$cluster/gres.conf"
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$cluster/munge.socket
PluginDir=$plugins
MailProg=/bin/true
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES
EOF

await() {
  for _ in {1..300}; do
    if "$@"; then return; fi
    sleep 0.1
  done
  return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

mungekey --create --keyfile "$cluster/munge.key"
munged --foreground --force --key-file "$cluster/munge.key" --socket "$cluster/munge.socket" \
  --pid-file "$cluster/munge.pid" --seed-file "$cluster/munge.seed" &>"$cluster/munged.log" &
await test -S "$cluster/munge.socket"
"$cluster/slurmctld" -D &>"$cluster/slurmctld.log" &
"$cluster/slurmd" -D -N node -d "$cluster/slurmstepd" &>"$cluster/slurmd.log" &
await node_is_idle

# The daemons end with this process, which is the first of their namespace.
"${@:2}"
