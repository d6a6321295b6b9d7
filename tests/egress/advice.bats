# Each refusal, and a dead gateway, is explained to the user.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

# advised TEXT: asserts that a line of the last result's advice contains TEXT.
advised() {
	contains "$(jq -r '.advice[]' <<<"$output")" "$1"
}

@test "without --json, each refusal is a warning, and the rule that it suggests allows it" {
	serve_inward
	command=(--ro-bind "$SBX_TESTS/payload:/payload" -- bash -c "
		client() { python3 -S /payload/client.py \"\$@\"; }
		client echo a.example.test 7; client echo $LISTED6 7; client udp $OTHER 7
		curl -s http://b.example.test/ http://own.example.test:8080/; true")
	rules=(--allow a.example.test --allow own.example.test:8080)
	exits 0 rt sandbox "${rules[@]}" "${command[@]}"
	contains "$stderr" "refused to look up b.example.test: no rule lists it; pass --allow"
	contains "$stderr" "own.example.test:8080: it resolves to the private address 203.0.113.1; pass"

	read -ra suggested < <(grep -o -- '--allow [^ ,]*' <<<"$stderr" | xargs)
	prints "hello there hello there DATAGRAM outside inward" \
		rt sandbox "${rules[@]}" "${suggested[@]}" "${command[@]}"
}

@test "a result has advice for each refusal" {
	box --allow a.example.test --allow '*.wild.example.test' --deny b.wild.example.test '
		client echo b.wild.example.test 80; client tls a.example.test 443 forged.test
		client talk a.example.test 80 "SSH-2.0||"; client query 127.0.0.1 "a b"'
	holds '(.advice | length) == 4 and (.denied | length) == 4'
	advised "b.wild.example.test: a deny rule covers it; remove that from --deny"
	advised "forged.test:443: a request named it on a connection to a.example.test"
	advised "a.example.test:80: the data was not well-formed HTTP/1"
	advised "no rule can allow that"
	box --allow a.example.test true
	holds 'has("advice") or has("network_error") | not'
}

@test "run warns too, and the report has the advice" {
	profile '{"network": {"allow": ["a.example.test"]}}'
	script "nc $OTHER 7"
	exits 1 rt run --bundle "$B" c
	contains "$stderr" "refused tcp to $OTHER:7: no rule lists it"
	exits 0 rt report c
	advised "network.allow"
}

@test "a proxy's refusal is reported with its status" {
	for row in "3128 answered 403" "3129 wants another user or password" "1 did not answer"; do
		profile '{"network": {"proxy": "http://'"$OTHER:${row%% *}"'"}}'
		says ECONNRESET --allow forbidden.example.test:7 'client echo forbidden.example.test 7'
		denied "tcp forbidden.example.test 7 proxy_refused"
		advised "the proxy ${row#* }"
	done
}

kill_gateway() {
	kill -KILL "$(pgrep --runstates D,R,S -x "${1:-sbx-egress}")"
	eventually no_gateway
}

@test "a dead gateway is named on stderr, in a result, and in those of later execs" {
	mkfifo input
	background eval 'rt sandbox --allow a.example.test -- sh -c "echo up; read _" <>input &>said'
	eventually grep -q up said
	kill_gateway sbx-egress-read
	echo >input
	wait "$!"
	contains "$(<said)" "gateway, sbx-egress, has died"

	profile '{"network": {"allow": ["a.example.test"]}}'
	start
	exits 0 rt exec --json c true
	holds 'has("network_error") | not'
	kill_gateway
	exits 0 rt exec --json c true
	holds '.network_error | test("gateway")'
	rt delete --force c
	exits 0 rt report c
	holds '.network_error | test("gateway")'
}

@test "a pool does not hand out a warm sandbox whose gateway has died" {
	request='{"language": "bash", "timeout_seconds": 30, "code_script": "curl -s a.example.test"}'
	ask() {
		python3 -Sc 'import socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect("socket")
    server.sendall(sys.argv[1].encode() + b"\n")
    print(server.makefile().readline())' "$request" 2>/dev/null
	}
	# A worker with a running bash is past starting its gateway.
	find_warm_worker() {
		for worker in $(pgrep -x sbx-worker); do
			gateway=$(pgrep --runstates D,R,S --parent "$worker" -x sbx-egress) &&
				pgrep --parent "$(pgrep -d , --parent "$worker")" -x bash >/dev/null && return
		done
		return 1
	}
	background "${RT[@]}" serve --socket socket --warm 1 --allow a.example.test 2>>log
	server=$!
	eventually ask >/dev/null
	eventually find_warm_worker
	kill -KILL "$gateway"
	eventually eval '! pgrep --runstates D,R,S -x sbx-worker | grep -qx "$worker"'
	exits 0 ask
	kill "$server"
	wait "$server"
	holds '.stdout == "outside\n" and (has("network_error") | not)'
}
