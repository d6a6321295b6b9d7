# containerd by itself, through ctr.  That has no update, cp, restart or --init.
# shellcheck disable=SC2016,SC2317

load helpers

export CONTAINERD_NAMESPACE=sbx-test

setup_file() {
	export ROOTFS=$BATS_FILE_TMPDIR/rootfs
	mkdir "$ROOTFS"
	tar -C "$ROOTFS" -xf "$SBX_IMAGES/busybox.tar"
}

teardown() {
	local id
	for id in $(ctr containers list --quiet); do
		ctr tasks delete --force "$id" &>/dev/null || true
		ctr containers delete "$id"
	done
}

own_id() {
	echo "$LABEL-$BATS_TEST_NUMBER-$RUNTIME"
}

# ctr_run [OPTION...] -- COMMAND...: the container's id is own_id.
ctr_run() {
	local options=()
	local -A programs=([runc]=runc [sbx]=sbx-runtime)
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	timeout --foreground 180 ctr run --runc-binary "$(command -v "${programs[$RUNTIME]}")" \
		--env PATH=/bin "${options[@]}" --rootfs "$ROOTFS" "$(own_id)" "${@:2}" 3>&-
}

ctr_exec() {
	timeout --foreground 180 ctr tasks exec --exec-id "exec-$SRANDOM" "$(own_id)" "$@" 3>&-
}

task_status() {
	ctr tasks list | awk -v id="$(own_id)" '$1 == id { print $3 }'
}

@test "containerd: run passes on input, both streams and the status" {
	scenario() {
		echo input | status_of ctr_run --rm -- sh -c 'head -n 1; echo err >&2; exit 7' \
			2>"$BATS_TEST_TMPDIR/stderr"
		cat "$BATS_TEST_TMPDIR/stderr"
		ctr_run --rm -- missing 2>&1 | grep -o 'exec: "missing": executable file not found'
	}
	as_with_runc scenario input "status 7" err 'exec: "missing": executable file not found'
}

@test "containerd: run -t gives a terminal of the caller's size" {
	export -f ctr_run own_id
	export BATS_TEST_NUMBER
	scenario() {
		status_of on_terminal ctr_run --rm -t -- sh -c \
			'until [ "$(stty size 2>&1)" = "31 97" ]; do sleep 0.1; done; tty; exit 4'
	}
	as_with_runc scenario /dev/pts/0 "status 4"
}

@test "containerd: logs, exec, ps, metrics, pause, kill and delete, with nothing left" {
	scenario() {
		local id log=$BATS_TEST_TMPDIR/$RUNTIME.log
		id=$(own_id)
		ctr_run --detach --log-uri "file://$log" -- sh -c 'echo logged; exec sleep 1000'
		eventually grep logged "$log" && cat "$log"
		status_of ctr_exec sh -c 'echo exec; exit 3'
		ctr tasks ps "$id" | tail -n +2 | wc -l
		ctr tasks metrics "$id" | awk '$1 == "pids.current" { print $1, $2 }'
		ctr tasks pause "$id" && task_status
		ctr tasks resume "$id" && task_status
		ctr tasks kill --all --signal KILL "$id"
		eventually prints STOPPED task_status
		ctr tasks delete "$id" 2>&1 | grep -o 'exit code [0-9]*'
		ctr containers delete "$id"
		eventually prints "" traces_of "$id" && echo gone
	}
	as_with_runc scenario logged exec "status 3" 1 "pids.current 1" PAUSED RUNNING \
		"exit code 137" gone
}

@test "containerd: a memory hog is ended, and an event says so" {
	scenario() {
		local events=$BATS_TEST_TMPDIR/$RUNTIME.events
		ctr events >"$events" 3>&- &
		status_of ctr_run --rm --memory-limit $((32 << 20)) -- \
			sh -c 'sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1'
		eventually grep "/tasks/oom.*$(own_id)" "$events" && echo event
		kill $!
	}
	as_with_runc scenario "status 137" event
}

@test "containerd: no option weakens a container" {
	mapfile -t probe < <(echo probe && host_namespaces)
	cgroups=(--mount "type=cgroup,src=cgroup,dst=/sys/fs/cgroup,options=rw")
	options=(--rm "${cgroups[@]}" --net-host --with-ns "pid:/proc/$$/ns/pid"
		--with-ns "ipc:/proc/$$/ns/ipc" --device /dev/net/tun --cap-add CAP_SYS_ADMIN)
	has "$(RUNTIME=runc ctr_run "${options[@]}" -- "${probe[@]}")" \
		sys_admin no_seccomp devices host_pids host_ipc host_network no_memory_limit
	prints "open: nothing" ctr_run "${options[@]}" -- "${probe[@]}"
	prints "open: nothing" ctr_run --rm "${cgroups[@]}" --privileged -- "${probe[@]}"
}

@test "containerd: an annotation picks a listed profile" {
	prints $'CapEff:\t00000000000000cb' ctr_run --rm --annotation sbx.profile=build -- \
		grep CapEff /proc/self/status
}
