# eventually COMMAND...: repeats it until it succeeds, for up to a minute.
eventually() {
	local deadline=$((SECONDS + 60)) said tenths=0
	until said=$("$@" 2>&1); do
		if ((SECONDS > deadline)); then
			printf 'waited in vain for: %s\n%s\n' "$*" "$said" >&2
			return 1
		fi
		# Each try may start an engine's client, which is dear on a busy machine.
		sleep "0.$((tenths < 5 ? ++tenths : 5))"
	done
}
