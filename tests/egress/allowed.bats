# What the rules let through, and how that is reported.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

# bats test_tags=levels
@test "a listed name works over HTTP and TLS, with no configuration" {
	says "outside outside outside" --allow a.example.test --allow '*.wild.example.test' '
		curl -sS http://a.example.test/ https://A.example.test./ https://b.wild.example.test/'
	denied
	holds '[.connections[] | [.host, .port, .protocol, .count]] | sort == [
		["a.example.test", 80, "tcp", 1], ["a.example.test", 443, "tcp", 1],
		["b.wild.example.test", 443, "tcp", 1]]'
}

@test "addresses, ranges, ports and UDP work in both families, and the server may speak first" {
	says "hello there hello there hello there hello there DATAGRAM DATAGRAM DATAGRAM" \
		--allow 203.0.113.0/28 --allow "[$LISTED6]:7" --allow six.example.test:7 \
		--allow half-dead.example.test:5-9 --allow "$OTHER:7/udp" --allow "[$LISTED6]:7/udp" \
		--allow a.example.test:7/udp "
		for host in $LISTED $LISTED6 six.example.test half-dead.example.test; do
			client echo \$host 7
		done
		for host in $OTHER $LISTED6 a.example.test; do client udp \$host 7; done"
	denied
}

@test "public allows any name and address outside, but for deny rules" {
	says "outside outside unresolved ECONNRESET ECONNREFUSED unresolved" \
		--allow public --deny '*.wild.example.test' --deny "$OTHER" "
		curl -sS http://any.example.test:8080/ http://$LISTED/
		for host in a.wild.example.test other.example.test $OTHER missing.example.test; do
			client echo \$host 7
		done"
	denied "dns a.wild.example.test 53 deny_rule" "tcp other.example.test 7 deny_rule" \
		"tcp $OTHER 7 deny_rule"
}

@test "any resolver's address answers, also over TCP, and only with IPv4 addresses" {
	says "0/1 0/1 0/1 0/1 0/1 0/1 0/0 0/0 0/0" --allow a.example.test '
		for server in 127.0.0.11 127.0.0.53 198.51.100.53 ::1 2001:db8::53; do
			client query $server a.example.test
		done
		client query 198.51.100.53 a.example.test 1 tcp
		for kind in 28 64 65; do client query 127.0.0.1 a.example.test $kind; done'
}

@test "servers inside keep working, even on a port that is in use for outside" {
	says "inside inside outside lo" --allow a.example.test:8080 '
		exec 3<>/dev/tcp/a.example.test/8080
		echo inside >index.html
		busybox httpd -p 8080
		curl -sS http://localhost:8080/ "http://[::1]:8080/" http://a.example.test:8080/
		ls /sys/class/net'
}

# bats test_tags=levels
@test "large bodies pass whole both ways, and their bytes are counted and logged" {
	head -c 20000000 /dev/urandom >"$WORLD/www/large"
	RT+=(--log "$T/log")
	says "$(md5sum <"$WORLD/www/large") 20000000" --allow a.example.test '
		curl -sS https://a.example.test/large | tee large | md5sum
		curl -sS --data-binary @large http://a.example.test/'
	holds '.connections | (map(select(.port == 443))[0].received_bytes > 20000000) and
		(map(select(.port == 80))[0].sent_bytes | . > 20000000 and . < 20001000)'
	contains "$(<"$T/log")" "egress: allowed tcp to a.example.test port 80: sent 20000???, received "
}

@test "they do so too on a connection that is one of many, as does a long head" {
	head -c 5000000 /dev/urandom >"$WORLD/www/large"
	says "$(md5sum <"$WORLD/www/large") 5000000 200" --allow a.example.test:7,80 '
		client hog a.example.test 7 sh -c "
			curl -sS -H \"Cookie: $(printf %030000d 0)\" http://a.example.test/large |
				tee large | md5sum
			curl -sS --data-binary @large -w \" \" http://a.example.test/"'
}

@test "only a few connections get large buffers" {
	mkfifo input
	background eval 'rt sandbox --ro-bind "$SBX_TESTS/payload:/payload" --allow "$LISTED:7" -- \
		python3 -S /payload/client.py hog "$LISTED" 7 sh -c "echo held; read _" <>input >said'
	eventually grep -q held said
	sizes=$(ss -Htm --oneline dst "$LISTED:7" | sed -E 's/.*,rb([0-9]+),.*,tb([0-9]+),.*/\1 \2/')
	echo >input
	wait "$!"
	equal "$(grep -c '^16384 16384$' <<<"$sizes") of $(wc -l <<<"$sizes")" "96 of 200"
}

