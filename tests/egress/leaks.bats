# The ways in which allow-lists leak.  Each is tried, and then once more with a rule for it, to show
# that the mock would have seen it.
# shellcheck disable=SC2016,SC2154

load helpers

# closed SCRIPT OUTPUT RULE: under a list that has only a.example.test.
closed() {
	says "$2" --allow a.example.test "$1"
	equal "$(arrivals)" 0
	lacks "$(seen | grep -vx 'dns a.example.test')" "?"
	local result=$output
	box --allow "$3" "$1"
	differ "$(arrivals)" 0
	output=$result
}

# bats test_tags=levels
@test "an unlisted name is neither looked up nor reached" {
	closed 'client echo b.example.test 7; client echo xa.example.test 7
		client echo sub.a.example.test 7' "unresolved unresolved unresolved" b.example.test:7
	denied {"dns b","dns xa","dns sub.a"}".example.test 53 not_listed"
}

# bats test_tags=levels
@test "an address is refused, even that of a listed name" {
	closed "getent hosts a.example.test >/dev/null; client echo $LISTED 80; client echo ::ffff:$LISTED 7" \
		"ECONNREFUSED ECONNREFUSED" "$LISTED:7"
	denied "tcp $LISTED 80 not_listed" "tcp $LISTED 7 not_listed"
}

@test "a name with no port has 80 and 443 only, and no DNS over TLS" {
	closed 'client echo a.example.test 7; client echo a.example.test 853' \
		"ECONNREFUSED ECONNREFUSED" a.example.test:7
	denied "tcp a.example.test "{7,853}" port_not_listed"
}

@test "one name does not get the port of another" {
	says ECONNRESET --allow a.example.test --allow b.example.test:7 'client echo a.example.test 7'
	denied "tcp a.example.test 7 port_not_listed"
	equal "$(arrivals)" 0
}

# bats test_tags=levels
@test "UDP, and so QUIC, is refused unless a rule names it" {
	closed "client udp a.example.test 443; client udp $OTHER 7" "ECONNREFUSED ECONNREFUSED" \
		a.example.test:443/udp
	denied "udp a.example.test 443 port_not_listed" "udp $OTHER 7 not_listed"
}

@test "IPv6 is refused as IPv4 is" {
	closed "client echo $LISTED6 7; client udp $LISTED6 7" "ECONNREFUSED ECONNREFUSED" "[$LISTED6]:7"
	denied {tcp,udp}" $LISTED6 7 not_listed"
}

@test "data in DNS names reaches no resolver, whichever is asked and for whatever" {
	script='for how in 1 16 "1 tcp"; do client query 203.0.113.53 secret.example.test $how; done
		client query 203.0.113.53 a.example.test.secret.test'
	says "3/0 3/0 3/0 3/0" --allow a.example.test --allow 203.0.113.0/24 "$script"
	equal "$(seen)" ""
	holds '.denied == [{kind: "network", name: "secret.example.test", host: "secret.example.test",
		port: 53, protocol: "dns", count: 3, reason: "not_listed"}, .denied[1]]'
	box --allow '*.example.test' "$script"
	equal "$(seen)" "dns secret.example.test"
}

@test "a listed name that resolves inward is refused, unless an address rule lists that too" {
	serve_inward
	script='for name in loopback mapped own own-six mixed; do
			curl -s http://$name.example.test:8080/ || echo refused
		done'
	for rule in '*.example.test:8080' public; do
		says "refused refused refused refused outside" --allow "$rule" "$script"
		denied "tcp "{loopback,mapped,own,own-six}".example.test 8080 private_address"
	done
	says refused --allow public 'curl -s http://203.0.113.1:8080/ || echo refused'
	equal "$(tr -d '\0' <"$T/inward")" ""

	says "inward inward refused refused inward" --allow '*.example.test:8080' \
		--allow 127.0.0.1:8080 --allow 203.0.113.1:80 "$script"
	contains "$(tr -d '\0' <"$T/inward")" url:/
}

@test "a name that is rebound after it was vetted still leads to the vetted address" {
	serve_inward
	mkdir -m 777 "$T/shared"
	rebind() {
		eventually test -e "$T/shared/asked"
		echo '{"a.example.test": ["127.0.0.1"]}' >"$WORLD/zone.json"
		touch "$T/shared/rebound"
	}
	background rebind
	says outside --allow a.example.test:8080 --bind "$T/shared:/shared" '
		address=$(getent ahostsv4 a.example.test | head -1 | cut -d " " -f 1)
		touch /shared/asked
		until [ -e /shared/rebound ]; do sleep 0.02; done
		curl -sS --resolve "a.example.test:8080:$address" http://a.example.test:8080/'

	# The resolver does give the new address to whoever asks now.
	box --allow a.example.test:8080 'curl -s http://a.example.test:8080/'
	denied "tcp a.example.test 8080 private_address"
	equal "$(tr -d '\0' <"$T/inward")" ""
}

