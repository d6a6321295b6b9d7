# A program gives the same result in a pool, forked or not, as in a sandbox that is started for it.
# The programs are in cold_programs/: each file holds many, with lines of four dashes between them.
# shellcheck disable=SC2016,SC2154
load helpers

VIEW='{stdout, stderr, exit_code, signal, verdict, denied}'

# Splits a file of cold_programs/ into programs/N, and writes a request for each.
split_programs() {
	mkdir -m 755 programs
	csplit --quiet --suppress-matched --prefix programs/ "$HERE/cold_programs/$1.txt" '/^----$/' '{*}'
	write_requests "$1"
}

write_requests() {
	local file
	chmod 644 programs/*
	for file in programs/*; do
		jq -nc --arg language "$1" --rawfile code "$file" \
			'{language: $language, code_script: $code, timeout_seconds: 30, stdin: "in\nput"}'
	done >requests
}

# run_cold SCRIPT COMMAND...: runs each program in a new sandbox, as /sandbox/SCRIPT.
run_cold() {
	local file
	printf 'in\nput' >input
	chmod 644 input
	for file in programs/*; do
		rt sandbox --json --memory 256m --ro-bind "$T/$file:/sandbox/$1" -- "${@:2}" "$1" <input |
			jq -c "$VIEW"
	done >cold
	equal "$(wc -l <cold)" "$(wc -l <requests)"
}

# pool_agrees [OPTION...]
pool_agrees() {
	exits 0 rt batch "$@" requests
	equal "$stderr" ''
	jq -c "$VIEW" <<<"$output" >pooled
	diff cold pooled
}

# answer CODE [OPTION...]: runs one Python program, or with $LANGUAGE_NAME one in that language.
answer() {
	jq -nc --arg code "$1" --arg language "${LANGUAGE_NAME:-python}" \
		'{code_script: $code, language: $language, timeout_seconds: 30}' >requests
	exits 0 rt batch --jobs 1 "${@:2}" requests
}

@test "Python reads, writes, exits, recurses, traces and spawns as in a cold sandbox" {
	split_programs python
	run_cold __main__.py python3 -u
	pool_agrees --preload json,logging,typing
	pool_agrees --no-fork
}

@test "an empty program, and one with odd bytes, get what Python gives them" {
	mkdir -m 755 programs
	: >programs/0
	printf 'print(1)\0\n' >programs/1
	printf '\xef\xbb\xbfprint("\x1b")\r\f\x1a' >programs/2
	write_requests python
	run_cold __main__.py python3 -u
	pool_agrees
}

@test "Node does so too" {
	split_programs node
	run_cold __main__.js node
	pool_agrees
}

@test "bash does so too" {
	split_programs bash
	run_cold __main__.sh bash
	pool_agrees
}

@test "Node's output is complete after process.exit()" {
	LANGUAGE_NAME=node answer 'console.log("x".repeat(2e6)); console.error("y".repeat(2e6)); process.exit(0)'
	holds '[.stdout, .stderr | length] == [2000001, 2000001]'
}

@test "the clocks of Node and bash leave out the wait for the request" {
	local node='const wall = Date.now() - performance.timeOrigin
		console.log(Math.max(process.uptime() * 1000, performance.now(), wall))'
	mkfifo in out
	background sh -c 'exec "$@" <in >out' - "${RT[@]}" batch --jobs 1
	exec 5>in 6<out
	# Prints the larger of the two clocks, in milliseconds.
	ask_both() {
		jq -nc --arg node "$node" '{language: "node", code_script: $node, timeout_seconds: 30},
			{language: "bash", code_script: "echo $((SECONDS * 1000))", timeout_seconds: 30}' >&5
		head -n 2 <&6 | jq -s 'map(.stdout | tonumber) | max | floor'
	}
	has_waiting_node() {
		pgrep -f '^node --require' | xargs -I{} cat /proc/{}/wchan | grep -q unix_stream
	}
	ask_both >/dev/null
	eventually has_waiting_node
	local started=$SECONDS
	sleep 3
	local clock
	clock=$(ask_both)
	exec 5>&-
	wait "$!"
	exec 6<&-
	((clock < (SECONDS - started - 1) * 1000))
}

@test "an image's own sitecustomize and PYTHONPATH stay as they are" {
	mkdir -m 755 lib
	echo 'MINE = 1' >lib/sitecustomize.py
	answer 'import os, sitecustomize; print(sitecustomize.MINE, os.environ["PYTHONPATH"])' \
		--ro-bind "$T/lib:/lib2" -e PYTHONPATH=/lib2:/lib3
	holds '.stdout == "1 /lib2:/lib3\n"'
}

@test "a virtualenv whose Python is not in the sandbox is refused, and not passed over" {
	mkdir -m 755 env env/bin
	ln -s /opt/absent/python3 env/bin/python3
	refuses '/env/bin/python3 leads to /opt/absent/python3*--ro-bind' \
		rt batch --ro-bind "$T/env:/env" -e PATH=/env/bin:/usr/bin </dev/null
}

@test "no signal to pid 1 changes a program's status" {
	LANGUAGE_NAME=bash answer 'kill -URG 1; sleep 0.2; exit 3'
	holds '.verdict == "exited" and .exit_code == 3'
}
