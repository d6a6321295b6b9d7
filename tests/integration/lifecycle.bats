# create, start, run, state, kill, delete, list, ps, pause and resume.
# shellcheck disable=SC2034,SC2016,SC2154
load helpers

@test "create waits, start runs the program, and delete removes it" {
	script 'echo started; until [ -e /stop ]; do sleep 0.02; done'
	create c --pid-file "$T/pid"
	has_status created
	equal "$(<"$T/pid")" "$(state_of pid)"
	equal "$(<"$T/c.out")" ""

	rt start c
	eventually grep -q started "$T/c.out"
	has_status running
	equal "$(<"$T/pid")" "$(state_of pid)"

	touch "$ROOTFS/stop"
	eventually has_status stopped
	rt delete c
	refuses "does not exist" rt state c
	nothing_left
}

@test "run passes the streams and the exit status through" {
	exits 7 inside 'cat; echo to-stderr >&2; exit 7' <<<"to-stdin"
	equal "$output/$stderr" to-stdin/to-stderr
}

@test "run finds the bundle in the working directory" {
	script 'echo here'
	cd "$B"
	prints here rt run c
}

@test "run forwards signals, and reports a kill as 128+N" {
	script 'trap "exit 42" USR1; touch /ready; while :; do sleep 0.02; done'
	background "${RT[@]}" run -b "$B" c
	eventually test -e "$ROOTFS/ready"
	kill -USR1 $!
	exits 42 wait $!

	rm "$ROOTFS/ready"
	background "${RT[@]}" run -b "$B" c
	eventually test -e "$ROOTFS/ready"
	rt kill c KILL
	exits 137 wait $!
}

@test "run --keep leaves a stopped container" {
	exits 3 inside 'exit 3' --keep
	has_status stopped once
}

@test "state has the fields of the specification and of runc" {
	config '.annotations = {"a.b": "line\n\"quoted\""}'
	start
	exits 0 rt state c
	holds '.id == "c" and .status == "running" and .pid > 1 and (.ociVersion | startswith("1."))
		and .bundle == env.T + "/bundle" and .rootfs == .bundle + "/rootfs" and .owner == "root"
		and .annotations["a.b"] == "line\n\"quoted\"" and (.created | test("^\\d{4}-.*T.*Z$"))'
}

@test "an id is used once, and the first container is unharmed" {
	start
	refuses "already exists" rt create -b "$B" c
	refuses "already exists" rt run -b "$B" c
	has_status running
}

@test "of several creates with one id, exactly one wins" {
	local pids=() pid wins=0
	for _ in 1 2 3 4; do
		background rt create -b "$B" c
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		! wait "$pid" || wins=$((wins + 1))
	done
	equal "$wins" 1
	has_status created
}

@test "start works once, and only on a created container" {
	create
	rt start c
	refuses "running" rt start c
	rt kill c KILL
	eventually has_status stopped
	refuses "stopped" rt start c
}

@test "kill takes names and numbers, and sends TERM by default" {
	script 'for s in TERM USR1 HUP; do trap "echo $s" $s; done; echo ready; while :; do sleep 0.02; done'
	start
	eventually grep -q ready "$T/c.out"
	rt kill c
	eventually grep -q TERM "$T/c.out"
	rt kill c sigusr1
	eventually grep -q USR1 "$T/c.out"
	rt kill c 1
	eventually grep -q HUP "$T/c.out"
	refuses "unknown signal" rt kill c NOSUCH
	refuses "unknown signal" rt kill c 65
	rt kill c 9
	eventually has_status stopped
	refuses "container not running" rt kill c 9
}

@test "kill ends a container that was never started" {
	script 'touch /ran'
	create
	rt kill c
	eventually has_status stopped
	[[ ! -e $ROOTFS/ran ]]
}

@test "kill reaches only init, and with --all every process" {
	script '(trap "echo child-usr1" USR1; trap "echo child-usr2" USR2; echo ready
		while :; do sleep 0.02; done) &
		trap "echo init-usr1" USR1; trap : USR2; echo set; while :; do sleep 0.02; done'
	start
	eventually grep -q ready "$T/c.out"
	eventually grep -q set "$T/c.out"
	rt kill c USR1
	eventually grep -q init-usr1 "$T/c.out"
	rt kill --all c USR2
	eventually grep -q child-usr2 "$T/c.out"
	lacks "$(<"$T/c.out")" child-usr1
}

@test "delete refuses a running container unless forced" {
	start
	refuses "running" rt delete c
	has_status running
	rt delete --force c
	nothing_left
}

@test "delete takes a created container, and by force a paused one" {
	create
	rt delete c
	start
	rt pause c
	rt delete -f c
	nothing_left
}

@test "an unknown id is an error, but for delete --force" {
	for command in state start kill delete pause resume ps update events; do
		refuses "does not exist" rt "$command" nosuch
	done
	refuses "does not exist" rt exec nosuch true
	prints "" rt delete --force nosuch
}

@test "list prints a table, ids or JSON" {
	prints "" rt list -q
	create a
	start b
	prints "a b" rt list --quiet
	exits 0 rt list
	contains "$output" "ID*PID*STATUS*BUNDLE*CREATED*OWNER*a *created*$B*b *running*root"
	exits 0 rt list --format json
	holds 'map([.id, .status]) == [["a", "created"], ["b", "running"]]'
	refuses "expected table or json" rt list --format xml
}

@test "ps lists the container's processes by their pids on the host" {
	start
	rt exec -d --pid-file "$T/pid" c sleep 999 >"$T/exec.out" 2>&1
	exits 0 rt ps --format json c
	holds "sort == ([$(state_of pid), $(<"$T/pid")] | sort)"
	exits 0 rt ps c
	contains "$output" "PID*$(<"$T/pid")*sleep 999"
	exits 0 rt ps c -o pid=,args=
	contains "$output" "$(<"$T/pid") sleep 999"
	equal "$(wc -l <<<"$output")" 2
}

@test "pause stops every process until resume" {
	script 'until [ -e /go ]; do sleep 0.01; done; touch /went; exec sleep 1000'
	start
	refuses "not paused" rt resume c
	rt pause c
	has_status paused
	refuses "already paused" rt pause c
	touch "$ROOTFS/go"
	sleep 0.2
	[[ ! -e $ROOTFS/went ]]
	rt resume c
	has_status running
	eventually test -e "$ROOTFS/went"
}

@test "a paused container can be killed" {
	start
	rt pause c
	rt kill c KILL
	eventually has_status stopped
}

@test "without a pid namespace, delete ends the processes that outlive init" {
	config 'host_namespace("pid")'
	PROFILE=oci start
	rt exec -d --pid-file "$T/pid" c sleep 999 >"$T/exec.out" 2>&1
	rt kill c TERM
	eventually has_status stopped
	kill -0 "$(<"$T/pid")"
	rt delete --force c
	nothing_left
}

@test "kill KILL ends the processes that have outlived init" {
	PROFILE=oci
	config 'host_namespace("pid")'
	start
	exits 0 rt exec --detach --pid-file "$T/pid" c sleep 1000
	kill -KILL "$(state_of pid)"
	eventually has_status stopped
	refuses "container not running" rt kill c TERM
	kill -0 "$(<pid)"
	rt kill c KILL
	eventually test ! -e "/proc/$(<pid)"
	refuses "container not running" rt kill c KILL
}
