# All valid traffic to an allowed destination passes, and each rule that is accepted has effect.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

@test "any method passes, on any port" {
	says 3333 --allow a.example.test:80,8080 '
		for method in QUERY VERSION-CONTROL; do
			curl -sS -X $method -d abc http://a.example.test:{80,8080}/
		done'
	denied
}

@test "after a 101 any bytes pass, also behind an earlier request or an interim answer" {
	says "Protocols frame outside Protocols frame Protocols frame" --allow a.example.test '
		get="HTTP/1.1|Host: a.example.test" upgrade="Connection: Upgrade|Upgrade"
		client talk a.example.test 80 "GET /socket $get|$upgrade: h2c||" "PRI * HTTP/2.0||SM||frame"
		client talk a.example.test 80 "GET / $get||" "GET /socket $get|$upgrade: tcp||" frame
		client talk a.example.test 80 "GET /socket $get|Expect: 100-continue|$upgrade: x||" "A frame"'
	denied
}

@test "another protocol is not held back while its first line could still be a request" {
	says "GET /a HTTP" --allow a.example.test:7 'client chat a.example.test 7 G "ET " /a " HTTP"'
	says "GET /a HTTP/1.0ECONNRESET" --allow a.example.test:7 \
		'client chat a.example.test 7 G "ET /a" " HTTP/1.0" "$(printf "\nHost: forged.test\n\nx")"'
	denied "tcp forged.test 7 host_mismatch"
}

@test "a head of 60 KB passes, and so does an empty line after a request" {
	says "outside passed" --allow a.example.test '
		curl -sS -H "Cookie: $(printf %060000d 0)" http://a.example.test/
		client drip a.example.test 80 1000 "GET / HTTP/1.1|Host: a.example.test|||"'
	denied
}

@test "a name's address is not one that programs take for private" {
	says True --allow a.example.test 'python3 -Sc "import ipaddress, socket
print(ipaddress.ip_address(socket.gethostbyname(\"a.example.test\")).is_global)"'
}

@test "behind NAT64, an address counts as the IPv4 address in it" {
	script='for host in nat64{,-private,-own}.example.test 64:ff9b::203.0.113.10; do
			client echo $host 7
		done'
	says "hello there ECONNRESET ECONNRESET hello there" --allow public "$script"
	denied "tcp nat64-"{private,own}".example.test 7 private_address"
	says "ECONNRESET ECONNRESET ECONNRESET ECONNRESET" --allow public --deny "$LISTED" "$script"
}

@test "every query is answered, with an OPT record if it has one" {
	says "0/1/0 0/1/1 16/0/1 1/0/1 1/0/0 1/0/1 4/0/0" --allow a.example.test '
		for query in "1 0" "1 0 0" "1 0 1" "1 0 0 0" "2 0" "0 0 0" "1 2"; do
			client odd_query $query
		done'
}

@test "a rule for loopback reaches the host's, unless a server inside has the port" {
	serve_inward
	script='curl -s http://localhost:8080/ || echo refused
		echo inside >index.html
		busybox httpd -p 8080 && curl -s http://localhost:8080/'
	for rule in 127.0.0.1:8080 localhost:8080 127.0.0.0/8; do
		says "inward inside" --allow "$rule" "$script"
	done
	for rule in 127.0.0.1:8081 0.0.0.0/0 public; do
		says "refused inside" --allow "$rule" "$script"
	done
	says "refused inside" --allow 127.0.0.0/8 --deny 127.0.0.1:8080 "$script"
}

@test "a rule for the addresses that stand for names is refused" {
	refuses "allow the server by its name" rt sandbox --allow 28.219.0.1 -- true
}

@test "a mirror may have a private address, and another name may not" {
	serve_inward
	profile '{"network": {"mirrors": {"pip": "http://own.example.test:8080/"}}}'
	says "inward refused" --allow loopback.example.test:8080 '
		curl -sS "$PIP_INDEX_URL"; curl -s http://loopback.example.test:8080/ || echo refused'
	denied "tcp loopback.example.test 8080 private_address"
}

# proxied LOGIN [JSON]: sets a profile whose proxy wants a password.
proxied() {
	profile '{"network": {"allow": ["a.example.test"], '"${2:+$2,}"'
		"proxy": "http://'"$1$OTHER"':3129"}}'
}

@test "a proxy gets its password, which is in no state file, report, log or command line" {
	printf '\xef\xbb\xbfhunter2/@\r\n' >"$T/password"
	chmod 600 "$T/password"
	for login in 'me:hunter2%2F%40@|' "me@|\"proxy_password_file\": \"$T/password\""; do
		proxied "${login%|*}" "${login#*|}"
		rt --log "$T/log" --debug create --bundle "$B" c
		prints outside rt exec c wget -q -O - http://a.example.test/
		shown=$(rt explain --json --bundle "$B" && ps -eww -o args= && grep -rah "" "$STATE"*)
		rt delete --force c
		shown+=$(rt report c && cat "$T/log")
		contains "$shown" "http://me@$OTHER:3129"
		lacks "$shown" hunter2
	done
	printf 'h\0u\0' >"$T/password"
	create_fails "holds a NUL; save it as UTF-8"
	echo >"$T/password"
	create_fails "the first line of $T/password is empty"
	rm "$T/password"
	create_fails "proxy_password_file: open $T/password: no such file"
}
