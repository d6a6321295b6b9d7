# Checks for the levels that bring a kernel of their own.
# shellcheck disable=SC2016,SC2154

# Runs every fortieth problem of HumanEval in one sandbox, with its solution and with an empty body.
runs_humaneval() {
	[[ -f ${SBX_HUMANEVAL:-} ]] || skip "SBX_HUMANEVAL names no file"
	gzip --decompress <"$SBX_HUMANEVAL" | sed -n '1~40p' | gzip >"$T/app/sample.gz"
	cp "$HERE/humaneval.py" "$T/app"
	prints "passed=5 failed=0 other=0 passed=0 failed=5 other=0" at_level -- sh -c '
		for form in whole emptied; do
			python3 -IS /app/humaneval.py /app/sample.gz $form /usr/bin/python3 -IS -
		done'
}

on_terminal() {
	timeout "$TIMEOUT_S" python3 -IS "$HERE/on_terminal.py" "${RT[@]}" --profile "$PROFILE" "$@"
}

check_terminals() {
	local talk='trap "exit 3" INT; echo "<type>"; read -r line; echo "got $line"; stty size
		echo "<interrupt>"; while :; do sleep 0.1; done'
	config '.process.terminal = true'
	script "$talk"
	exits 3 on_terminal run --bundle "$B" once
	contains "$output" $'got typed\n24 80'

	config '.process.terminal = false'
	script 'exec sleep 1000'
	start
	exits 3 on_terminal exec --tty c sh -c "$talk"
	contains "$output" $'got typed\n24 80'
}
