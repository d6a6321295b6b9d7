# Loopback only, whatever the engine wires.  "Outside" is a pair of servers on this machine, which
# runc's containers reach and which must see nothing of ours.
# shellcheck disable=SC2016,SC2317

load helpers

setup_file() {
	local -A hosts=([docker]=1 [podman]=2)
	export OUTSIDE=192.0.2.${hosts[$ENGINE]} PORT=1808${hosts[$ENGINE]} NETWORK=sbx-test-$ENGINE
	export SEEN=$BATS_FILE_TMPDIR/seen
	ip address add "$OUTSIDE/32" dev lo
	python3 "$PAYLOAD/servers.py" "$OUTSIDE" "$BATS_FILE_TMPDIR" &>"$SEEN.log" 3>&- &
	export SERVERS=$!
	eventually test -e "$SEEN"
	engine network create "$NETWORK"
}

teardown_file() {
	kill "$SERVERS"
	ip address delete "$OUTSIDE/32" dev lo
	engine network rm "$NETWORK"
}

readonly SERVE='echo inside >/tmp/index.html; httpd -h /tmp'
readonly REACH='
	wget -q -O - "http://$1/" 2>&1 | sed "s/.*: //"
	if nslookup -type=a secret.example.test. 2>&1 | grep -q "^Address: $1$"; then
		echo resolved
	else
		echo unresolved
	fi'

# sealed SCENARIO: the function runs its arguments in a container.
sealed() {
	: >"$SEEN"
	same "$("$1" sh -c "$REACH" - "$OUTSIDE")" "Network is unreachable" unresolved
	same "$(cat "$SEEN")" ""

	same "$(RUNTIME=runc "$1" sh -c "$REACH" - "$OUTSIDE")" outside resolved
	has "$(cat "$SEEN")" tcp secret
}

@test "$ENGINE: the default network leads nowhere" {
	scenario() { once --dns "$OUTSIDE" -- "$@"; }
	sealed scenario
}

@test "$ENGINE: a user-defined network leads nowhere, nor does the engine's resolver" {
	scenario() { once --network "$NETWORK" --dns "$OUTSIDE" -- "$@"; }
	[[ $ENGINE != docker ]] || has "$(scenario cat /etc/resolv.conf)" "nameserver 127.0.0.11"
	sealed scenario
}

@test "$ENGINE: --network host leads nowhere" {
	scenario() { once --network host --dns "$OUTSIDE" -- "$@"; }
	sealed scenario
}

@test "$ENGINE: exec leads nowhere" {
	scenario() { engine exec "$(idle --network "$NETWORK" --dns "$OUTSIDE")" "$@"; }
	sealed scenario
}

@test "$ENGINE: network connect gives a running container nothing" {
	scenario() {
		local id
		id=$(idle --dns "$OUTSIDE")
		engine network connect "$NETWORK" "$id"
		engine exec "$id" "$@"
	}
	sealed scenario
}

@test "$ENGINE: sharing the network of one of runc's containers leads nowhere" {
	scenario() { once --network "container:$(RUNTIME=runc idle --dns "$OUTSIDE")" -- "$@"; }
	sealed scenario
}

# Docker 28 does this to every container.  Podman's `init` stops at the same point.
# bats test_tags=podman
@test "$ENGINE: wiring between create and start leads nowhere" {
	scenario() {
		local id pid
		id=$(engine create --network none -v "$BATS_TEST_TMPDIR/resolv.conf:/etc/resolv.conf" \
			"$IMAGE" "$@")
		engine init "$id" >/dev/null
		pid=$(inspect "$id" '{{.State.Pid}}')
		ip link add "late-$RUNTIME" up type veth peer eth0 netns "$pid"
		ip route add 198.51.100.2 dev "late-$RUNTIME"
		nsenter --target "$pid" --net ip -batch - <<-BATCH
			address add 198.51.100.2/32 dev eth0
			link set eth0 up
			route add default dev eth0
		BATCH
		engine start --attach "$id"
		ip link delete "late-$RUNTIME" 2>/dev/null
	}
	echo "nameserver $OUTSIDE" >"$BATS_TEST_TMPDIR/resolv.conf"
	sealed scenario
}

@test "$ENGINE: a server on port 80 answers to localhost and to the container's own name" {
	scenario() {
		local id
		id=$(idle)
		engine exec "$id" sh -c "$SERVE"
		engine exec "$id" sh -c 'for name in localhost $(hostname); do wget -q -O - $name; done'
	}
	as_with_runc scenario inside inside
}

@test "$ENGINE: sysctls and low ports hold in the sealed network" {
	prints 77 once --sysctl net.core.somaxconn=77 -- cat /proc/sys/net/core/somaxconn
	prints inside once --network host -- sh -c "$SERVE; wget -q -O - localhost"
	run ! once --sysctl net.ipv4.ip_unprivileged_port_start=1024 -- httpd
	has "$output" "Permission denied"
}

# bats test_tags=podman
@test "$ENGINE: a pod's containers share their loopback, and nothing else" {
	pod=$(engine --runtime sbx pod create)
	engine exec "$(idle --pod "$pod")" sh -c "$SERVE"
	same "$(once --pod "$pod" -- sh -c 'wget -q -O - localhost; ls /sys/class/net')" inside lo
	engine pod rm --force --time 0 "$pod"
}

@test "$ENGINE: /sys lists loopback alone" {
	prints lo once -- ls /sys/class/net
	prints lo once --network host -- ls /sys/class/net
	has "$(RUNTIME=runc once -- ls /sys/class/net)" eth0
}

@test "$ENGINE: containers that share a network share their loopback, and no others do" {
	id=$(idle)
	engine exec "$id" sh -c "$SERVE -p 8080"
	prints inside once --network "container:$id" -- wget -q -O - localhost:8080

	id=$(idle --network host)
	engine exec "$id" sh -c "$SERVE -p 8080"
	run ! once --network host -- wget -q -O - localhost:8080
	has "$output" "Connection refused"
}

@test "$ENGINE: a published port answers only under a profile with \"network\": \"engine\"" {
	fetch() { timeout 10 busybox wget -q -O - "127.0.0.1:$PORT"; }
	id=$(RUNTIME=sbx-published idle --publish "127.0.0.1:$PORT:8080")
	engine exec "$id" sh -c "$SERVE -p 8080"
	eventually prints inside fetch
	# shellcheck disable=SC2046
	prints "open: interfaces" engine exec "$id" probe $(host_namespaces)
	remove_containers

	id=$(idle --publish "127.0.0.1:$PORT:8080")
	engine exec "$id" sh -c "$SERVE -p 8080"
	run ! fetch
}
