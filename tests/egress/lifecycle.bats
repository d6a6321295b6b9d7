# The gateway's processes, and profiles with rules under `create`, `exec` and pods.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

readonly RULES='{"network": {"allow": ["a.example.test", "203.0.113.10:7"]}}'

fetch() {
	rt exec "${1:-c}" wget -q -O - http://a.example.test/
}

# stand_in SCRIPT: the runtime starts that in place of its gateway.
stand_in() {
	install -D "$RUNTIME" "$T/bin/sbx-runtime"
	RT[0]=$T/bin/sbx-runtime
	printf '#!/bin/bash\n%s\n' "$1" >"$T/bin/sbx-egress"
	chmod +x "$T/bin/sbx-egress"
}

@test "a container gets its profile's rules, in exec too, and its report has the refusals" {
	profile "$RULES"
	create
	prints outside fetch
	rt start c
	prints outside fetch
	refuses "Connection refused" rt exec c wget -q -O - "http://$OTHER/"
	rt delete --force c
	exits 0 rt report c
	denied "tcp $OTHER 80 not_listed"
	holds '.connections[0].count == 2'
	eventually no_gateway
}

@test "a container with no rules gets no gateway, no address and no nftables" {
	start
	no_gateway
	prints "" nsenter --net --target "$(state_of pid)" nft list ruleset
	refuses "Network is unreachable" rt exec c wget -q -O - "http://$LISTED/"
}

@test "the gateway has no privilege, and the parser has a filter and one descriptor" {
	profile "$RULES"
	start
	id=$((0x6fc00000 + $(pgrep -x sbx-egress)))
	for name in sbx-egress sbx-egress-read; do
		prints "$id $id $id $id 0000000000000000 1" \
			sed -nE 's/^(Uid|CapPrm|NoNewPrivs)://p' "/proc/$(pgrep -x "$name")/status"
	done
	parser=$(pgrep -x sbx-egress-read)
	equal "$(awk '/^Seccomp_filters/ { print $2 }' "/proc/$parser/status")" \
		$(($(awk '/^Seccomp_filters/ { print $2 }' /proc/self/status) + 1))
	equal "$(find "/proc/$parser/fd" -mindepth 1 | wc -l)" 1
}

@test "the user of one gateway can neither signal nor read another gateway" {
	profile "$RULES"
	start first
	start second
	read -r own second < <(pgrep --runstates D,R,S -x sbx-egress | xargs)
	id=$(awk '/^Uid/ { print $2 }' "/proc/$own/status")
	as_gateway=(setpriv --reuid "$id" --regid "$id" --clear-groups)
	exits 0 "${as_gateway[@]}" kill -0 "$own"
	refuses "not permitted" "${as_gateway[@]}" kill -0 "$second"
	refuses "Permission denied" "${as_gateway[@]}" cat "/proc/$second/environ"
}

@test "if the gateway, the parser or the monitor dies, nothing gets out" {
	profile "$RULES"
	for name in sbx-egress sbx-egress-read sbx-monitor; do
		start
		prints hello rt exec c sh -c "nc $LISTED 7 </dev/null"
		kill -KILL "$(pgrep --runstates D,R,S -x "$name")"
		eventually no_gateway
		forget
		refuses "Connection refused" rt exec c nc "$LISTED" 7
		refuses "bad address" fetch
		equal "$(arrivals) $(seen)" "0 "
		rt delete --force c
	done
}

@test "a flood of refusals does not keep a container from its deadline" {
	box --timeout 1 --allow a.example.test "
		exec 2>/dev/null
		while :; do : >/dev/tcp/$OTHER/7; : >/dev/tcp/b.example.test/7; done"
	holds '.verdict == "timeout"'
}

@test "a pod shares one gateway, and a container with other rules may not join it" {
	policy "{\"profiles\": {\"test\": $RULES, \"wide\": {\"network\": {\"allow\": [\"public\"]}}}}"
	PROFILE="test" start first
	config '(.linux.namespaces[] | select(.type == "network")).path = $path' \
		--arg path "/proc/$(state_of pid first)/ns/net"
	PROFILE="test" start second
	prints outside fetch second
	prints 1 pgrep --count --runstates D,R,S -x sbx-egress
	for PROFILE in strict wide; do
		refuses "the same network rules" rt create --bundle "$B" third
	done
}

@test "a pod's search domains are answered, and are not reported as refusals" {
	profile "$RULES"
	printf '%s\n' 'nameserver 198.51.100.10' 'search ns.svc.example.test' 'options ndots:5' >"$T/resolv"
	config '.mounts += [{type: "bind", source: $file, destination: "/etc/resolv.conf",
		options: ["bind", "ro"]}]' --arg file "$T/resolv"
	prints outside inside 'wget -q -O - http://a.example.test/'
	exits 0 rt report once
	denied
}

@test "a bad rule is refused by name, also by explain, which shows good ones" {
	refuses 'rule "https://a.example.test": a rule is not a URL' \
		rt sandbox --allow https://a.example.test -- true
	equal "$status" 125
	profile '{"network": {"allow": ["a.example.test", "203.0.113.10/24"]}}'
	refuses 'rule "203.0.113.10/24": that range begins at 203.0.113.0' rt explain --bundle "$B"
	create_fails 'rule "203.0.113.10/24"'
	profile "$RULES"
	exits 0 rt explain --json --bundle "$B"
	holds '.applied.network == "loopback; allow a.example.test 203.0.113.10:7"'
}

@test "a profile's deny rules hold against --allow" {
	profile '{"network": {"deny": ["a.example.test"]}}'
	says "unresolved hello there" --allow '*.example.test:7' \
		'client echo a.example.test 7; client echo b.example.test 7'
}

@test "if the rules cannot be enforced, the container is not made" {
	profile '{"network": {"allow": ["a.example.test"], "proxy": "http://missing.example.test:3128"}}'
	create_fails "the proxy's name, missing.example.test, does not resolve"

	profile "$RULES"
	stand_in "exit 1"
	create_fails "sbx-egress ended at once"
	chmod -x "$T/bin/sbx-egress"
	create_fails "run $T/bin/sbx-egress: permission denied; install it with the runtime"
}

@test "a gateway that fails does not wait for a parser that was slow to give up root" {
	profile '{"network": {"allow": ["a.example.test"], "proxy": "http://missing.example.test:3128"}}'
	stand_in "exec strace -D -f -o /dev/null -e inject=close_range:delay_enter=300ms:when=1 \
		$SBX_TESTS/bin/sbx-egress"
	create_fails "does not resolve"
}

# bats test_tags=release
@test "a gateway that hangs, at its start or its end, does not hold the runtime up" {
	profile "$RULES"
	script "touch /tmp/running; read -r _"
	mkfifo input
	background eval 'rt run --bundle "$B" c <>input'
	eventually rt exec c test -e /tmp/running
	kill -STOP "$(pgrep --runstates D,R,S -x sbx-egress)"
	echo >input
	wait "$!"

	stand_in "exec sleep 1000"
	create_fails "sbx-egress was not ready after 20 s"
}

@test "doctor tries a gateway, and requires one only for a profile with rules" {
	local check='.checks[] | select(.name == "allow-lists")'
	capture rt doctor --json
	holds "$check | .enforced and (.required | not)"
	capture setpriv --reuid 1000 --regid 1000 --clear-groups "${RT[@]}" doctor --json
	holds "$check | .enforced"
	profile "$RULES"
	stand_in "exit 1"
	exits 1 rt doctor --json
	holds "$check | .required and (.enforced | not) and (.fix | test(\"by hand\"))"
}
