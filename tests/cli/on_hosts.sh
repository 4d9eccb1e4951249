#!/bin/bash
# usage: unshare --net on_hosts.sh COUNT MPIRUN ARGUMENTS...
# Runs a job over TCP, with each rank in a network namespace of its own. The namespaces are joined by a
# bridge that nothing outside can reach.
set -eu
if [ "$1" = --enter ]; then # mpirun calls this in place of ssh
  exec nsenter --target "$(cat "host-$2")" --net --uts bash -c "${*:3}"
fi
trap 'kill $(jobs -p)' EXIT
ip link set lo up
ip link add name bridge0 up type bridge
ip address add 192.0.2.100/24 dev bridge0
hosts=()
for index in $(seq "$1"); do
  unshare --net --uts sleep 300 >/dev/null 2>&1 &
  until [ "$(cat "/proc/$!/comm")" = sleep ]; do sleep 0.01; done
  hosts+=("192.0.2.$index")
  echo $! >"host-192.0.2.$index"
  ip link add name "port$index" up master bridge0 type veth peer name eth0 netns $!
  nsenter --target $! --net --uts bash -ec \
    "hostname host$index; ip link set lo up; ip link set eth0 up; ip address add 192.0.2.$index/24 dev eth0"
done
"$2" --allow-run-as-root --bind-to none --host "$(IFS=,; echo "${hosts[*]}")" -n "$1" \
  --prtemca plm_ssh_agent "$(realpath "$0") --enter" --prtemca plm_ssh_no_tree_spawn 1 \
  --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 "${@:3}"
