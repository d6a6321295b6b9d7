# What install-node and `setup-engines --restart` do when a step fails.  systemctl and the engines'
# daemons are mocks, but for containerd's own reading of its settings.
# shellcheck disable=SC2016,SC2119,SC2120

load helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	CONTRIB=$BATS_TEST_DIRNAME/../../contrib
	export T=$PWD PATH=$PWD/mocks:$PATH
	CONFIG=node/etc/containerd/config.toml DROP_IN=node/etc/crio/crio.conf.d/50-sbx-runtime.conf
	CRI='plugins."io.containerd.grpc.v1.cri".containerd'
	mkdir -p mocks node/{etc/containerd,run,usr/local/bin} image/{bin,{libexec,share}/sbx-runtime}
	printf '\xef\xbb\xbf' >bom
	printf '%s\r\n' "version = 2" "[$CRI.runtimes.runc.options]" "SystemdCgroup = true" >"$CONFIG"
	chown 1000:1001 "$CONFIG"
	chmod 640 "$CONFIG"

	echo old >node/usr/local/bin/sbx-runtime
	install -m 755 <(echo new) image/bin/sbx-runtime
	ln -s sbx-runtime image/bin/sbx-runtime-build
	echo helper | tee image/{libexec,share}/sbx-runtime/file >policy.json

	echo containerd >active
	: >restarts
	engine_starts_if true
	mock systemctl 'case $1 in
		is-active) grep -qx "$3" "$T/active" ;;
		restart | reload)
			echo "$2" >>"$T/restarts"
			sed -i "/^$2$/d" "$T/active"
			engine && echo "$2" >>"$T/active" ;;
		esac'
	mock nsenter 'shift 4; case $1 in
		*/sbx-runtime) exec doctor ;;
		containerd) exec containerd --config "$T/node/etc/containerd/config.toml" "${@:2}" ;;
		*) exec "$@" ;;
		esac'
	mock doctor true
	mock ctr 'echo "io.containerd.grpc.v1 cri linux/amd64 ok"'
}

teardown() {
	:
}

# mock NAME SCRIPT: puts a program on PATH.
mock() {
	install -m 755 <(printf '#!/bin/bash\n%s\n' "$2") "mocks/$1"
}

# engine_starts_if SCRIPT: a restart of the mock engine succeeds only if SCRIPT does.
engine_starts_if() {
	mock engine "cd $T; $1"
}

install_node() {
	"$CONTRIB/kubernetes/install-node" --node "$T/node" --files image --policy policy.json
}

# Prints every path on the node, with its type, mode and owner, and each file's time and checksum.
describe_node() {
	find node -printf '%p %M %U:%G %l\n' -type f -printf '%p %T@\n' -exec md5sum {} \; | sort
}

# undone PART COMMAND...: asserts that COMMAND fails with PART, and leaves the node as it was.
undone() {
	local before
	before=$(describe_node)
	run -1 "${@:2}"
	has "$output" "$1" "every file is as it was"
	prints "$before" describe_node
}

# Gives the node CRI-O as its own packages set it up.  Each handler must name a conmon.
use_crio() {
	echo crio >active
	mkdir -p "${DROP_IN%/*}"
	printf '%s\n' "[crio.runtime]" 'default_runtime = "crun"' \
		"[crio.runtime.runtimes.kata]" 'runtime_type = "vm"' \
		"[crio.runtime.runtimes.runc]" 'monitor_path = "/other/conmon"' \
		"[crio.runtime.runtimes.crun]" 'monitor_path = "/usr/libexec/crio/conmon"' \
		>"${DROP_IN%/*}/10-crio.conf"
	engine_starts_if "[[ ! -e $DROP_IN ]] || ((\$(grep -c ^monitor_path $DROP_IN) == 2))"
}

@test "install-node: installs and restarts containerd, and a second run does neither" {
	install_node
	diff -r --no-dereference image node/usr/local
	cmp policy.json node/etc/sbx-runtime/policy.json
	prints 3 grep -c "SystemdCgroup = true" "$CONFIG"
	prints "" ls node/run
	before=$(describe_node)
	install_node
	prints "$before" describe_node
	prints containerd cat restarts
}

