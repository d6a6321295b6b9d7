# Read-only rules: GET and HEAD pass, and whatever could carry a body is refused and reported.
# shellcheck disable=SC2016,SC2034,SC2154

load api

STATUS='status() { curl -so /dev/null -w "%{http_code}\n" "$@"; }'

@test "GET and HEAD pass, over TLS and without, and all else gets a 403 and is reported" {
	says "$(echo 200 200 403{,,,,,,} 200 200 403{,,,,,,})" --allow-read api.example.test "$STATUS
		for url in {https,http}://api.example.test/hello; do
			status \$url; status -I \$url
			status -d data \$url; status -X DELETE \$url; status -X get \$url; status -X GET -d data \$url
			status -X GET -H 'Transfer-Encoding: chunked' -d data \$url
			status -H 'X-HTTP-Method-Override: DELETE' \$url
			status -H 'Connection: Upgrade' -H 'Upgrade: websocket' \$url
		done"
	denied "tcp api.example.test "{80,443}" method_not_allowed"
	prints "GET HEAD GET HEAD" requests .method
}

# bats test_tags=levels
@test "a large upload still gets its 403, which names the cause, also after a GET" {
	box --allow-read api.example.test "python3 -Sc 'import http.client
c = http.client.HTTPSConnection(\"api.example.test\")
for request in (\"GET\", \"/hello\"), (\"PUT\", \"/hello\", bytes(20 << 20)):
	c.request(*request); r = c.getresponse(); print(r.status, r.read().decode().strip())'"
	contains "$said" "200 welcome 403 *only for GET and HEAD*--allow"
	prints GET requests .method
}

@test "the most specific rule decides, and a read-only one wins a tie" {
	local posts="$STATUS; status -d data $URL/hello; status -d data https://second.example.test/hello"
	says "403 200" --allow public --allow-read api.example.test "$posts"
	says "200 403" --allow-read public "${SECRET[@]}" "$posts"
	says "403 403" --allow-read '*.example.test' --allow '*.example.test' "$posts"
	says "403 welcome" --allow-read api.example.test "${SECRET[@]}" "$STATUS; status -d data $URL/hello
		curl -sS -u agent:\$KEY $URL/private/hello"
}

@test "a read-only address takes no other protocol, and a profile has the rule too" {
	profile '{"network": {"allow_read": ["203.0.113.0/24"]}}'
	says "200 403 HTTP/1.1 400" "$STATUS; status https://$API/hello; status -d data https://$API/hello
		exec 3<>/dev/tcp/$LISTED/9; printf 'some\0data' >&3; head -c 12 <&3"
	denied "tcp $API 443 method_not_allowed" "tcp $LISTED 9 not_http_or_tls"
	eventually grep -qx "swallowed 0" "$WORLD/seen"
}
