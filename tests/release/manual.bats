# The man pages and completions, against the tables in the source and in real shells.
# shellcheck disable=SC2016

load helpers

setup() {
	MANUAL=$SBX_BUILD/manual
	mkdir -p "$BATS_TEST_TMPDIR"/{bin,work/folder}
	touch "$BATS_TEST_TMPDIR/work/file"
	printf '%s\n' '#!/bin/sh' '[ "$*" = "list --quiet" ] && echo alpha && echo beta' \
		>"$BATS_TEST_TMPDIR/bin/sbx-runtime"
	chmod +x "$BATS_TEST_TMPDIR/bin/sbx-runtime"
}

# offered SHELL LINE: what the tab key offers at the end of "sbx-runtime LINE", on one line.
offered() (
	local helpers=$BATS_TEST_DIRNAME
	cd "$BATS_TEST_TMPDIR/work" || return
	export PATH=$BATS_TEST_TMPDIR/bin:$PATH HOME=$BATS_TEST_TMPDIR
	"$1" "$helpers/offers.$1" "$MANUAL" "sbx-runtime $2" | sed 's,\t.*,,; s,/$,,' | sort -u | xargs
)

completes() {
	same "$(offered "$1" "sn")" snapshot
	same "$(offered "$1" "--root /run/x --debug res")" "restore resume"
	same "$(offered "$1" "--log-f")" --log-format
	same "$(offered "$1" "--log-format ")" "json text"
	same "$(offered "$1" "sandbox --ti")" --timeout
	same "$(offered "$1" "sandbox --timeout ")" ""
	same "$(offered "$1" "sandbox --rootfs f")" folder
	same "$(offered "$1" "batch -j 2 f")" "file folder"
	same "$(offered "$1" "list -f t")" table
	same "$(offered "$1" "snapshot ")" "list remove"
	same "$(offered "$1" "delete --force ")" "alpha beta"
	same "$(offered "$1" "create ")" ""
}

rendered() {
	MANWIDTH=100 man --local-file "$MANUAL/$1"
}

@test "bash completes commands, options, values and containers" {
	completes bash
}

@test "zsh completes commands, options, values and containers" {
	completes zsh
}

@test "fish completes commands, options, values and containers" {
	completes fish
}

@test "every command and option of the source's tables is in the page and the completions" {
	local name file commands options
	rendered sbx-runtime.1 >"$BATS_TEST_TMPDIR/page"
	commands=$(grep -oP '&command_\K\w+' src/cmd/sbx-runtime/main.c)
	options=$(grep -ohP '\bFLAG\([^"]*"\K[a-z][a-z0-9-]*' src/cmd/sbx-runtime/*.[ch] | sort -u)
	(($(wc -w <<<"$commands") > 20 && $(wc -w <<<"$options") > 70))

	for file in "$BATS_TEST_TMPDIR/page" "$MANUAL"/{sbx-runtime.bash,_sbx-runtime,sbx-runtime.fish}; do
		for name in $commands; do
			grep -qE "(^   |\['|command:|-a )${name//_/-}\b" "$file" || same "$file lacks $name" ""
		done
		for name in $options; do
			grep -qE -e "(--|-l )$name([^a-z-]|$)" "$file" || same "$file lacks --$name" ""
		done
	done
}

@test "the pages are set without a warning" {
	local page
	for page in "$MANUAL"/*.[15]; do
		same "$(MANWIDTH=80 man --warnings --local-file "$page" 2>&1 >/dev/null)" ""
		lexgrog "$page"
	done
}

@test "the policy's page keeps the names of keys whole" {
	rendered sbx-runtime-policy.5 >"$BATS_TEST_TMPDIR/page"
	for word in $(grep -oE '\b[a-z]+(_[a-z]+)+\b' docs/profiles.md | sort -u) "THE POLICY FILE"; do
		grep -qF "$word" "$BATS_TEST_TMPDIR/page" || same "it lacks $word" ""
	done
}
