# Terminals, handed to an engine or relayed in the foreground.
# shellcheck disable=SC2016,SC2154
load helpers

on_terminal() {
	timeout "$TIMEOUT_S" python3 -IS "$HERE/on_terminal.py" "${RT[@]}" "$@"
}

@test "--console-socket gets the master of init's controlling terminal" {
	config '.process += {terminal: true, consoleSize: {height: 30, width: 100}}'
	script 'read -r line; echo "got $line"; tty; stty size; echo controlling >/dev/tty; echo error >&2'
	receiver console
	create c --console-socket "$T/console.sock"
	rt start c
	wait $!
	prints "typed got typed /dev/pts/0 30 100 controlling error" cat console.out
}

@test "exec --tty --detach does the same" {
	start
	receiver console
	exits 0 rt exec -t -d --console-socket "$T/console.sock" c sh -c 'read -r line; echo "got $line"; tty'
	wait $!
	prints "typed got typed /dev/pts/0" cat console.out
}

@test "paths longer than a socket's address work" {
	local long
	long=$T/$(printf '%0100d/%0100d' 0 0)
	mkdir -p "$long"
	receiver console
	mv console.sock "$long"
	config '.process.terminal = true'
	script 'read -r _; tty'
	STATE=$long/state
	RT=("$RUNTIME" --root "$STATE" --policy "$POLICY")
	create c --console-socket "$long/console.sock"
	rt start c
	wait $!
	prints "typed /dev/pts/0" cat console.out
}

@test "a terminal and --console-socket need each other" {
	create_fails "only for a detached process with a terminal" --console-socket "$T/nosuch"
	config '.process.terminal = true'
	create_fails "needs --console-socket"
	create_fails "--console-socket*no such file" --console-socket "$T/nosuch"
}

@test "in the foreground, run relays typing and the size, and restores the caller's terminal" {
	config '.process.terminal = true'
	script 'stty size; echo "<type>"; read -r line; echo "got $line"; echo "<resize>"
		while [ "$(stty size)" = "24 80" ]; do sleep 0.02; done; stty size; exit 4'
	exits 4 on_terminal run -b "$B" c
	equal "${output//$'\n'/ }" "24 80 typed got typed 50 132"
}

@test "Ctrl-C goes to the program inside" {
	start
	exits 6 on_terminal exec -t c sh -c 'trap "exit 6" INT; echo "<interrupt>"; while :; do sleep 0.02; done'
}

@test "the relay loses no byte of a large output, even to a slow reader" {
	seq 200000 >"$ROOTFS/large"
	start
	on_terminal exec -t c cat /large | cmp - "$ROOTFS/large"
	rt exec -t c cat /large | { sleep 0.3 && tr -d '\r'; } | cmp - "$ROOTFS/large"
}

@test "the relay passes on a large piped input, and its end" {
	start
	exits 0 rt exec -t c sh -c 'wc -l >/count' < <(seq 20000)
	prints 20000 cat "$ROOTFS/count"
}

@test "the terminal belongs to the user of the exec" {
	start
	exits 0 on_terminal exec -t --user 1000 c sh -c 'stat -c %u $(tty); echo reopened >$(tty)'
	equal "$output" $'1000\nreopened'
}

@test "a container without a terminal cannot reach the caller's through /dev/tty" {
	script 'echo reached >/dev/tty || echo refused'
	exits 0 on_terminal run -b "$B" c
	contains "$output" refused
	lacks "$output" reached
}

@test "a sandbox on a terminal gets one of its own" {
	exits 0 on_terminal sandbox sh -c 'stty size; tty; echo "<type>"; read -r line; echo "got $line"'
	equal "${output//$'\n'/ }" "24 80 /dev/pts/0 typed got typed"
}

@test "lines from a terminal end in LF in a file, and in CR LF on the caller's terminal" {
	start
	rt exec -t c echo a >seen
	config '.process.terminal = true'
	inside 'echo b' >>seen
	printf 'a\nb\n' | cmp - seen
	exits 0 on_terminal exec -t c stty -a
	contains "$output" " onlcr"
}
