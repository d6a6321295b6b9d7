# Real clients behind the allow-list of the profile "listed", under `sandbox` and each engine.
# shellcheck disable=SC2016,SC2034

load helpers

readonly EGRESS=$BATS_TEST_DIRNAME/../egress WORLD=$BATS_FILE_TMPDIR/world
readonly CLIENTS=(curl git pip npm chromium) PRINTED=(outside outside git pip npm outside)

setup_file() {
	"$EGRESS/world" "$WORLD" &>"$WORLD.log" 3>&- &
	eventually test -e "$WORLD/pid"
	"$EGRESS/payload/publish" "$WORLD/www"
	echo 203.0.113.10 {www,pip,npm,apt,unlisted}.example.test >>/etc/hosts
	import_image host-tools
	import_image debian
	docker network create sbx-test-egress
}

teardown_file() {
	docker network rm sbx-test-egress
	kill "$(<"$WORLD/pid")"
	[[ ! -e $WORLD/api.pid ]] || kill "$(<"$WORLD/api.pid")"
}

setup() {
	RUNTIME=sbx-listed
}

@test "sandbox: curl, git, pip, npm and Chromium reach listed hosts" {
	run -0 sbx-runtime --profile listed sandbox --ro-bind "$EGRESS/payload/use:/use" \
		--ro-bind "$WORLD/cert.pem:/cert.pem" -- /use "${CLIENTS[@]}"
	# Chromium also looks up its maker's servers, and the runtime warns of each refusal.
	same "$(grep -v '^sbx-runtime: warning: refused to look up' <<<"$output")" "${PRINTED[@]}"
}

@test "docker: curl, git, pip, npm and Chromium reach listed hosts" {
	IMAGE=host-tools:test run -0 once --volume /usr:/usr:ro --network sbx-test-egress \
		--volume "$EGRESS/payload/use:/use:ro" --volume "$WORLD/cert.pem:/cert.pem:ro" \
		-- /use "${CLIENTS[@]}"
	same "$output" "${PRINTED[@]}"
}

@test "docker: apt installs from the profile's mirror, in exec too" {
	id=$(IMAGE=debian:test idle)
	run -0 engine exec "$id" sh -ec 'apt-get update; apt-get install --yes answer'
	has "$output" "http://apt.example.test/debian" "Setting up answer"
}

# Starts payload/api.py with the key of the profile "keyed", and makes the host trust its certificate.
start_api() {
	local far=(nsenter --net --target "$(<"$WORLD/pid")")
	echo "$1" >/run/sbx-test-key
	echo 203.0.113.30 api.example.test >>/etc/hosts
	cat "$WORLD/cert.pem" >>/etc/ssl/certs/ca-certificates.crt
	install -D "$WORLD/cert.pem" "$WORLD/certificates/server.pem"
	install "$WORLD/key.pem" "$WORLD/certificates/server.key"
	"${far[@]}" ip address add 203.0.113.30/24 dev far
	"${far[@]}" env -C "$WORLD" python3 "$EGRESS/payload/api.py" "$1" &>"$WORLD/api.err" 3>&- &
	echo $! >"$WORLD/api.pid"
	eventually test -e "$WORLD/api.log"
}

@test "docker: a profile's secret and read-only rule hold, in exec too" {
	RUNTIME=sbx-keyed
	start_api made-up-key
	id=$(IMAGE=host-tools:test idle --volume /usr:/usr:ro --env KEY=from-docker)
	run -0 engine exec "$id" sh -ec 'echo "$KEY"
		curl -sS -u "agent:$KEY" https://api.example.test/private/hello
		curl -sS https://www.example.test/
		curl -so /dev/null -w "%{http_code}" -d data https://www.example.test/'
	same "$output" sbx-secret-KEY-placeholder welcome outside 403
}

# only_listed [OPTION...]
only_listed() {
	: >"$WORLD/seen"
	id=$(engine run --detach "$@" "$IMAGE" sh -c '
		for host in www.example.test unlisted.example.test 203.0.113.10; do
			wget -q -O - "http://$host/" 2>/dev/null || echo refused
		done')
	engine wait "$id"
	same "$(engine logs "$id")" outside refused refused
	same "$(<"$WORLD/seen")" "http www.example.test /"
	same "$(sbx-runtime report "$id" | jq -r '.denied[] | select(.kind == "network") |
		"\(.host) \(.port)"')" "unlisted.example.test 53" "203.0.113.10 80"
}

@test "docker: only listed hosts are reached on any network, and the report has the rest" {
	for network in bridge none sbx-test-egress; do
		only_listed --network "$network"
	done
	# It would get the host's file, with the mocks' real address in it.
	touch "$BATS_TEST_TMPDIR/hosts"
	only_listed --network host --volume "$BATS_TEST_TMPDIR/hosts:/etc/hosts"
}

@test "podman: only listed hosts are reached, also from a pod" {
	ENGINE=podman
	only_listed --no-hosts
	podman --runtime sbx-listed pod create --name egress --no-hosts
	run podman --runtime sbx-listed run --rm --pod egress "$IMAGE" wget -q -O - http://www.example.test/
	podman pod rm --force --time 0 egress
	same "$output" outside
}
