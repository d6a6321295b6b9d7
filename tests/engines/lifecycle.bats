# Each everyday command gives what it gives with runc.
# shellcheck disable=SC2016,SC2317

load helpers

readonly SHOW_TERMINAL='until [ "$(stty size 2>&1)" = "31 97" ]; do sleep 0.1; done; tty; exit 4'

@test "$ENGINE: run keeps the two streams apart, and passes on the status" {
	scenario() {
		status_of once -e WORD=out -w /tmp -u 1000:1000 --hostname box -- \
			sh -c 'echo "$WORD $$ $PWD $HOME $(id -u) $(hostname)"; echo err >&2; exit 7' \
			2>"$BATS_TEST_TMPDIR/stderr"
		cat "$BATS_TEST_TMPDIR/stderr"
	}
	as_with_runc scenario "out 1 /tmp /home/agent 1000 box" "status 7" err
}

@test "$ENGINE: run -t gives a terminal of the caller's size" {
	scenario() { status_of on_terminal once -it -- sh -c "$SHOW_TERMINAL"; }
	as_with_runc scenario /dev/pts/0 "status 4"
}

@test "$ENGINE: run -i passes on every byte, and the end of input" {
	head -c 1000000 /dev/urandom >"$BATS_TEST_TMPDIR/data"
	scenario() { once -i -- sh -c 'md5sum </dev/stdin' <"$BATS_TEST_TMPDIR/data"; }
	as_with_runc scenario "$(md5sum <"$BATS_TEST_TMPDIR/data")"
}

@test "$ENGINE: run --init reaps orphans, and reports a signal" {
	scenario() {
		status_of once --init -- sh -c '
			echo "parent $PPID"
			orphan=$(true & echo $!)
			while [ -e /proc/$orphan ]; do sleep 0.1; done
			kill -TERM $$'
	}
	as_with_runc scenario "parent 1" "status 143"
}

@test "$ENGINE: run gives 127 for a missing command, and 126 for one that cannot be run" {
	scenario() {
		local command
		for command in missing /bin/missing /etc/passwd /tmp; do
			status_of once -- "$command" 2>/dev/null
		done
	}
	as_with_runc scenario "status 127" "status 127" "status 126" "status 126"
}

@test "$ENGINE: exec takes a user, a directory, variables, input and a terminal" {
	scenario() {
		local id
		id=$(idle)
		status_of engine exec -u agent -w /tmp -e WORD=hello "$id" \
			sh -c 'echo "$WORD $(id -u) $PWD $HOME"; exit 3'
		echo input | engine exec -i "$id" cat
		{ engine exec "$id" sh -c 'echo err >&2' >/dev/null; } 2>&1
		status_of on_terminal engine exec -it "$id" sh -c "$SHOW_TERMINAL"
		status_of engine exec "$id" sh -c 'kill -KILL $$'
		engine exec --detach "$id" touch /tmp/detached >/dev/null
		eventually engine exec "$id" test -e /tmp/detached && echo detached
	}
	as_with_runc scenario "hello 1000 /tmp /home/agent" "status 3" input err /dev/pts/0 \
		"status 4" "status 137" detached
}

@test "$ENGINE: exec of what cannot be run gives runc's status and wording" {
	scenario() {
		local id command
		id=$(idle)
		for command in missing /bin/missing /etc/passwd; do
			status_of engine exec "$id" "$command" 2>&1 | grep -oE \
				'exec: "[^"]*": (executable file not found|stat .*: no such file or directory)|permission denied|^status .*' |
				uniq
		done
	}
	RUNTIME=runc run scenario
	has "$output" 'exec: "missing": executable file not found' "permission denied" "status 126" \
		'exec: "/bin/missing": stat /bin/missing: no such file or directory'
	same "$(scenario)" "$output"
}

