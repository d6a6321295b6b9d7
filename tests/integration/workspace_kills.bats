# SIGKILL for each of a workspace's processes on the host, at moments that $SBX_SEED chooses.
# shellcheck disable=SC2016,SC2154
load helpers
load workspace_helpers

readonly ROUNDS=${SBX_ROUNDS:-6}

# LeakSanitizer checks from a process of the same name, and spins for ever if that one is killed.
export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0

# pause_up_to MICROSECONDS
pause_up_to() {
	sleep "$(printf '0.%06d' $(((RANDOM * 32768 + RANDOM) % $1)))"
}

# Uploads numbered files until the file "enough" exists, and lists those that were acknowledged.
upload_and_note() {
	local n=$1
	until [[ -e enough ]]; do
		if ws cp data "w:$((++n))" 2>last_error; then
			echo "$n" >>acknowledged
		fi
		ws cp data w:replaced 2>/dev/null || true
		within true 2>/dev/null || true
	done
}

# kill_one NAME: kills the newest of this test's processes that is called so, if there is one.
kill_one() {
	kill -KILL "$(pgrep -nx "$1")" 2>/dev/null || true
}

@test "killing clients and the processes of calls loses no acknowledged file" {
	local round
	RANDOM=${SBX_SEED:-1}
	head -c 300000 /dev/urandom >data
	ws start w
	ws cp data w:replaced
	background upload_and_note 0
	for ((round = 0; round < ROUNDS * 3; round++)); do
		pause_up_to 30000
		kill_one sbx-runtime
		pause_up_to 30000
		kill_one sbx-call
	done
	eventually test -s acknowledged || fail "$(<last_error)"
	touch enough
	wait $!
	equal "$(ws exec w -- xargs md5sum replaced <acknowledged | cut -c-32 | sort -u)" "$(md5sum <data | cut -c-32)"
	eventually exits 1 serves_files
	ws stop w
	nothing_left
}

all_is_gone() {
	rt gc >/dev/null
	[[ -z $(ls "$STATE.workspaces" 2>/dev/null) ]] && TIMEOUT_S=0 nothing_left
}

@test "nothing is left after gc, whenever start or its supervisor is killed" {
	local round victims=(sbx-runtime sbx-workspace sbx-monitor)
	RANDOM=${SBX_SEED:-1}
	for ((round = 0; round < ROUNDS * 2; round++)); do
		"${RT[@]}" workspace start w --publish 8080:80 2>/dev/null 3>&- &
		pause_up_to 30000
		kill_one "${victims[round % 3]}"
		wait $! || true
		ws stop w 2>/dev/null || true
		eventually all_is_gone
	done
}

@test "a workspace whose supervisor is killed ends, and is listed until stop or gc" {
	local command
	for command in "workspace stop w" gc; do
		ws start w
		within 'sleep 1000 &'
		ws cell w --language bash <<<'true'
		background ws exec w sleep 1001 2>err
		eventually running "sleep 1001"
		kill_one sbx-workspace
		exits 125 wait $!
		contains "$(<err)" "has ended"
		eventually no_process_left
		holds '.[0].state == "stopped"' "$(ws list --json)"
		refuses "its supervisor was killed" within true
		# shellcheck disable=SC2086
		rt $command
		no_workspace
		nothing_left
	done
}
