# Commands in a workspace: their streams, limits and results, and those in the background.
# shellcheck disable=SC2016,SC2154
# bats file_tags=levels
load helpers
load sandbox_helpers
load workspace_helpers

@test "a command has the streams, exit statuses and JSON of sandbox" {
	ws start w
	exits 3 within 'cat; echo to-stderr >/dev/stderr; exit 3' <<<to-stdin
	equal "$output/$stderr" to-stdin/to-stderr
	exits 143 within 'kill -TERM $$'
	exits 127 ws exec w missing
	exits 126 ws exec w /etc/passwd
	exits 125 ws exec nowhere true
	prints "-l" ws exec w echo -l

	local script='printf "a\0\377"; echo b >&2; exit 7' shape='del(.usage, .config_digest)'
	equal "$(ws exec w --json sh -c "$script" | jq -S "$shape")" \
		"$(rt sandbox --json sh -c "$script" | jq -S "$shape")"
	exits 127 ws exec w --json missing
	holds '.verdict == "error" and (.error | contains("missing"))'
}

@test "large binary streams pass whole in both directions at once" {
	ws start w
	head -c 20M /dev/urandom >data
	ws exec w --max-output none cat <data >copy
	cmp copy data
	cat data data | ws exec w --max-output none sh -c 'cat >&2' 2>&1 | cmp - <(cat data data)
	prints y sh -c '"$@" | head -n 1' - "${RT[@]}" workspace exec w yes
	eventually not_running yes
}

@test "the user, directory and variables can be chosen for one command" {
	ws start w -e A=1
	within 'mkdir sub'
	B=2 prints "/sandbox/sub 1 2 3" ws exec w -w sub -e B -e C=3 -e UNSET sh -c 'pwd; echo $A $B $C $UNSET'
	prints "0 0000000000000000" ws exec w --user root sh -c "id -u; $(status_fields CapEff)"
	refuses '"nemo"' ws exec w --user nemo true
	refuses "chdir*nowhere" ws exec w --workdir /nowhere true
	prints "sandbox /sandbox" within 'id -un; pwd'
}

timeout_kills_its_own() {
	local seconds=1
	at_process || seconds=6 # a backend is slow to start a command
	ws start w
	ws exec w --timeout "$seconds" sh -c 'sleep 1001 &'
	exits 0 ws exec w --json --timeout "$seconds" sh -c 'echo before; (setsid sleep 1002 &); sleep 1003'
	holds '.verdict == "timeout" and .exit_code == 124 and .stdout == "before\n"'
	eventually not_running "sleep 100[23]"
	running "sleep 1001"
}

@test "a timeout kills all that the command started, and nothing that an earlier one left" {
	timeout_kills_its_own
}

# bats test_tags=process
@test "it does so without root and without a cgroup" {
	without_root
	timeout_kills_its_own
	refuses "no cgroup is delegated" ws exec w --memory 32m true
	refuses "only one user" ws exec w --user root true
}

@test "memory, CPU time and output have limits for each command" {
	ws start w --ro-bind "$ROOTFS/bin/probe:/bin/probe"
	within 'sleep 1000 &'
	if at_process; then
		exits 0 ws exec w --json --memory 32m probe hog 64
		holds '.verdict == "memory_limit" and .container_limit == null'
		exits 0 ws exec w --json --cpu-time 0.2 sh -c 'while :; do :; done'
		holds '.verdict == "cpu_limit"'
	else
		refuses "cannot honour an exec's memory limit" ws exec w --memory 32m true
		refuses "cannot honour an exec's CPU time limit" ws exec w --cpu-time 1 true
	fi
	prints ok ws exec w probe hog 64
	exits 0 ws exec w --json --max-output 10 echo 0123456789
	holds '.verdict == "output_limit" and .stdout == "0123456789"'
	prints 012345678 ws exec w --max-output 10 echo 012345678
	exits 137 ws exec w yes
	contains "$stderr" "output limit; raise it with --max-output"
	running "sleep 1000"
}

@test "the profile and the workspace's own options cap a command's limits" {
	profile '{"max_limits": {"exec_timeout": 0.3}}'
	ws start w
	exits 124 ws exec w --timeout 100 sleep 100
	PROFILE='' ws start quiet --max-output 4
	PROFILE='' exits 137 ws exec quiet --max-output none echo too-long
	equal "$output" too-
}

# bats test_tags=not-gvisor
@test "a process that stops all others cannot keep a command from starting or timing out" {
	ws start w --cpus 2
	local id
	id=$(ws exec w --background sh -c 'echo up; while :; do kill -STOP -1; done 2>/dev/null')
	eventually prints up ws logs w "$id"
	for _ in {1..6}; do
		exits 0 ws exec w --json --timeout 0.05 sleep 100
		holds .is_timeout
	done
}

