#!/usr/bin/env bats
# Warm pools on cgroup v2: as the systemd unit, and without root.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

setup_file() {
	"$RUNTIME" doctor # which loads the AppArmor profile
}

# A hog under a lowered limit, and one within the usual limit that copies a file.
requests() {
	jq -nc '{code_script: "x=$(head -c 70M /dev/zero | tr \"\\0\" x)", language: "bash",
		timeout_seconds: 30, memory_limit_mb: 64},
		{code_script: "open(\"b\", \"w\").write(open(\"a\").read()); b\"x\" * (70 << 20)",
		timeout_seconds: 30, files: {a: "aGk="}, collect: ["b"]}'
}

answered_rightly() {
	holds 'map([.verdict, .exit_code, .files]) == [["memory_limit", 137, {}], ["exited", 0, {b: "aGk="}]]' \
		"$(jq -s . <<<"$output")"
}

@test "pool: the unit serves once started, keeps its sandboxes within it, and leaves none" {
	local unit=sbx-runtime-serve
	cp /opt/sbx/contrib/systemd/$unit.service /run/systemd/system
	echo 'SBX_SERVE_OPTIONS=--warm 1 --jobs 1' >/etc/default/$unit
	systemctl daemon-reload
	systemctl start $unit
	compgen -G "/sys/fs/cgroup/system.slice/$unit.service/sbx-sandbox-*"
	exits 0 python3 -c "
import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect('/run/$unit/socket')
s.sendall(sys.stdin.buffer.read()); s.shutdown(socket.SHUT_WR); print(s.makefile().read())" \
		< <(requests)
	answered_rightly
	systemctl stop $unit
	prints success systemctl show --value -p Result $unit
	equal "$(compgen -G '/run/sbx-runtime/sandbox-*')" ''
}

@test "pool: from a login session, requests get their limits and files" {
	log_in
	exits 0 as_user sbx-runtime batch --jobs 1 < <(requests)
	answered_rightly
}

@test "pool: a forked request has the label, and all other confinement, of a new interpreter" {
	local forked
	jq -nc --rawfile code /opt/sbx/tests/integration/confinement.py \
		'{code_script: $code, timeout_seconds: 30}' >"$T/requests"
	exits 0 rt --debug batch --jobs 1 "$T/requests"
	holds '.stderr == "forked\n" and (.stdout | test("attr/current sbx-default .enforce."))' ||
		fail "$stderr"
	forked=$(jq -r '.stdout, .denied' <<<"$output")
	exits 0 rt batch --jobs 1 --no-fork "$T/requests"
	holds '.stderr == "new\n"'
	diff <(jq -r '.stdout, .denied' <<<"$output") - <<<"$forked"
}
