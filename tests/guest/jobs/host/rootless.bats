#!/usr/bin/env bats
# Limits without root, through the user's own systemd.
# shellcheck disable=SC2016

load ../../lib/guest

setup_file() {
	"$RUNTIME" doctor # which loads the AppArmor profile
}

user_bundle() {
	config 'new_namespace("user") | .linux.uidMappings = id_map(0; 1000; 1)
		| .linux.gidMappings = id_map(0; 1000; 1)'
	chown tester "$T"
	RT=(setpriv --reuid tester --regid tester --init-groups "${RT[@]}" --systemd-cgroup)
}

@test "rootless: a user with no systemd of their own is refused, and told how to get limits" {
	systemctl stop user@1000.service
	refuses 'delegated cgroup' as_user sbx-runtime sandbox -- true
	refuses 'loginctl enable-linger' as_user sbx-runtime --systemd-cgroup sandbox -- true
	exits 1 as_user sbx-runtime doctor --json
	holds '[.checks[] | select(.required and (.enforced | not)) | .name]
		== ["memory-limit", "cpu-limit", "pids-limit"]'
}

@test "rootless: from a login session, a sandbox gets its limits with no flag" {
	log_in
	local sandbox=(as_user sbx-runtime sandbox --ro-bind /opt/sbx/probe:/probe)
	exits 0 "${sandbox[@]}" --json --memory 24m -- /probe hog 48
	holds '.verdict == "memory_limit"'
	prints ok "${sandbox[@]}" --memory 96m -- /probe hog 48
	prints '6 EAGAIN' "${sandbox[@]}" --pids 8 -- /probe fork 12
	exits 0 as_user sbx-runtime doctor --json
	holds '.checks[] | select(.name == "memory-limit") | .detail | contains("user'\''s systemd")'
}

@test "rootless: in a delegated scope, limits need no bus" {
	log_in
	exits 0 as_user systemd-run --quiet --user --scope -p Delegate=yes \
		sbx-runtime sandbox --ro-bind /opt/sbx/probe:/probe --json --memory 24m -- /probe hog 48
	holds '.verdict == "memory_limit"'
}

@test "rootless: a container's limits are a user scope's, through exec, update and a reload" {
	log_in
	user_bundle
	config '.linux.cgroupsPath = ":sbx:mine" | .linux.resources.memory.limit = 25165824'
	start
	as_user systemctl --user daemon-reload
	prints MemoryMax=25165824 as_user systemctl --user show -p MemoryMax sbx-mine.scope
	exits 137 within 'exec probe hog 48'
	rt update --memory 96m c
	prints ok within 'probe hog 48'
	rt delete --force c
	prints LoadState=not-found as_user systemctl --user show -p LoadState sbx-mine.scope
}

@test "rootless: a limit whose controller is not delegated fails the command" {
	log_in
	user_bundle
	config '.linux.resources.cpu.cpus = "0"'
	create_fails 'cannot get the cpuset controller'
}