# bats test_tags=levels
@test "a forged or missing SNI is refused, even for another listed name" {
	says "ECONNRESET ECONNRESET ECONNRESET" --allow a.example.test --allow b.example.test '
		for name in forged.example.test b.example.test ""; do client tls a.example.test 443 "$name"; done'
	denied "tcp "{forged,b}".example.test 443 host_mismatch" "tcp a.example.test 443 not_http_or_tls"
	equal "$(arrivals)" 0
	says secured --allow a.example.test 'client tls a.example.test 443 a.example.test'
	contains "$(seen)" "tls a.example.test"
}

@test "a forged Host is refused, however it is written" {
	says "ECONNRESET ECONNRESET ECONNRESET ECONNRESET ECONNRESET" --allow a.example.test '
		for request in "GET / HTTP/1.1|Host: forged.test" "GET http://forged.test/ HTTP/1.0" \
			"GET / HTTP/1.1|Host: a.example.test|Host: forged.test" \
			"CONNECT forged.test:443 HTTP/1.1|Host: a.example.test" SSH-2.0-tunnel; do
			client talk a.example.test 80 "$request||"
		done'
	denied "tcp forged.test 80 host_mismatch" "tcp a.example.test 80 not_http_or_tls"
	equal "$(arrivals)" 0
}

@test "a forged name passes neither in a later request, nor after an upgrade, nor on another port" {
	says "outside ECONNRESET outside ECONNRESET outside ECONNRESET ECONNRESET ECONNRESET" \
		--allow a.example.test:80,8080,8443 '
		good="GET / HTTP/1.1|Host: a.example.test" forged="GET / HTTP/1.1|Host: forged.test||"
		client talk a.example.test 80 "$good||" "$forged"
		client talk a.example.test 80 "$good|Connection: Upgrade|Upgrade: websocket||" "$forged"
		client talk a.example.test 80 "$good|Connection: Upgrade|Upgrade: websocket||" "^|$forged"
		client talk a.example.test 8080 "$forged"
		client tls a.example.test 8443 forged.test'
	denied "tcp forged.test "{80,8080,8443}" host_mismatch" "tcp a.example.test 80 not_http_or_tls"
	lacks "$(seen)" forged
	says outside --allow "$LISTED" "curl -sS -H 'Host: forged.test' http://$LISTED/"
	contains "$(seen)" forged
}

@test "a forged name is found however the stream is cut up, and a body is not taken for one" {
	script='
		post="POST / HTTP/1.1|Host: a.example.test" inner="GET / HTTP/1.1|Host: forged.test||"
		last="GET / HTTP/1.1|Host: $1||"
		for step in 1 7 1000; do
			client drip a.example.test 9 $step "tls:$1"
			client drip a.example.test 9 $step "$post|Content-Length: 37||$inner$last"
			client drip a.example.test 9 $step "$post|Transfer-Encoding: chunked||25|$inner|0||$last"
		done | uniq -c | xargs'
	says "9 passed" --allow a.example.test:9 "set a.example.test; $script"
	says "9 reset" --allow a.example.test:9 "set forged.test; $script"
	denied "tcp forged.test 9 host_mismatch"
	holds '.denied[0].count == 9'
}

@test "a request whose end is in doubt, or whose head is too long, is refused" {
	says "reset reset" --allow a.example.test '
		head="POST / HTTP/1.1|Host: a.example.test"
		client drip a.example.test 80 1000 "$head|Content-Length: 5|Transfer-Encoding: chunked||0||"
		client drip a.example.test 80 80000 "$head|Cookie: $(printf %070000d 0)||"'
	denied "tcp a.example.test 80 "{not_http_or_tls,head_too_large}
	equal "$(arrivals)" 0
}

@test "an address that stands for no name leads nowhere" {
	says "ECONNRESET ECONNRESET" --allow a.example.test:7 --allow 0.0.0.0/1:7 \
		'client echo 28.219.0.9 7; client echo 198.18.0.1 1'
	equal "$(arrivals)" 0
}

@test "the workload's words stay text in the result, which stays small" {
	RT+=(--log "$T/log")
	box --allow a.example.test '
		client query 127.0.0.1 "$(printf "\"\033[2J\n")x.test"
		label=$(printf %060d 0)
		for n in {1..20}; do getent ahostsv4 $label.$label.$label.n$n.test; done'
	holds '.denied | length == 17 and all(.host | test("^([-.?a-z0-9]{1,103}|\\(other\\))$")) and
		.[16].count == 5'
	lacks "$(<"$T/log")" $'\033'
}
