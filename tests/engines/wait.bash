# eventually COMMAND...: repeats COMMAND until it succeeds, for up to a minute.
eventually() {
	local deadline=$((SECONDS + 60)) output tenths=0
	until output=$("$@" 2>&1); do
		if ((SECONDS > deadline)); then
			printf 'timed out waiting for: %s\n%s\n' "$*" "$output" >&2
			return 1
		fi
		# Each try may start an engine's client, which is slow on a busy machine.
		sleep "0.$((tenths < 5 ? ++tenths : 5))"
	done
}