@test "install-node: CRI-O's handlers are those of crio.conf, with the default handler's conmon" {
	use_crio
	install_node
	same "$(grep -v '^#' "$DROP_IN")" "$(grep -v '^#' "$CONTRIB/kubernetes/crio.conf")"
	prints crio cat active

	printf '%s\n' "[crio.runtime]" 'default_runtime = "runc"' >"${DROP_IN%/*}/99-local"
	cp "$CONTRIB/kubernetes/crio.conf" "$DROP_IN"
	install_node
	prints 2 grep -cx 'monitor_path = "/other/conmon"' "$DROP_IN"
}

@test "install-node: a failed restart leaves the node as it was, with its engine running" {
	engine_starts_if '! grep -rq sbx node/etc'
	undone "containerd runs with its old settings" install_node
	prints containerd cat active
	use_crio
	engine_starts_if '! grep -rq sbx node/etc'
	undone "crio runs with its old settings" install_node
	prints crio cat active
	same "$(<restarts)" containerd containerd crio crio
}

@test "install-node: so does an engine that starts and stops, or whose CRI plugin fails" {
	mock ctr 'echo "io.containerd.cri.v1 runtime linux/amd64 error"'
	undone "CRI plugin failed" install_node
	mock systemctl '[[ $1 != is-active ]]'
	undone "containerd fails with its old settings too: containerd has stopped" install_node
}

@test "install-node: if doctor or containerd refuses, the engine is never restarted" {
	mock doctor 'echo "no seccomp"; exit 1'
	undone "no seccomp" install_node
	mock doctor true
	sed -i '1a root = 7' "$CONFIG"
	undone '"containerd config dump" failed' install_node
	prints "" cat restarts
}

@test "install-node: the next run finishes or undoes a run that was killed" {
	before=$(describe_node)
	kill_installer='kill -KILL "$(ps -o ppid= -p $PPID | xargs)"'
	engine_starts_if "$kill_installer"
	run -137 install_node
	engine_starts_if '! grep -rq sbx node/etc'
	run -1 install_node
	prints "$before" describe_node

	engine_starts_if "$kill_installer"
	run -137 install_node
	engine_starts_if true
	: >restarts
	install_node
	prints containerd cat restarts
	prints "" ls node/run
}

# set_up OPTION...: runs setup-engines with the node's files as the engines' directories in /etc.
set_up() {
	unshare --mount sh -ec 'for dir in containerd docker; do mount --bind node/etc/$dir /etc/$dir; done
		exec "$@"' - "$CONTRIB/setup-engines" --engine docker --engine containerd "$@"
}

@test "setup: --restart restarts the engines, or takes every engine's change back" {
	mkdir node/etc/docker
	echo '{ "debug":true }' | cat bom - >node/etc/docker/daemon.json
	echo docker >>active
	mock docker 'jq -j ".runtimes | keys | join(\" \")" /etc/docker/daemon.json'
	engine_starts_if "! grep -q sbx $CONFIG || [[ \$(tail -n 1 restarts) == docker ]]"
	undone "docker runs with its old settings" set_up --restart
	same "$(sort active)" containerd docker

	engine_starts_if true
	run -0 set_up --restart
	has "$output" "ran: systemctl reload docker" "ran: systemctl restart containerd"
}

@test "setup: handlers that an import would hide from containerd 1 are taken back" {
	mkdir node/etc/docker
	printf '%s\n' "version = 2" 'imports = ["/etc/containerd/*.in"]' >"$CONFIG"
	printf '%s\n' "version = 2" "[$CRI.runtimes.runc.options]" "SystemdCgroup = true" >"$CONFIG.in"
	if [[ $(containerd --version) == */v2\ * ]]; then
		set_up
		prints 2 grep -c "SystemdCgroup = true" "$CONFIG"
	else
		undone 'containerd does not see the handler "sbx"' set_up
	fi
}
