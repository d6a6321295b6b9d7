# Extends the integration tests' helpers with a network of mock hosts, which ./world runs.
# shellcheck disable=SC2034,SC2154
# shellcheck source=tests/integration/helpers.bash
. "$BATS_TEST_DIRNAME/../integration/helpers.bash"

HERE=$BATS_TEST_DIRNAME/../integration WORLD=$SBX_TESTS/world
LISTED=203.0.113.10 OTHER=203.0.113.20 LISTED6=2001:db8:e::10

setup_file() {
	start_world
}

start_world() {
	cp "$SBX_BUILD/"sbx-{egress,broker} "$SBX_TESTS/bin"
	cp -r "$BATS_TEST_DIRNAME/../egress/payload" "$SBX_TESTS"
	"$BATS_TEST_DIRNAME/../egress/world" "$WORLD" >"$SBX_TESTS/world.log" 2>&1 3>&- &
	TIMEOUT_S=30 eventually test -e "$WORLD/pid" || fail "$(<"$SBX_TESTS/world.log")"
	echo 'nameserver 203.0.113.53' >"$WORLD/resolv.conf"
	mount --bind "$WORLD/resolv.conf" /etc/resolv.conf
}

teardown_file() {
	kill "$(<"$WORLD/pid")"
}

setup() {
	common_setup
	rm -f "$WORLD/zone.json"
	forget
}

# in_world COMMAND...: runs COMMAND in the mock hosts' network namespace.
in_world() {
	nsenter --net --target "$(<"$WORLD/pid")" "$@"
}

# Clears the mock hosts' log and packet counter.
forget() {
	: >"$WORLD/seen"
	in_world nft reset counters >/dev/null
}

# Prints the distinct lines of the mock hosts' log.
seen() {
	sort -u "$WORLD/seen"
}

# Prints how many connections and datagrams have reached any mock but the resolver.
arrivals() {
	in_world nft --json list counters | jq '.nftables[1].counter.packets'
}

# box [OPTION...] SCRIPT: runs SCRIPT in a sandbox, where `client` is payload/client.py.  Leaves the
# script's output, joined into one line, in $said, and the JSON result in $output.
box() {
	exits 0 rt sandbox --json --ro-bind "$SBX_TESTS/payload:/payload" \
		--ro-bind "$WORLD/cert.pem:/cert.pem" --env CURL_CA_BUNDLE=/cert.pem "${@:1:$#-1}" -- \
		bash -c "client() { python3 -S /payload/client.py \"\$@\"; }; ${*: -1}" || return
	said=$(jq -j '.stdout + .stderr' <<<"$output" | tr '\n' ' ')
	said=${said% }
}

# says TEXT [OPTION...] SCRIPT: runs `box`, and asserts that the script printed TEXT.
says() {
	box "${@:2}" && equal "$said" "$1"
}

# denied LINE...: asserts that the last result lists just these refusals, in any order.  Each LINE
# is "PROTOCOL HOST PORT REASON".
denied() {
	equal "$(jq -r '.denied[] | select(.kind == "network") |
		"\(.protocol) \(.host) \(.port) \(.reason)"' <<<"$output" | sort)" \
		"$(printf '%s\n' "$@" | sort)"
}

# Starts a server of the host's own on port 8080, which logs to $T/inward.
serve_inward() {
	echo inward >"$T/index.html"
	background busybox httpd -f -vv -p 8080 -h "$T" 2>"$T/inward"
	eventually curl -so /dev/null http://127.0.0.1:8080/
	: >"$T/inward"
}

no_gateway() {
	! pgrep --runstates D,R,S sbx-egress
}
