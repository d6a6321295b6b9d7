# The calls that Inspect AI makes to a Compose service.
# shellcheck disable=SC2016

load helpers

compose() {
	timeout 180 "$SBX_COMPOSE" --project-name sbx-test --file "$PAYLOAD/compose.yaml" "$@" 3>&-
}

setup_file() {
	compose up --detach --wait
}

teardown_file() {
	compose down
}

@test "compose: the services are running, healthy and hardened" {
	mapfile -t probe < <(echo probe && host_namespaces)
	same "$(compose ps --format json | jq -r '"\(.Service) \(.State) \(.Health)"' | sort)" \
		"default running " "networked running healthy"
	prints "open: nothing" compose exec -T default "${probe[@]}"
	prints "open: nothing" compose exec -T networked "${probe[@]}"
}

@test "compose: exec takes a directory, a user and variables, and gives streams and status" {
	run --separate-stderr -3 compose exec -T --workdir /etc --user agent --env WORD=out default \
		sh -c 'echo "$WORD $PWD $(id -u)"; echo err >&2; exit 3'
	# shellcheck disable=SC2154
	same "$output|$stderr" "out /etc 1000|err"
}

@test "compose: a file goes in through exec's input, and comes out through cp" {
	cd "$BATS_TEST_TMPDIR"
	head -c 3000000 /dev/urandom >sent
	base64 sent | compose exec -T default sh -e -c 'base64 -d | tee -- "$1" >/dev/null' - data
	compose cp --follow-link default:/tmp/data received
	cmp sent received
}

@test "compose: a command is ended by timeout inside the service" {
	run -137 compose exec -T default timeout -s KILL 1 sleep 1000
	prints alive compose exec -T default echo alive
}

@test "compose: what cannot be run is worded as runc words it, on one line" {
	run ! compose exec -T default missing
	has "${lines[0]}" 'exec: "missing": executable file not found'
	run ! compose exec -T default /bin/missing
	has "${lines[0]}" 'exec: "/bin/missing": stat /bin/missing: no such file or directory'
	run ! compose exec -T default /etc/passwd
	has "${lines[0]}" "permission denied"
}

@test "compose: down leaves nothing" {
	mapfile -t ids < <(compose ps --quiet)
	((${#ids[@]} == 2))
	compose down --volumes
	for id in "${ids[@]}"; do
		eventually prints "" traces_of "$id"
	done
}
