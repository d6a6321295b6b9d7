# Secrets: the workload can use a key at one host, and can neither read it nor send it elsewhere.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load api

CURL='curl -sS -H "Authorization: Bearer $KEY"'
HTTPS='python3 -S /payload/https.py'

# bats test_tags=levels
@test "curl and Python authenticate with a placeholder, as a token or in Basic" {
	says "$PLACEHOLDER welcome welcome welcome who are you?" "${SECRET[@]}" "echo \$KEY
		$CURL $URL/private/hello
		curl -sS -u agent:\$KEY $URL/private/hello
		python3 -Sc 'import os, urllib.request as u; print(u.urlopen(u.Request(\"$URL/private/hello\",
			headers={\"Authorization\": \"Bearer \" + os.environ[\"KEY\"]})).read().decode(), end=\"\")'
		curl -sS $URL/private/hello"
	denied
	holds '.connections[0] | .host == "api.example.test" and .count == 4 and .received_bytes > 0'
}

# bats test_tags=levels
@test "git clones and pushes, with a pack that is sent in chunks" {
	git init -q --bare -b main "$WORLD/git/project"
	box "${SECRET[@]}" "set -e; git clone -q https://agent:\$KEY@api.example.test/git/project 2>/dev/null
		cd project; head -c 2M /dev/urandom >data; git add data
		git -c user.name=Agent -c user.email=agent@example.test commit -qm Data
		git push -q origin HEAD:main; git clone -q \$(git remote get-url origin) ../again
		cmp data ../again/data; git rev-parse HEAD"
	equal "$said" "$(git -C "$WORLD/git/project" rev-parse main)"
	contains "$(requests '."transfer-encoding"')" chunked
}

# holders OPTION...: runs a sandbox, and lists in $T/files and $T/holders the files and processes that
# have the key.  The command `sandbox` itself, which was given the key, is left out of the processes.
holders() {
	install -d -m 777 "$T/shared"
	rm -f "$T/shared/"*
	background "${RT[@]}" --log "$T/log" --debug sandbox --bind "$T/shared:/shared" "$@" -- bash -c \
		"$CURL $URL/echo/length >/tmp/echo; touch /shared/ready; exec sleep 1000" 2>/dev/null
	local runtime=$! init
	eventually test -e "$T/shared/ready"
	init=$(jq .pid "$STATE"/*/init.json)
	eventually pgrep -x sleep -P "$init" >/dev/null
	grep -rlsF "$VALUE" "$STATE" "$T/log" "/proc/$init/root/"{dev/sbx,tmp,sandbox,etc/passwd} \
		/proc/{"$init","$runtime"}/{cmdline,environ} >"$T/files" || true
	find "/proc/$init/fd" "/proc/$(pgrep -x sleep -P "$init")/fd" -lname '*memfd:secret*' >>"$T/files"
	# shellcheck disable=SC2046
	python3 "$SBX_TESTS/payload/holds.py" $(pgrep '^(sbx-|sleep$)' | grep -vx "$runtime") <<<"$VALUE" >"$T/holders"
	kill -KILL "$init"
	wait "$runtime" || true
}

# The sanitizers keep a copy of the environment.
# bats test_tags=release
@test "the key is in no file, environment or memory but the broker's" {
	holders "${SECRET[@]}" --env KEY
	equal "$(<"$T/holders")" sbx-broker
	equal "$(<"$T/files")" ""
	contains "$(requests .authorization)" "Bearer $VALUE"

	holders --allow-read api.example.test --env KEY
	contains "$(<"$T/holders")" "sbx-runtime*sleep"
	contains "$(<"$T/files")" "state.json*/tmp/echo"
}

@test "a workspace's copies can use its key, and so can theirs" {
	cp "$SBX_BUILD/sbx-files" "$SBX_TESTS/bin"
	rt workspace start w --disk 16M "${SECRET[@]}"
	rt workspace fork w one && rt workspace fork one two
	capture rt workspace exec two -- sh -c "echo \$KEY; $CURL $URL/private/hello"
	rt workspace stop w one two
	equal "$output" "$PLACEHOLDER"$'\n'welcome
}

@test "the broker has a user of its own, no privilege and a filter, and its death closes the way" {
	background "${RT[@]}" sandbox "${SECRET[@]}" -- sleep 1000 2>"$T/advice"
	local runtime=$!
	eventually compgen -G "$STATE/*/init.json"
	local id broker
	id=$(basename "$STATE"/*/) broker=$(pgrep -x sbx-broker)
	eventually has_status running "$id"
	prints "0000000000000000 1 2" sh -c "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/$broker/status | cut -f2"
	differ "$(ps -o uid= -p "$broker")" "$(ps -o uid= -C sbx-egress)"
	prints welcome rt exec "$id" bash -c "$CURL $URL/private/hello"

	kill -KILL "$broker"
	: >"$WORLD/api.log"
	refuses "curl: " rt exec "$id" bash -c "$CURL -k $URL/hello"
	equal "$(requests .path)" ""
	rt kill "$id" KILL
	wait "$runtime" || true
	contains "$(<"$T/advice")" "api.example.test:443: sbx-broker*has ended"
}

@test "a server whose certificate is expired, untrusted or for another name gets no request" {
	says "502 502 502 200" --secret 'KEY@*.example.test' "for host in expired untrusted misnamed second; do
		$CURL -o /tmp/\$host -w '%{http_code}\n' https://\$host.example.test/private/hello; done
		grep -L 'has expired' /tmp/expired; grep -L 'hostname mismatch' /tmp/misnamed"
	denied "tcp "{expired,untrusted,misnamed}".example.test 443 bad_certificate"
	prints second.example.test requests .host

	unset SSL_CERT_FILE
	box "${SECRET[@]}" "$CURL $URL/hello"
	contains "$said" "certificate of api.example.test is refused*SSL_CERT_FILE"
}

@test "another host, port or scheme, a redirect, a URL and a body get only the placeholder" {
	says "welcome welcome welcome welcome welcome welcome" "${SECRET[@]}" \
		--allow-read second.example.test --allow api.example.test:8443 "
		$CURL https://second.example.test/hello
		$CURL $URL:8443/hello
		$CURL http://api.example.test/hello
		curl -sS -d \$KEY $URL/hello?\$KEY
		$CURL --location-trusted '$URL/redirect?https://second.example.test/hello'
		$CURL --location-trusted '$URL/redirect?http://api.example.test/hello'"
	prints "/redirect?https://second.example.test/hello /redirect?http://api.example.test/hello" \
		requests "select(tostring | contains(\"$VALUE\")) | .path"
	prints "$(printf '%s' "$PLACEHOLDER" | sha256sum | cut -c-64)" \
		rt sandbox "${SECRET[@]}" -- sh -c "curl -sS -d \$KEY $URL/digest"
}

@test "TLS stays closed for other hosts, and the authority is limited and new in each sandbox" {
	box "${SECRET[@]}" --allow second.example.test "for host in api second; do
		curl -sv https://\$host.example.test/hello 2>&1 | grep -E 'issuer:|^welcome'; done
		openssl x509 -in /dev/sbx/authority.pem -noout -ext nameConstraints"
	contains "$said" "issuer: O=sbx-runtime authority*welcome*issuer: O=middle welcome"
	contains "$said" "critical*Permitted:*DNS:api.example.test*Excluded:*IP:0.0.0.0/0.0.0.0"
	lacks "$said" DNS:second
	local first=$said
	box "${SECRET[@]}" "openssl x509 -in /dev/sbx/authority.pem -noout -subject | cut -d' ' -f5"
	lacks "$first" "$said"
}

@test "a Host that differs from the TLS name, and ambiguous framing, send nothing to the server" {
	local key='Authorization: Bearer $KEY\r\n' host='Host: api.example.test\r\n' arguments
	local get="GET /hello HTTP/1.1\r\n$key" post="POST /hello HTTP/1.1\r\n$host$key"
	local chunked='Transfer-Encoding: chunked\r\n' five='Content-Length: 5\r\n' last='\r\n0\r\n\r\n'
	local bad=(
		"$get\r\n"
		"$get$host$host\r\n"
		"GET https://second.example.test/hello HTTP/1.1\r\n$host$key\r\n"
		"CONNECT api.example.test:443 HTTP/1.1\r\n$host$key\r\n"
		"$post$five$chunked$last"
		"$post${five}Content-Length: 6\r\n$last"
		"${post}Content-Length: +5\r\n$last"
		"${post}Transfer-Encoding : chunked\r\n$last"
		"${post}Transfer-Encoding: identity\r\n$last"
		"${post}Transfer-Encoding: gzip, chunked\r\n$last"
		"${post}X: y\r\n $chunked$last"
		"${post}X: y\n$chunked$last"
		"$post$chunked\r\n0x5\r\nhello$last"
		"POST /hello HTTP/1.0\r\n$host$key$chunked$last"
		'GET /hello HTTP/1.1\nHost: api.example.test\nAuthorization: $KEY\n\n'
	)
	arguments=$(printf " '%s'" "${get}Host: second.example.test\r\n\r\n" "${bad[@]}")
	says "421$(printf ' 400%.0s' "${bad[@]}")" "${SECRET[@]}" "$HTTPS raw $arguments"
	denied "tcp second.example.test 443 host_mismatch" "tcp api.example.test 443 not_http_or_tls"
	equal "$(requests .path)" ""

	# The control, which is also a pipeline: each of its requests is checked.
	says "200 200 421" "${SECRET[@]}" "$HTTPS raw \
		'$post$chunked\r\n5;x=y\r\nhello$last$get$host\r\n${get}Host: second.example.test\r\n\r\n'"
	prints "Bearer $VALUE Bearer $VALUE" requests .authorization
}

# bats test_tags=levels
@test "an answer that repeats the key has the placeholder, however it is framed" {
	local line="X-Echo: Bearer $PLACEHOLDER <Bearer $PLACEHOLDER>" basic
	basic="Basic $(printf '%s' "agent:$PLACEHOLDER" | base64)"
	says "$line $line $line 50000 <$basic> 3 Content-Length: 35" "${SECRET[@]}" "
		for how in length bytes close; do
			$CURL -i --compressed $URL/echo/\$how | tr -d '\r' | grep -E 'X-Echo|<'; done
		$CURL $URL/echo/large | grep -o '<Bearer $PLACEHOLDER>' | wc -l
		curl -sS -u agent:\$KEY $URL/echo/length; echo
		$CURL $URL/echo/base64 | grep -o \$KEY | wc -l
		$CURL -i $URL/echo/length | tr -d '\r' | grep Content-Length"
	equal "$(requests '."accept-encoding"' | sort -u)" identity
}

@test "events arrive as they are sent, and a WebSocket passes without the key" {
	says "data: first data: second K control K K 10000K ping" "${SECRET[@]}" \
		"$HTTPS events; $HTTPS socket"
	equal "$(requests '."sec-websocket-extensions"' | sort -u)" null
}

@test "large bodies pass whole in both directions, and one that is cut off is seen to be" {
	head -c 20M /dev/urandom >"$WORLD/www/large"
	local digest
	digest=$(sha256sum <"$WORLD/www/large" | cut -c-64)
	says "$digest $digest 20971520 failed" "${SECRET[@]}" "$CURL -o large $URL/private/files/large
		$CURL -T large $URL/private/digest; echo
		$CURL -T - $URL/private/digest <large; echo
		$CURL -I $URL/files/large | sed -n 's/Content-Length: \([0-9]*\).*/\1/p'
		curl -so /dev/null $URL/cut || echo failed"
	holds '.connections[0] | .sent_bytes > 40e6 and .received_bytes > 20e6'
}

@test "many connections are served at once" {
	says 100 "${SECRET[@]}" "$CURL --no-progress-meter --parallel --parallel-immediate \
		--parallel-max 100 '$URL/private/hello?[1-100]' | grep -c welcome"
}

@test "a secret can be for an address or a port, and goes through the profile's proxy" {
	says "welcome welcome" --secret "KEY@$API" --secret KEY@api.example.test:8443 \
		"$CURL https://$API/private/hello; $CURL $URL:8443/private/hello"
	prints "$API api.example.test:8443" requests .host

	profile "{\"network\": {\"proxy\": \"http://$OTHER:3128\"}}"
	SSL_CERT_FILE=$WORLD/cert.pem says outside --secret KEY@a.example.test "$CURL https://a.example.test/"
	contains "$(seen)" "proxy a.example.test:443"
}

@test "a secret that cannot work is refused, and its value is not shown" {
	refuses "--secret: expected NAME@HOST" rt sandbox --secret "$VALUE" true
	lacks "$stderr" "$VALUE"
	refuses "a variable's name" rt sandbox --secret "$VALUE@api.example.test" true
	lacks "$stderr" "$VALUE"
	refuses "UNSET@api.example.test: it has no value" rt sandbox --secret UNSET@api.example.test true
	KEY="" refuses "its value is empty" rt sandbox "${SECRET[@]}" true
	KEY=$VALUE$'\r\nX: y' refuses "line break" rt sandbox "${SECRET[@]}" true
	lacks "$stderr" "$VALUE"
	refuses "would send it to anyone" rt sandbox --secret KEY@public true
	refuses "needs TCP" rt sandbox --secret KEY@api.example.test:443/udp true
	refuses "given twice" rt sandbox "${SECRET[@]}" "${SECRET[@]}" true
	SSL_CERT_FILE=$T/missing refuses "SSL_CERT_FILE: open" rt sandbox "${SECRET[@]}" true
}

@test "each request of a pool has the secret, and the interpreter's start has the authority" {
	jq -cn --arg script "$CURL $URL/private/hello; echo \$KEY" \
		'range(3) | { language: "bash", code_script: $script }' >"$T/requests"
	jq -cn --arg url "$URL/private/hello" 'range(3) | { language: "python", code_script:
		"import os, urllib.request as u; key = os.environ[\"KEY\"]
print(u.urlopen(u.Request(\"\($url)\", headers={\"Authorization\": \"Bearer \" + key})).read().decode() + key)"
		}' >>"$T/requests"
	exits 0 rt batch --jobs 1 "${SECRET[@]}" <"$T/requests"
	holds "length == 6 and all(.stdout == \"welcome\n$PLACEHOLDER\n\")" "$(jq -s . <<<"$output")"
}

@test "the authority is trusted with --rootfs, with --image, and without root" {
	local script="/usr/bin/$CURL $URL/private/hello" options=("${SECRET[@]}" --ro-bind /usr)
	link_libraries
	prints welcome rt sandbox --rootfs "$ROOTFS" "${options[@]}" -- sh -c "$script"

	cp "$SBX_BUILD/sbx-image" "$SBX_TESTS/bin"
	python3 -IS "$HERE/make_image.py" "$T/image" '{"Env": ["SSL_CERT_FILE=/etc/own.pem"]}' "tree('$ROOTFS')"
	SBX_IMAGE_DIR=$T/images prints welcome rt sandbox --image "oci:$T/image:latest" --disk 16M \
		"${options[@]}" -- sh -c "$script"

	install -d -o 65534 -g 65534 "$T/nobody"
	HOME=$T/nobody XDG_RUNTIME_DIR=$T/nobody prints welcome \
		setpriv --reuid 65534 --regid 65534 --clear-groups "$RUNTIME" --policy "$POLICY" sandbox \
		--memory none --cpus none --pids none "${SECRET[@]}" -- sh -c "$script"
}

# Lets the bundle's root run the programs of the host's /usr, once that is bound there.
link_libraries() {
	rm -rf "${ROOTFS:?}"/lib{,64}
	ln -s usr/lib usr/lib64 "$ROOTFS"
}

# Gives the bundle the host's programs, and a profile with a secret in $T/key.
use_profile() {
	printf '%s\r\n' "$VALUE" >"$T/key"
	printf 'Bearer %s' "$VALUE" >"$T/header"
	profile "$(jq -n '{ network: { secrets: [
		{ name: "KEY", host: "api.example.test", file: "\(env.T)/key" },
		{ header: "Authorization", host: "second.example.test", file: "\(env.T)/header" }] } }')"
	link_libraries
	config '.mounts += [{ type: "bind", source: "/usr", destination: "/usr", options: ["rbind", "ro"] }]
		| .process.env += ["KEY=from-the-image", "CURL_CA_BUNDLE=/nowhere"]'
	unset KEY
}

@test "a profile's secrets come from files, and one can be a header with no placeholder" {
	use_profile
	prints "$PLACEHOLDER welcome welcome <Bearer sbx-secret-header-placeholder> who are you?" inside "
		echo \$KEY; /usr/bin/$CURL $URL/private/hello
		/usr/bin/curl -sS -H 'authorization: mine' https://second.example.test/private/hello
		/usr/bin/curl -sS https://second.example.test/echo/length; echo
		/usr/bin/curl -sS http://second.example.test/private/hello"
	exits 0 rt explain --bundle "$B"
	contains "$output" "KEY@api.example.test from $T/key"
	lacks "$output" "$VALUE"

	rm "$T/key"
	create_fails "KEY@api.example.test: open $T/key"
	profile '{"network": {"secrets": [{"name": "KEY", "host": "api.example.test"}]}}'
	create_fails 'needs the "file"'
}

@test "the containers of a pod share one broker, which outlasts the first of them" {
	use_profile
	touch "$T/netns"
	unshare --net="$T/netns" true
	host_mounts+=("$T/netns")
	config 'join_namespace("network"; own("netns"))'
	start first
	start second
	rt delete --force first
	start third
	prints welcome rt exec second sh -c "/usr/bin/$CURL $URL/private/hello"
	prints welcome rt exec third sh -c "/usr/bin/$CURL $URL/private/hello"
	prints 1 pgrep -cx --runstates D,R,S sbx-broker
	exits 1 grep -rF "$VALUE" "$STATE"
}

# drive STEP...: takes a sandbox's handle through the steps, and prints each exec's output or error.
drive() {
	cp "$SBX_BUILD/tests/payload/drive-sandbox" "$SBX_TESTS/bin"
	SUPPLIED=$VALUE timeout "$TIMEOUT_S" "$SBX_TESTS/bin/drive-sandbox" "$STATE" "$@" destroy |
		jq -r '.error // .stdout'
}

@test "a caller supplies values in memory, for a placeholder or as a header" {
	unset KEY
	prints "welcome welcome" drive supply=KEY@api.example.test header=X-Api-Key@second.example.test \
		"create=sleep 1000" start "exec=$CURL $URL/private/hello; curl -sS https://second.example.test/hello" reap
	prints "null $VALUE" requests '."x-api-key"'
}

@test "a running sandbox's secrets and read-only rules change, within its authority" {
	local try="exec=$CURL -o /dev/null -w '%{http_code} ' $URL/private/hello --next \
		-so /dev/null -w '%{http_code}' -d data $URL/hello"
	KEY=wrong exits 0 drive secret=KEY@api.example.test "create=sleep 1000" start "$try" reap \
		supply=KEY@api.example.test read=api.example.test apply "$try" reap \
		read=second.example.test apply "$try" reap \
		read=api.example.test apply "$try" reap \
		apply "$try" reap
	contains "${output//$'\n'/ }" "401 200 200 403 *does not cover second.example.test* 200 403 401 403 000 000"

	exits 0 drive changeable "create=sleep 1000" start read=api.example.test apply
	contains "$output" "started with no secret or read-only rule"
}

@test "an open connection ends when its key is withdrawn, and stays if it is not" {
	local wait='until grep -q first /tmp/out; do sleep 0.02; done'
	local stream=("secret=KEY@api.example.test" read=second.example.test "create=sleep 1000" start
		"exec=curl -sN $URL/events >/tmp/out && tail -2 /tmp/out || echo cut" "exec=$wait" reap)
	prints "data: second" drive "${stream[@]}" secret=KEY@api.example.test apply \
		"exec=curl -s $URL/events/next" reap reap
	prints cut drive "${stream[@]}" read=api.example.test apply reap
}

@test "a workspace keeps its secret through a change of rules, and drops it without its fork" {
	local try=(-- sh -c "$CURL $URL/private/hello")
	cp "$SBX_BUILD/sbx-files" "$SBX_TESTS/bin"
	rt workspace start first --disk 16M "${SECRET[@]}"
	unset KEY
	rt workspace network first "${SECRET[@]}" --allow-read api.example.test
	rt workspace fork first second
	prints welcome rt workspace exec first "${try[@]}"
	rt workspace network first --allow-read api.example.test
	prints "who are you?" rt workspace exec first "${try[@]}"
	rt workspace stop first
	prints welcome rt workspace exec second "${try[@]}"
	exits 1 grep -rsF "$VALUE" "$STATE"
	rt workspace stop second
}