@test "commands run side by side" {
	local i pids=()
	ws start w
	for i in {1..12}; do
		within "touch $i.here; until [ \$(ls *.here | wc -l) = 12 ]; do sleep 0.05; done; echo $i" >"$i" &
		pids+=("$!")
	done
	wait "${pids[@]}"
	prints "$(echo {1..12})" cat {1..12}
}

@test "the caller's signals reach the command, and its death kills it" {
	ws start w
	background "${RT[@]}" workspace exec w sh -c 'trap "echo caught; exit 5" TERM; sleep 1000 & echo up; wait' >out
	eventually grep -q up out
	kill -TERM $!
	exits 5 wait $!
	prints "up caught" cat out

	background "${RT[@]}" workspace exec w sh -c 'setsid sleep 1001 & sleep 1002'
	eventually running "sleep 1001"
	kill -KILL $!
	eventually not_running "sleep 100[12]"
}

@test "on a terminal a command gets one, which follows its size and takes keys" {
	ws start w
	exits 130 python3 "$HERE/on_terminal.py" "${RT[@]}" workspace exec w bash -c 'stty size
		trap "resized=1" WINCH; echo "<resize>"; until [[ $resized ]]; do sleep 0.02; done; stty size
		echo "<type>"; read -r line; echo "got $line"; echo "<interrupt>"; while :; do :; done'
	contains "$output" "24 80*50 132*got typed"
	prints "not a tty" within 'tty || true'
}

@test "what a command leaves running can still write, and is listed" {
	ws start w
	exits 0 ws exec w --max-output 100 sh -c 'echo first
		(until [ -e go ]; do sleep 0.02; done; head -c 3M /dev/zero; echo last; touch done; sleep 1000) &'
	equal "$output" first
	within 'touch go; until [ -e done ]; do sleep 0.02; done'
	local id
	id=$(ws ps w --json | jq '.[0].process')
	eventually sh -c '"$@" 2>/dev/null | tail -c 5 | grep -q last' - "${RT[@]}" workspace logs w "$id"
	ws kill w "$id"
	eventually not_running "sleep 1000"
}

has_finished() {
	ws ps w --json | jq -e "any(.process == $1 and .finished)" >/dev/null
}

@test "a background command can be listed, read, attached to and killed" {
	local id
	ws start w
	id=$(ws exec w --background sh -c 'echo hello; echo oops >&2; read -r line; echo "$line"; exit 4')
	eventually prints hello ws logs w "$id"
	exits 0 ws ps w --json
	holds "length == 1 and .[0].process == $id and .[0].running and .[0].args[0] == \"sh\""
	ws exec w kill -0 "$(jq '.[0].pid' <<<"$output")"
	exits 4 ws attach w "$id" <<<typed
	equal "${output//$'\n'/ }/$stderr" "hello typed/oops"
	prints "hello typed" ws logs w "$id"
	contains "$(ws ps w)" "exited 4"

	id=$(ws exec w --background sh -c 'setsid sleep 1001 & sleep 1002')
	eventually running "sleep 1001"
	ws kill w "$id" TERM
	exits 143 ws attach w "$id"
	eventually not_running "sleep 100[12]"
	refuses "no process 999" ws logs w 999
}

@test "only the end of a background command's output is kept, and only the latest commands" {
	local id first
	ws start w
	first=$(ws exec w --background seq 1000000)
	eventually has_finished "$first"
	ws logs w "$first" >out 2>err
	cmp out <(seq 1000000 | tail -c 1M)
	contains "$(<err)" "some output is missing"
	for _ in {1..33}; do
		id=$(ws exec w --background true)
	done
	eventually refuses "no process $first" ws logs w "$first"
	eventually has_finished "$id"
}

@test "input, offsets and a new size reach a command over other connections" {
	local id
	ws start w
	id=$(ws exec w --background cat)
	call --input "{\"op\": \"input\", \"process\": $id}" <<<one
	eventually prints one ws logs w "$id"
	call --input "{\"op\": \"input\", \"process\": $id, \"close\": true}" <<<two
	exits 0 call "{\"op\": \"attach\", \"process\": $id, \"stdout_from\": 4, \"follow\": true}"
	equal "$(sed -n 2p <<<"$output")" two
	holds '.exit_code == 0 and .stdout_bytes == 8' "${output##*$'\n'}"
	refuses EPIPE call --input "{\"op\": \"input\", \"process\": $id}" <<<three
	refuses ENOTTY call "{\"op\": \"resize\", \"process\": $id, \"terminal\": {\"rows\": 5}}"
}

has_timed_out() {
	ws status w | jq -e '.execs_ended.timeout == 1' >/dev/null
}

@test "a client that does not read holds up neither the timeout nor stop" {
	ws start w
	mkfifo pipe
	exec 7<>pipe
	background "${RT[@]}" workspace exec w --max-output none --timeout 1 yes slow >pipe
	eventually has_timed_out
	eventually not_running "yes slow"
	within 'head -c 30M /dev/zero >big'
	background "${RT[@]}" workspace cp w:big - >pipe
	eventually serves_files
	ws stop w
	exec 7<&-
}
