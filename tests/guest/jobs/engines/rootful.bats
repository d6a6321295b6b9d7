#!/usr/bin/env bats
# Those checks of the engines tier in which cgroup v2, systemd or a newer engine make a difference.
# shellcheck disable=SC2016,SC2034

load ../../lib/guest
load checks

readonly PICKED=('two streams' 'run -t' 'pause stops' 'update changes' 'top and stats' 'memory hog'
	'rm leaves' '--privileged gains' 'default network' "pod's containers")

setup_file() {
	systemctl start docker
}

teardown_file() {
	systemctl stop docker.socket docker containerd
}

@test "Docker 26 and Podman 5, with systemd and AppArmor, pass the engines' checks" {
	prints 'systemd 2' docker info --format '{{.CgroupDriver}} {{.CgroupVersion}}'
	passes_checks /opt/sbx/tests/engines/check {lifecycle,ceiling,network}.{docker,podman}
}

@test "Podman checkpoints a counting container, and restores it hardened" {
	local podman=(podman --runtime sbx) stopped_at
	counted_past() { (($(wc -l <"$T/data/count") > $1)); }
	mkdir "$T/data"
	touch "$T/data/count"
	"${podman[@]}" import --quiet - busybox:test <"$SBX_IMAGES/busybox.tar"
	"${podman[@]}" run --detach --name counter --network none --volume "$T/data:/data" busybox:test \
		sh -c 'while echo $((i += 1)) >>/data/count; do sleep 0.5; done' 3>&-
	eventually counted_past 1
	"${podman[@]}" container checkpoint counter
	stopped_at=$(wc -l <"$T/data/count")
	"${podman[@]}" container restore counter 3>&-
	eventually counted_past "$stopped_at"
	equal "$(head -n $((stopped_at + 1)) "$T/data/count")" "$(seq $((stopped_at + 1)))"
	prints 'CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2' \
		"${podman[@]}" exec counter grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/1/status
	"${podman[@]}" rm --force --time 0 counter
}