@test "$ENGINE: logs has both streams, stop is heard, and restart starts afresh" {
	scenario() {
		local id
		id=$(engine run --detach "$IMAGE" sh -c '
			trap "echo stopping; exit 5" TERM
			echo run >>/tmp/runs; echo err >&2; echo "run $(wc -l </tmp/runs)"
			while :; do sleep 0.1; done')
		logged() { engine logs "$id" | grep "$1"; }
		eventually logged "run 1"
		engine restart -t 60 "$id" >/dev/null
		eventually logged "run 2"
		engine stop -t 60 "$id" >/dev/null
		inspect "$id" '{{.State.Status}} {{.State.ExitCode}}'
		engine logs "$id" 2>/dev/null
		{ engine logs "$id" >/dev/null; } 2>&1
	}
	as_with_runc scenario "exited 5" "run 1" stopping "run 2" stopping err err
}

@test "$ENGINE: stop ends what ignores it, and kill sends any signal" {
	scenario() {
		local id
		id=$(idle)
		engine stop -t 1 "$id" &>/dev/null
		inspect "$id" '{{.State.ExitCode}} {{.State.OOMKilled}}'

		id=$(engine run --detach "$IMAGE" sh -c \
			'trap "touch /tmp/heard" USR1; touch /tmp/ready; while :; do sleep 0.1; done')
		eventually engine exec "$id" test -e /tmp/ready
		engine kill --signal USR1 "$id" >/dev/null
		eventually engine exec "$id" test -e /tmp/heard && echo heard
		engine kill "$id" >/dev/null
		engine wait "$id"
	}
	as_with_runc scenario "137 false" heard 137
}

@test "$ENGINE: pause stops the work, and unpause lets it go on" {
	scenario() {
		local id ticks=$BATS_TEST_TMPDIR/$RUNTIME before
		touch "$ticks"
		grown() { (($(wc -l <"$ticks") > before)); }
		id=$(engine run --detach --stop-timeout 0 -v "$ticks:/ticks" "$IMAGE" \
			sh -c 'while :; do echo >>/ticks; sleep 0.02; done')
		before=0
		eventually grown
		engine pause "$id" >/dev/null
		inspect "$id" '{{.State.Status}}'
		before=$(wc -l <"$ticks")
		sleep 0.5
		grown || echo still
		engine unpause "$id" >/dev/null
		eventually grown && inspect "$id" '{{.State.Status}}'
	}
	as_with_runc scenario paused still running
}

@test "$ENGINE: update changes the limits that it names" {
	scenario() {
		local id
		id=$(idle --memory 64m --cpus 0.5 --pids-limit 50)
		limits_of "$id"
		engine update --memory 200m --memory-swap 200m "$id" >/dev/null
		limits_of "$id"
		engine update --cpus 1.5 "$id" >/dev/null
		limits_of "$id"
		engine update --memory 32m --memory-swap 32m "$id" >/dev/null
		limits_of "$id"
	}
	as_with_runc scenario "64M 50ms 50" "200M 50ms 50" "200M 150ms 50" "32M 150ms 50"
}

@test "$ENGINE: top and stats show the workload, execs included" {
	scenario() {
		local id
		id=$(idle --memory 64m)
		engine exec --detach "$id" sleep 2000 >/dev/null
		listed() { engine top "$id" | grep 'sleep 2000'; }
		eventually listed
		engine top "$id" | tail -n +2 | sed -E 's/.*(sleep [0-9]+) *$/\1/'
		engine stats --no-stream --format '{{.PIDs}} {{.MemUsage}}' "$id" |
			sed -E 's/ [1-9][0-9.]*[kKM]i?B / some /; s/67.11MB/64MiB/'
	}
	local count=2
	same "$(RUNTIME=runc scenario)" "sleep 1000" "sleep 2000" "$count some / 64MiB"
	# Podman counts the whole scope, and so its holder.
	[[ $ENGINE != podman || ! -d /run/systemd/system ]] || count=3
	same "$(scenario)" "sleep 1000" "sleep 2000" "$count some / 64MiB"
}

@test "$ENGINE: cp works both ways" {
	scenario() {
		local id dir=$BATS_TEST_TMPDIR/$RUNTIME
		mkdir "$dir"
		echo inward >"$dir/in"
		id=$(idle)
		engine cp "$dir/in" "$id:/tmp/in"
		engine exec "$id" sh -c 'cat /tmp/in; echo outward >/root/out'
		engine cp "$id:/root/out" "$dir/out"
		cat "$dir/out"
	}
	as_with_runc scenario inward outward
}

@test "$ENGINE: a memory hog is reported as with runc" {
	scenario() {
		local name=$LABEL-$RUNTIME
		status_of engine run --name "$name" --memory 32m --memory-swap 32m "$IMAGE" \
			sh -c 'sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1'
		# Podman 4 never learns of it on cgroup v1, with any runtime.
		[[ $ENGINE == podman ]] || eventually prints true inspect "$name" '{{.State.OOMKilled}}'
		inspect "$name" '{{.State.OOMKilled}}'
	}
	RUNTIME=runc run scenario
	has "$output" "status 137"
	# With runc, systemd may remove the scope before Podman has read it.
	[[ ! -d /run/systemd/system ]] || output=$'status 137\ntrue'
	same "$(scenario)" "$output"
}

@test "$ENGINE: rm leaves nothing of a running, paused, finished or failed container" {
	scenario() {
		local id ids=("$(idle)" "$(idle)" "$(engine run --detach "$IMAGE" true)")
		ids+=("$(engine create "$IMAGE" missing)")
		engine start "${ids[3]}" &>/dev/null
		engine exec --detach "${ids[0]}" sleep 2000 >/dev/null
		engine pause "${ids[1]}" >/dev/null
		traces_of "${ids[0]}" | grep -q ^/sys/fs/cgroup && echo "seen while running"
		engine rm --force "${ids[@]}" | wc -l
		for id in "${ids[@]}"; do
			eventually prints "" traces_of "$id" && echo gone
		done
	}
	as_with_runc scenario "seen while running" 4 gone gone gone gone
}

# bats test_tags=podman
@test "$ENGINE: image volumes and overlay volumes are as with runc" {
	echo kept >"$BATS_TEST_TMPDIR/file"
	scenario() {
		once --mount "type=image,source=$IMAGE,destination=/image" \
			--volume "$BATS_TEST_TMPDIR:/overlay:O" -- sh -c \
			'head -n 1 /image/etc/group; touch /image/new 2>&1; echo new >>/overlay/file; cat /overlay/file'
		cat "$BATS_TEST_TMPDIR/file"
	}
	as_with_runc scenario root:x:0: "touch: /image/new: Read-only file system" kept new kept
}
