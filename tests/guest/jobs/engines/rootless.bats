#!/usr/bin/env bats
# Engines without root, whose limits come from the user's own systemd.
# shellcheck disable=SC2016,SC2034

load ../../lib/guest
load checks

readonly PICKED=('two streams' 'rm leaves')

setup_file() {
	export DOCKER_HOST=unix:///run/user/1000/docker.sock
	# pasta would copy the routes of the bridges that root's engines have left, and fail on them.
	ip -brief link show type bridge | cut -d ' ' -f 1 | xargs -r -n 1 ip link delete
	log_in
	as_user systemd-run --quiet --user --unit docker -p Delegate=yes -p Type=notify -p NotifyAccess=all \
		-p TimeoutStartSec="$TIMEOUT_S" --setenv PATH="$PATH" \
		/usr/share/docker.io/contrib/dockerd-rootless.sh --config-file /etc/docker/daemon.json \
		--iptables=false --bridge none
}

teardown_file() {
	as_user systemctl --user stop docker
}

# hardens ENGINE: a container that asks for everything gets nothing, and its limits are real.
hardens() {
	local engine=(as_user "$1") id probe
	mapfile -t probe < <(echo probe && readlink /proc/self/ns/{pid,ipc,net})
	"${engine[@]}" import - busybox:test <"$SBX_IMAGES/busybox.tar"
	exits 0 "${engine[@]}" run --rm --runtime runc --privileged --network host busybox:test "${probe[@]}"
	contains "$output" 'sys_admin*no_seccomp*no_memory_limit'

	id=$("${engine[@]}" run --detach --runtime sbx --privileged --network host --stop-timeout 0 \
		busybox:test sleep 1000 3>&-)
	prints 'open: nothing sbx-default (enforce) 536870912' "${engine[@]}" exec --privileged "$id" \
		sh -c '"$@"; cat /proc/self/attr/apparmor/current /sys/fs/cgroup/memory.max' - "${probe[@]}"
	"${engine[@]}" update --memory 24m --memory-swap 24m "$id"
	exits 137 "${engine[@]}" exec "$id" dd if=/dev/zero of=/dev/null bs=48M count=1
	"${engine[@]}" rm --force "$id"
	eventually eval '! pgrep --exact sbx-holder'
}

@test "rootless Podman 5 hardens and limits a container" {
	hardens podman
}

@test "rootless Docker 26 hardens and limits a container" {
	hardens docker
}

@test "both pass the checks of everyday commands" {
	passes_checks as_user env TMPDIR=/home/tester /opt/sbx/tests/engines/check lifecycle.{docker,podman}
}
