# A container as a service: socket activation (LISTEN_FDS) and readiness (NOTIFY_SOCKET).
# shellcheck disable=SC2016,SC2154
load helpers

# activated COUNT ARGUMENT...: runs the runtime as a service manager does that passes descriptors.
activated() {
	LISTEN_FDS=$1 bash -c 'LISTEN_PID=$$ exec "$@"' - "${RT[@]}" ${PROFILE:+--profile "$PROFILE"} "${@:2}"
}

# manager [ADDRESS]: starts a service manager's socket, and exports NOTIFY_SOCKET.
manager() {
	export NOTIFY_SOCKET=${1:-$T/manager.sock}
	background "$ROOTFS/bin/probe" manager "$NOTIFY_SOCKET" >>"$T/manager.out"
	received listening
}

has_received() {
	equal "$(xargs <"$T/manager.out")" "$1"
}

# received TEXT: waits until the manager has got exactly TEXT since the last call.
received() {
	eventually has_received "$1"
	: >"$T/manager.out"
}

@test "LISTEN_FDS passes descriptors, before the preserved ones" {
	echo one >one
	echo two >two
	config '.process.env += ["LISTEN_FDS=9", "LISTEN_PID=9"]'
	script 'env | grep ^LISTEN | sort; cat <&3; cat <&4; cat <&5 || echo closed'
	for PROFILE in oci strict; do
		LISTEN_FDNAMES=web prints "LISTEN_FDNAMES=web LISTEN_FDS=1 LISTEN_PID=1 one two closed" \
			activated 1 run --preserve-fds 1 --bundle "$B" c 3<one 4<two 5<one
	done
	refuses "LISTEN_FDS is 2" activated 2 run --bundle "$B" c 3<one 4<&-
	refuses "LISTEN_FDS" activated many run --bundle "$B" c
}

@test "LISTEN_PID is the program's pid, and an exec gets none of it" {
	config 'host_namespace("pid")'
	script 'echo $((LISTEN_PID - $$)); exec sleep 1000'
	PROFILE=oci
	: >"$T/detached"
	activated 1 create --bundle "$B" c >c.out 3<"$POLICY"
	rt start c
	eventually grep -qx 0 c.out
	prints "" rt exec c sh -c 'echo $LISTEN_FDS $LISTEN_PID'
}

@test "descriptors that were meant for another process are not passed" {
	LISTEN_FDS=1 LISTEN_PID=1 prints closed inside 'echo $LISTEN_FDS; cat <&3 || echo closed' 3<"$POLICY"
}

@test "start and run --detach wait for READY=1, and name init as the main process" {
	manager
	config 'user(1000) | .root.readonly = true'
	script 'probe notify STATUS=early; touch /dev/shm/before; probe notify READY=1; exec sleep 1000'
	for PROFILE in oci strict; do
		create
		rt start c
		received "READY=1 MAINPID=$(state_of pid) BARRIER=1+fd"
		prints "" rt exec c sh -c 'test -e /dev/shm/before && echo $NOTIFY_SOCKET'
		start d
		received "READY=1 MAINPID=$(state_of pid d) BARRIER=1+fd"
		delete_all
	done
}

@test "in the foreground the runtime is the main process, also for an abstract address" {
	manager "@sbx-manager"
	config 'user_namespace'
	mkdir -p "$ROOTFS/run/notify"
	script 'echo $NOTIFY_SOCKET; probe notify READY=1 READY=1'
	prints /run/notify/notify.sock bash -c 'echo $$ >pid; exec "$@"' - "${RT[@]}" run --bundle "$B" c
	received "READY=1 MAINPID=$(<pid)"
}

@test "nothing that a workload sends reaches the manager, and it cannot change the socket" {
	manager
	local hostile=$'MAINPID=1\nFDSTORE=1\nREADY=1\nEXTEND_TIMEOUT_USEC=9'
	"$ROOTFS/bin/probe" notify FDSTORE=1
	received FDSTORE=1+fd

	script "probe notify READY=1x READY=0 \"READY=1
\$(printf %5000s)\" \$(seq 500)
		rm \$NOTIFY_SOCKET || touch /run/notify/more || probe notify '$hostile'; exec sleep 1000"
	for PROFILE in oci strict; do
		start
		received "READY=1 MAINPID=$(state_of pid) BARRIER=1+fd"
		prints notify.sock rt exec c ls /run/notify
		delete_all
	done
}

@test "a workload that ends before it is ready is not reported as ready" {
	manager
	script 'probe notify STATUS=failing'
	start
	eventually has_status stopped
	"$ROOTFS/bin/probe" notify last
	received last+fd
}

@test "a NOTIFY_SOCKET that cannot be reached fails, and a sandbox ignores it" {
	NOTIFY_SOCKET=$T/none refuses "NOTIFY_SOCKET: connect" inside true
	NOTIFY_SOCKET=vsock:2:1 refuses "not a Unix socket" inside true
	NOTIFY_SOCKET=$T/none prints "" rt sandbox --rootfs "$ROOTFS" sh -c 'echo $NOTIFY_SOCKET'
	create
	NOTIFY_SOCKET=$T/none rt start c
}
