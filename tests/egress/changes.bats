# Rules that change while a sandbox runs.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

@test "a sandbox's handle starts a gateway late only if its options provide for that" {
	cp "$SBX_BUILD/tests/payload/drive-sandbox" "$SBX_TESTS/bin" # beside the gateway
	drive() {
		exits 0 timeout 60 "$SBX_TESTS/bin/drive-sandbox" "$STATE" "$@" \
			'create=sleep 100' start allow=a.example.test 'exec=curl -s a.example.test' reap \
			allow=b.example.test 'exec=curl -s a.example.test' reap destroy
		output=$(jq -s . <<<"$output")
	}
	drive changeable
	holds 'map(.stdout) == ["outside\n", ""] and .[1].denied[0].host == "a.example.test"'
	drive
	holds '(.[0].error | test("start it with --allow")) and all(.stdout // "" == "")'
}

ws() {
	rt workspace "$1" w "${@:2}"
}

# start_workspace [OPTION...]: starts the workspace `w`, which teardown stops.
start_workspace() {
	cp "$SBX_BUILD/sbx-files" "$SBX_TESTS/bin"
	ws start --ro-bind "$SBX_TESTS/payload:/payload" "$@"
}

teardown() {
	ws stop 2>/dev/null || true
	common_teardown
}

client() {
	ws exec -- python3 -S /payload/client.py "$@"
}

@test "a workspace gets a gateway only once something is allowed, and can be sealed again" {
	start_workspace
	ws network --deny a.example.test
	no_gateway
	ws network --allow a.example.test:7 --allow "$OTHER:7/udp"
	prints "hello there" client echo a.example.test 7
	prints DATAGRAM client udp "$OTHER" 7
	address=$(ws exec -- getent ahostsv4 a.example.test | awk 'NR == 1 { print $1 }')

	ws network
	forget
	prints ECONNREFUSED client echo "$address" 7
	contains "$stderr" "refused tcp to a.example.test:7: no rule lists it"
	prints unresolved client echo a.example.test 7
	prints ECONNREFUSED client udp "$OTHER" 7
	equal "$(arrivals) $(seen)" "0 "

	ws network --allow a.example.test:7 --allow a.example.test:443/udp
	prints "hello there" client echo "$address" 7
	prints DATAGRAM client udp a.example.test 443
}

@test "a change resets the open connections and flows that it refuses, and no others" {
	start_workspace --allow a.example.test:7 --allow "$OTHER:7" --allow "$OTHER:7/udp" \
		--allow "$LISTED:7/udp"
	ws exec --background -- bash -c "
		exec 3<>/dev/tcp/a.example.test/7 4<>/dev/tcp/$OTHER/7 5<>/dev/udp/$LISTED/7 6<>/dev/udp/$OTHER/7
		try() { for fd in 3 4 5 6; do echo x >&\$fd && head -c 2 <&\$fd || echo cut; done | xargs; }
		trap '' PIPE; exec 2>/dev/null; read <&3; read <&4
		try >before; until [ -e go ]; do sleep 0.02; done; try >after"
	eventually ws exec -- test -s before
	ws network --allow "$OTHER:7" --allow "$OTHER:7/udp"
	exits 0 ss -Htun dst "$LISTED"
	equal "$output" ""
	ws exec -- touch go
	eventually ws exec -- test -s after
	prints "x x X X cut x cut X" ws exec -- cat before after
}

# bats test_tags=levels
@test "the profile's rules stay, and a bad rule or a new secret changes nothing" {
	profile '{"network": {"allow": ["a.example.test:7"], "deny": ["b.example.test"]}}'
	start_workspace --allow c.example.test:7
	refuses "a rule is not a URL" ws network --allow https://d.example.test
	refuses "kept or dropped, but not added" ws network --secret PATH@a.example.test
	prints "hello there" client echo c.example.test 7
	ws network --allow b.example.test:7
	prints "hello there" client echo a.example.test 7
	prints unresolved client echo b.example.test 7
	prints unresolved client echo c.example.test 7
	exits 0 ws status
	holds '.allow == ["a.example.test:7", "b.example.test:7"] and .deny == ["b.example.test"]'
}

# bats test_tags=levels
@test "a secret can be kept across a change, and sealing drops it" {
	KEY=value SSL_CERT_FILE=$WORLD/cert.pem start_workspace --secret KEY@a.example.test \
		--allow-read "*.example.test"
	ws network --secret KEY@a.example.test --allow-read b.example.test
	prints "outside outside" ws exec -- curl -sS https://{a,b}.example.test/
	ws network
	refuses "refused to look up a.example.test" ws exec -- curl -sS https://a.example.test/
	refuses "not added" ws network --secret KEY@a.example.test
}

@test "a late gateway's death is reported, though an older command still runs" {
	start_workspace
	ws exec --background -- sleep 100
	ws network --allow a.example.test
	kill -KILL "$(pgrep --runstates D,R,S -x sbx-egress)"
	eventually no_gateway
	exits 0 ws exec -- true
	contains "$stderr" "gateway, sbx-egress, has died"
	refuses "has died" ws network --allow b.example.test
}

@test "rules change without root" {
	install -d -o 1000 -g 1000 "$T/user"
	RT=(setpriv --reuid 1000 --regid 1000 --clear-groups env "XDG_RUNTIME_DIR=$T/user" "$RUNTIME")
	start_workspace --memory none --cpus none --pids none --disk 16M
	ws network --allow a.example.test:7
	prints "hello there" client echo a.example.test 7
	ws network --allow "$OTHER:7/udp"
	prints unresolved client echo a.example.test 7
	prints DATAGRAM client udp "$OTHER" 7
}
