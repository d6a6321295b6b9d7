#!/usr/bin/env bats
# What is particular to workspaces and pools at the levels gvisor and microvm.  `run --shared` runs
# this file, and the tests that those levels share with the level process.
# shellcheck disable=SC2016,SC2034,SC2154
# bats file_tags=levels

: "${SBX_LEVEL:?run this file with tests/isolation/run --shared}"
load ../integration/helpers
load ../integration/workspace_helpers
load ../integration/pool_helpers
HERE=$BATS_TEST_DIRNAME/../integration

@test "commands, cells and requests call the level's kernel" {
	local kernel
	kernel=$(rt sandbox uname -r)
	differ "$kernel" "$(uname -r)"
	ws start w
	prints "$kernel" within 'uname -r'
	prints "$kernel" ws cell w --language bash <<<'uname -r'
	ask bash 'uname -r'
	ask python 'import os; print(os.uname().release)'
	answers
	holds "map(.stdout) == [\"$kernel\\n\", \"$kernel\\n\"]"
}

@test "cells keep their state, also past an interrupt, and their output is their own" {
	ws start w
	prints first ws cell w <<<'x = 6; print("first")'
	exits 124 ws cell w --timeout 1 <<<'import time; time.sleep(1000)'
	prints 42 ws cell w <<<'x * 7'
	ws cell w --language bash <<<'x=6'
	prints 42 ws cell w --language bash <<<'echo $((x * 7))'
}

@test "root can neither drop gVisor's mark on a command nor stop init, to outlast a timeout" {
	local id
	ws start w
	[[ $SBX_LEVEL != gvisor ]] || refuses "not permitted" within 'ulimit -m 1000'
	prints 100 within 'ulimit -n 100; ulimit -n' # the control: other limits can be changed
	differ "$(within 'ulimit -n')" 100

	id=$(ws exec w --user root --background sh -c 'kill -STOP 1; kill -KILL 1; (setsid sleep 1001 &); sleep 1002')
	eventually ws exec w --user root pgrep -fx "sleep 1002"
	ws kill w "$id"
	eventually exits 1 ws exec w --user root pgrep -fx "sleep 100[12]"
}

@test "a command ends with all that it started if its keeper is killed" {
	local keeper
	ws start w
	ws exec w --background sh -c '(setsid sleep 1001 &); sleep 1002'
	keeper=$(ps -o ppid= "$(pgrep --oldest -f "^/engine/sbx-$SBX_LEVEL exec")" | xargs)
	eventually running "sleep 1002"
	kill -KILL "$keeper"
	eventually not_running "sleep 100[12]"
}

@test "a signal and an exit status above 128 are told apart, and any bytes reach a command" {
	ws start w
	holds '.verdict == "signaled" and .signal == 15' "$(ws exec w --json sh -c 'kill $$')"
	holds '.verdict == "exited" and .exit_code == 143' "$(ws exec w --json sh -c 'exit 143')"
	equal "$(ws exec w -e V=$'\xfe\x7f41' sh -c 'echo "$1$V"' - $'é\xff')" $'é\xff\xfe\x7f41'
}

@test "a hog gets the verdict memory_limit" {
	ws start w --memory 64m --ro-bind "$ROOTFS/bin/probe:/bin/probe"
	prints ok ws exec w probe hog 16
	exits 0 ws exec w --json probe hog 400
	holds '.verdict == "memory_limit" and .container_limit'
	[[ $SBX_LEVEL == gvisor ]] || prints alive within 'echo alive' # gVisor may be killed too
}

@test "a request has its own memory limit, and a compiled program its cases" {
	local hog='print(len(b"x" * (350 << 20)))'
	ask python "$hog"
	ask python "$hog" '{memory_limit_mb: 512}'
	ask c 'int getchar(void); int main(void) { return getchar(); }' '{cases: [{stdin: "a"}, {stdin: "b"}]}'
	answers
	holds '.[0].verdict == "memory_limit" and .[1].stdout == "367001600\n"'
	holds '.[2].cases | map(.exit_code) == [97, 98]'
}

@test "no two requests get the same random numbers" {
	for _ in 1 2 3; do
		ask python 'import os, random; print(os.urandom(16).hex()); print(random.random())'
	done
	answers
	holds '[.[].stdout | split("\n")[:2][]] | unique | length == 6'
}

@test "a cell's output comes before its end, however much there is" {
	ws start w
	for _ in 1 2 3; do
		equal "$(ws cell w --language bash <<<'head -c 500000 /dev/zero' | wc -c)" 500000
	done
}

@test "a backend that fails is named" {
	install -D /dev/stdin fake/runsc <<<$'#!/bin/sh\nexit 1'
	cp fake/runsc fake/virtiofsd
	PATH=$T/fake:$PATH refuses "the backend ended before it was ready" ws start w
	no_workspace
}
