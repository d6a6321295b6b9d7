#!/usr/bin/env bats
# Those checks of the engines tier in which cgroup v2, systemd or a newer engine make a difference.
# SBX_FILTER picks others: "." is all of them, and takes several times as long.

load ../../lib/guest

readonly PICKED='two streams|update changes|top and stats|memory hog|rm leaves|--privileged gains'\
'|default network'

setup_file() {
	systemctl start docker
}

teardown_file() {
	systemctl stop docker.socket docker containerd
}

pass_checks() {
	local tap status=0
	tap=$(SBX_JOBS=1 SBX_FILTER=${SBX_FILTER:-$PICKED} \
		/opt/sbx/tests/engines/check {lifecycle,ceiling,network}".$1" 3>&-) || status=$?
	sed -E '/^1\.\./d; s/^(not )?ok [0-9]+/# \1ok:/' <<<"$tap" >&3
	((status == 0)) && grep -q '^ok' <<<"$tap"
}

@test "Docker 26, with systemd and AppArmor, passes the checks" {
	prints 'systemd 2' docker info --format '{{.CgroupDriver}} {{.CgroupVersion}}'
	pass_checks docker
}

@test "Podman 5, with systemd and AppArmor, passes the checks" {
	pass_checks podman
}
