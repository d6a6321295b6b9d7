# Extends the mock network with payload/api.py, for the tests of secrets and read-only rules.
# shellcheck disable=SC2034,SC2154
# shellcheck source=tests/egress/helpers.bash
. "$BATS_TEST_DIRNAME/../egress/helpers.bash"

API=203.0.113.30 URL=https://api.example.test
VALUE=made-up-3fQ9xLw72ZrT0bVn5KdY8 PLACEHOLDER=sbx-secret-KEY-placeholder
SECRET=(--secret KEY@api.example.test)

# certify NAME ISSUER DAYS EXTENSION: writes NAME.pem, for the key of the servers.
certify() {
	openssl x509 -new -subj "/O=$1" -force_pubkey server.pub -CA "$2.pem" -CAkey "$2.key" \
		-days "$3" -extfile <(echo "$4") -out "$1.pem"
}

make_certificates() {
	local name names="subjectAltName=DNS:*.example.test,IP:$API"
	for name in root stranger; do
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
			-subj "/O=$name" -keyout "$name.key" -out "$name.pem" 2>/dev/null
	done
	openssl ecparam -name prime256v1 -genkey -noout -out server.key
	openssl pkey -in server.key -pubout -out server.pub
	cp server.key middle.key
	certify middle root 2 basicConstraints=critical,CA:TRUE
	certify server middle 2 "$names"
	cat middle.pem >>server.pem
	certify expired.example.test root -1 "$names"
	certify untrusted.example.test stranger 2 "$names"
	certify misnamed.example.test root 2 subjectAltName=DNS:api.example.test
}

setup_file() {
	start_world
	mkdir "$WORLD/certificates"
	(cd "$WORLD/certificates" && make_certificates)
	in_world ip address add "$API/24" dev far
	(cd "$WORLD" && exec nsenter --net --target "$(<pid)" python3 "$SBX_TESTS/payload/api.py" \
		"$VALUE") >"$SBX_TESTS/api.err" 2>&1 3>&- &
	echo $! >"$WORLD/api.pid"
	eventually test -e "$WORLD/api.log" || fail "$(<"$SBX_TESTS/api.err")"
}

teardown_file() {
	kill "$(<"$WORLD/api.pid")" "$(<"$WORLD/pid")"
}

setup() {
	common_setup
	forget
	: >"$WORLD/api.log"
	jq -n --arg api "$API" '[("api", "second", "expired", "untrusted", "misnamed") |
		{ key: "\(.).example.test", value: [$api] }] | from_entries' >"$WORLD/zone.json"
	export KEY=$VALUE SSL_CERT_FILE=$WORLD/certificates/root.pem SBX_SNAPSHOT_DIR=$T/snapshots
}

# requests FILTER: prints the result of the jq FILTER for each request that the API has had.
requests() {
	jq -r "$1" "$WORLD/api.log"
}

# Asserts that no request has brought the key to the API.
key_stayed() {
	lacks "$(<"$WORLD/api.log")" "$VALUE"
}
