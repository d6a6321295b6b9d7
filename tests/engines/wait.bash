# eventually COMMAND...: repeats it until it succeeds, for up to a minute.
eventually() {
	local deadline=$((SECONDS + 60)) said
	until said=$("$@" 2>&1); do
		if ((SECONDS > deadline)); then
			printf 'waited in vain for: %s\n%s\n' "$*" "$said" >&2
			return 1
		fi
		sleep 0.1
	done
}