@test "what a program writes just before it exits still arrives, however late it is read" {
	touch "$WORLD/hold"
	says "" --allow "$LISTED:9" "head -c 300000 /dev/zero >/dev/tcp/$LISTED/9"
	rm "$WORLD/hold"
	eventually grep -qx "swallowed 300000" "$WORLD/seen"
}

@test "requests on one connection, and a WebSocket, pass" {
	says "outside outside Protocols frame" --allow a.example.test '
		client talk a.example.test 80 "GET / HTTP/1.1|Host: a.example.test:80||" \
			"GET http://a.example.test/ HTTP/1.1|host: A.example.test||" \
			"GET /socket HTTP/1.1|Host: a.example.test|Connection: Upgrade|Upgrade: websocket||" \
			^frame'
}

@test "1,000 connections are held at once, and those past the limit are refused" {
	says 1000 --allow a.example.test:7 'client crowd a.example.test 7 1000'
	denied
	RT=(prlimit --nofile=600 "${RT[@]}")
	says 150 --files 500 --allow a.example.test:7 'client crowd a.example.test 7 155'
	denied "tcp a.example.test 7 too_many_connections"
}

@test "a proxy carries names, which are not looked up here, and refuses what it will" {
	profile '{"network": {"proxy": "http://other.example.test:3128", "allow":
		["a.example.test", "a.example.test:7", "forbidden.example.test:7", "'"$LISTED"':8080"]}}'
	says "outside outside outside hello there ECONNRESET unresolved" "
		curl -sS http://a.example.test/ https://a.example.test/ http://$LISTED:8080/
		for host in a forbidden b; do client echo \$host.example.test 7; done"
	equal "$(seen | grep -E '^(dns|proxy)' | xargs)" "dns other.example.test \
proxy a.example.test:443 proxy a.example.test:7 proxy a.example.test:80 proxy forbidden.example.test:7"
}

@test "behind a proxy, what only public allows is still vetted here" {
	profile '{"network": {"proxy": "http://'"$OTHER"':3128", "allow": ["public"]}}'
	says "hello there ECONNRESET" 'client echo a.example.test 7; client echo own.example.test 7'
	equal "$(seen | grep ^proxy)" "proxy $LISTED:7"
}

# bats test_tags=levels
@test "batch runs its requests under the profile's rules" {
	profile '{"network": {"allow": ["a.example.test"]}}'
	exits 0 rt batch < <(jq --null-input --compact-output '{language: "bash", timeout_seconds: 30,
		code_script: "curl -s http://a.example.test/ http://'"$OTHER"'/"}')
	holds '.stdout == "outside\n"'
	denied "tcp $OTHER 80 not_listed"
}

@test "it works without root" {
	install -d -o 1000 -g 1000 "$T/user"
	RT=(setpriv --reuid 1000 --regid 1000 --clear-groups env "XDG_RUNTIME_DIR=$T/user" "$RUNTIME")
	says "outside ECONNREFUSED" --memory none --cpus none --pids none --allow a.example.test \
		"curl -sS https://a.example.test/; client echo $LISTED 7"
	denied "tcp $LISTED 7 not_listed"
}

@test "a forked request's connections go through its own gateway" {
	jq -nc '("a", "b") | {timeout_seconds: 30, code_script: "import os, socket; print(os.getpid())
socket.create_connection((\"\(.).example.test\", 80))"}' >requests
	exits 0 rt batch --allow a.example.test requests
	output=$(jq -s . <<<"$output")
	holds 'map([.stdout, .exit_code]) == [["3\n", 0], ["3\n", 1]]'
	holds '.[0].denied == [] and .[1].denied[0].host == "b.example.test"'
}

@test "a pool's results have their own connections and refusals" {
	jq -nc '("http://a.example.test/", "http://b.example.test/") |
		{language: "bash", timeout_seconds: 30, code_script: "curl -s \(.)"}' >requests
	exits 0 rt batch --allow a.example.test requests
	holds '.[0] | (.stdout | test("outside")) and .connections[0].count == 1 and .denied == []' \
		"$(jq -s . <<<"$output")"
	holds '.[1] | .connections == null and .denied[0].host == "b.example.test"' \
		"$(jq -s . <<<"$output")"
	# The gateway reports a connection when it ends.
	jq -nc --arg to "$LISTED" '{language: "bash", timeout_seconds: 30,
		code_script: "exec 5<>/dev/tcp/\($to)/7; read <&5; sleep 100 &"}' >requests
	exits 0 rt batch --allow "$LISTED:7" requests
	holds '.connections[0].port == 7'
}
