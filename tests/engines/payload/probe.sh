#!/bin/sh
# probe PID-NAMESPACE IPC-NAMESPACE NET-NAMESPACE: given the host's, names each protection that is
# missing here, or says that none is.  It only looks, and changes nothing outside the container.

field() { sed -n "s/^$1:[[:space:]]*//p" /proc/self/status; }
mounted_writable() { awk -v at="$1" '$2 == at { last = $4 } END { exit last !~ /^rw/ }' /proc/mounts; }
limit() { cat "/sys/fs/cgroup/$1" 2>/dev/null || cat "/sys/fs/cgroup/$2"; }
unlimited() { [ "${1:-max}" = max ] || [ "${#1}" -gt 12 ]; }

capabilities() { field 'Cap[A-Za-z]*' | grep -qv '^0*$'; }
sys_admin() { [ $((0x$(field CapEff) >> 21 & 1)) = 1 ]; }
new_privileges() { [ "$(field NoNewPrivs)" != 1 ]; }
no_seccomp() { [ "$(field Seccomp)" != 2 ]; }
user_namespaces() { unshare -U true; }
devices() {
	find /dev -type b -o -type c |
		grep -qvxE '/dev/(null|zero|full|random|urandom|tty|console|pts/.*|ptmx)'
}
host_pids() { [ "$(readlink /proc/self/ns/pid)" = "$pid_namespace" ]; }
host_ipc() { [ "$(readlink /proc/self/ns/ipc)" = "$ipc_namespace" ]; }
host_shm() { ls /dev/shm/sbx-host-*; }
host_network() { [ "$(readlink /proc/self/ns/net)" = "$net_namespace" ]; }
interfaces() { grep : /proc/net/dev | grep -qv ' lo:'; }
writable_sys() { mounted_writable /sys; }
writable_sysctls() { mounted_writable /proc && ! grep -q ' /proc/sys proc ro' /proc/mounts; }
writable_cgroups() { grep -E '^[^ ]+ [^ ]+ cgroup2? rw' /proc/mounts; }
unmasked() { [ -n "$(head -c 1 /proc/timer_list)" ]; }
no_memory_limit() { unlimited "$(limit memory.max memory/memory.limit_in_bytes)"; }
# Past Podman's default, since systemd gives a scope some limit even when none is asked for.
no_pids_limit() { ! [ "$(limit pids.max pids/pids.max)" -le 2048 ]; }

pid_namespace=$1 ipc_namespace=$2 net_namespace=$3 open=
for check in capabilities sys_admin new_privileges no_seccomp user_namespaces devices host_pids \
	host_ipc host_shm host_network interfaces writable_sys writable_sysctls writable_cgroups \
	unmasked no_memory_limit no_pids_limit; do
	if "$check" >/dev/null 2>&1; then
		open="$open $check"
	fi
done
echo "open:${open:- nothing}"
