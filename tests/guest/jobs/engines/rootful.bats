#!/usr/bin/env bats
# Those checks of the engines tier in which cgroup v2, systemd or a newer engine make a difference.
# SBX_FILTER picks others: "." is all of them, and takes several times as long.
# shellcheck disable=SC2016

load ../../lib/guest

export BATS_TEST_TIMEOUT= # each call of an engine has its own
readonly PICKED=('two streams' 'run -t' 'pause stops' 'update changes' 'top and stats' 'memory hog'
	'rm leaves' '--privileged gains' 'default network' "pod's containers")

setup_file() {
	systemctl start docker
}

teardown_file() {
	systemctl stop docker.socket docker containerd
}

@test "Docker 26 and Podman 5, with systemd and AppArmor, pass the engines' checks" {
	local tap status=0 name
	prints 'systemd 2' docker info --format '{{.CgroupDriver}} {{.CgroupVersion}}'
	tap=$(IFS='|' && SBX_JOBS=1 SBX_RUNTIMES=sbx SBX_FILTER=${SBX_FILTER:-${PICKED[*]}} \
		/opt/sbx/tests/engines/check {lifecycle,ceiling,network}.{docker,podman} 3>&-) || status=$?
	sed -E '/^1\.\./d; s/^(not )?ok [0-9]+/# \1ok:/' <<<"$tap" >&3
	((status == 0))
	for name in "${PICKED[@]}"; do
		[[ ${SBX_FILTER:-} ]] || contains "$tap" "$name"
	done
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
