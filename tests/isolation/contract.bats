#!/usr/bin/env bats
# What holds at every isolation level.  Each test ends with the check that nothing is left.
# shellcheck disable=SC2154

load helpers

@test "arguments, environment, both streams, stdin and the exit status pass through" {
	exits 42 workload --env 'GREETING=good day' -- 'say:-x é' env:GREETING warn:aside cat exit:42 \
		<<<'from outside'
	equal "$output" $'-x é\ngood day\nfrom outside'
	equal "$stderr" aside
}

@test "bytes pass unchanged, and more of them than a pipe holds" {
	head -c 600000 /dev/urandom >"$T/in"
	workload -- cat <"$T/in" | cat >"$T/out"
	cmp "$T/in" "$T/out"
}

@test "the timeout ends it, and keeps what it wrote" {
	local seconds=1
	# The backend's start counts, and how long that takes depends on the machine.
	until exits 0 workload --json --timeout "$seconds" -- say:before wait &&
		holds '.stdout == "before\n"' 2>/dev/null; do
		holds '.verdict == "timeout"'
		(((seconds *= 3) < TIMEOUT_S))
	done
	holds '.verdict == "timeout" and .is_timeout and .exit_code == 124'
}

@test "the memory limit ends a hog, and lets a smaller one through" {
	exits 0 workload --json --memory 96m -- hog:16 hog:400
	holds '.verdict == "memory_limit" and .stdout == "hog-worked\n"'
}

@test "the output limit ends a flood" {
	exits 0 workload --json --max-output 64k -- flood
	holds '.verdict == "output_limit" and (.stdout | length) == 65536'
}

@test "binds can be read, and written unless they are read-only; other files are not there" {
	mkdir "$T/ro" "$T/rw"
	echo first >"$T/ro/file"
	echo second >"$T/single"
	echo secret >"$T/secret"
	ln -s "$T/secret" "$T/ro/absolute"
	ln -s ../secret "$T/ro/relative"
	prints "first second write-worked write-worked write-failed write-failed read-failed read-failed read-failed read-failed" \
		workload --ro-bind "$T/ro:/ro" --ro-bind "$T/single:/in/single" --bind "$T/rw:/rw" -- \
		read:/ro/file read:/in/single write:/rw/new write:/tmp/new write:/ro/file write:/ro/new \
		"read:$T/secret" read:/ro/absolute read:/ro/relative read:/ro/../secret
	equal "$(cat "$T/rw/new" "$T/ro/file")" $'written\nfirst'
	equal "$(stat -c %u:%g "$T/rw/new")" 0:0
	[[ ! -e $T/ro/new ]]
}

@test "a read-only root is not changed" {
	mkdir "$T/rw"
	config '.root.readonly = true | bind(own("rw"); "/rw")'
	set_workload_args write:/etc/new write:/new write:/rw/new
	exits 0 rt run --bundle "$B" once
	[[ -e $T/rw/new && ! -e $ROOTFS/etc/new && ! -e $ROOTFS/new ]]
	# A module's root is not the image, but a directory in the backend's memory.
	[[ $LEVEL == wasm ]] || equal "$output" $'write-failed\nwrite-failed\nwrite-worked'
}

@test "an image volume can be read, and not written" {
	mkdir "$T/image" "$T/empty"
	echo payload >"$T/image/file"
	config 'mount("overlay"; "/volume"; "lowerdir=" + own("image") + ":" + own("empty"))'
	set_workload_args read:/volume/file write:/volume/new
	prints "payload write-failed" rt run --bundle "$B" once
}

@test "the host's network is out of reach, though the bundle asks for it" {
	background python3 -IS -c \
		'import socket, time; s = socket.create_server(("127.0.0.1", 7007)); time.sleep(1000)'
	eventually prints connect-worked "$SBX_LEVELS/workload" connect
	[[ $LEVEL != wasm ]] ||
		HOME=$T prints connect-worked wasmer run --quiet --net "$T/app/$WORKLOAD" connect

	config 'host_namespace("network")'
	set_workload_args connect
	exits 0 rt run --bundle "$B" once
	contains "$output" connect-failed
}

@test "a program that is missing gives 127" {
	exits 127 at_level -- "/app/no-$WORKLOAD"
	contains "$stderr" 'no such file or directory'
}

@test "create, start, exec, pause, kill, report and delete work" {
	set_workload_args say:ready wait
	create
	has_status created
	rt start c
	eventually has_printed ready
	exits 7 rt exec --env FOR=exec c "/bin/$WORKLOAD" env:FOR cat exit:7 <<<piped
	equal "$output" $'exec\npiped'
	rt pause c
	has_status paused
	rt resume c
	rt kill c KILL
	eventually has_status stopped
	rt delete c
	exits 0 rt report c
	# Before Linux 6.15, the status is lost if the host's init reaps the container first.
	if dpkg --compare-versions "$(uname -r)" ge 6.15 || [[ $(jq .exit_code <<<"$output") != null ]]; then
		holds '.verdict == "signaled" and .exit_code == 137'
	else
		holds '.verdict == "exited"'
	fi
}

@test "a signal to the runtime reaches the workload, and the verdict tells it from an exit" {
	background "${RT[@]}" sandbox --json --isolation "$LEVEL" --ro-bind "$T/app:/app" \
		--bind "$T/app:/out" -- "/app/$WORKLOAD" write:/out/ready wait >"$T/result"
	eventually test -s "$T/app/ready"
	kill -TERM "$!"
	wait "$!"
	holds '.verdict == "signaled" and .exit_code == 143' "$(<"$T/result")"
}

@test "nothing is left when the runtime is killed" {
	background "${RT[@]}" sandbox --isolation "$LEVEL" --ro-bind "$T/app:/app" -- \
		"/app/$WORKLOAD" say:ready wait >"$T/c.out"
	eventually has_printed ready
	kill -KILL "$!"
	eventually nothing_left
}
