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
	holds '(.[0].error | test("start it with --allow")) and all(.stdout == "")'
}
