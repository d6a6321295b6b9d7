# `serve`: its socket, its clients, and its end.  For what a request gets, see batch.bats.
# shellcheck disable=SC2016,SC2154
load helpers

teardown() {
	[[ ! ${server:-} ]] || stop_server || true
	common_teardown
}

start_server() {
	background "${RT[@]}" ${PROFILE:+--profile "$PROFILE"} serve "${AT_LEVEL[@]}" --socket "$T/socket" "$@" 2>>"$T/log"
	server=$!
	eventually connects
}

stop_server() {
	local pid=$server
	server=
	kill "$pid" && wait "$pid"
}

# client CODE: Python with connect(), send(), receive() and run(), which speak in bash scripts.
client() {
	timeout "$TIMEOUT_S" python3 -c "
import json, socket
def connect():
    s = socket.socket(socket.AF_UNIX); s.connect('socket'); s_lines[s] = s.makefile('rb'); return s
def send(s, code, **more):
    request = dict(code_script=code, language='bash', timeout_seconds=30) | more
    s.sendall(json.dumps(request).encode() + b'\n')
def receive(s): return json.loads(s_lines[s].readline())
def run(s, code, **more): send(s, code, **more); return receive(s)
s_lines = {}
$1"
}

connects() {
	[[ -S socket ]] && client 'connect()' 2>/dev/null
}

# Counts the sandboxes, apart from the template's.
sandboxes_are() {
	local all templates
	all=$(find "$STATE" -mindepth 1 -maxdepth 1 | wc -l)
	templates=$(grep -ls SBX_TEMPLATE "$STATE"/*/state.json | wc -l)
	((all - templates == $1))
}

sleeper_is() {
	[[ $(pgrep -cfx 'sleep 1234' || true) == "$1" ]]
}

# Leaves a client waiting for a run that never ends by itself.  Its result goes to $T/result.
start_sleeper() {
	printf '%s\n' '{"code_script": "sleep 1234", "language": "bash", "timeout_seconds": 30}' >request
	background python3 -c "
import socket
s = socket.socket(socket.AF_UNIX); s.connect('socket'); s.sendall(open('request', 'rb').read())
print(s.makefile().readline())" >result
	eventually sleeper_is 1
}

@test "the socket is its owner's alone, and goes with the server and its sandboxes" {
	umask 0
	start_server --warm 2
	prints 'socket 600' stat -c '%F %a' socket
	eventually sandboxes_are 2
	prints 42 client 'print(run(connect(), "print(6*7)", language="python")["stdout"])'
	stop_server
	[[ ! -e socket ]]
	sandboxes_are 0
}

@test "a socket in use and a file are refused, and a killed server's socket is replaced" {
	start_server --warm 0
	refuses 'in use' rt serve --socket socket
	echo precious >file
	refuses 'not a socket' rt serve --socket file
	prints precious cat file
	refuses 'no such file' rt serve --socket missing/socket
	refuses '--socket PATH' rt serve
	kill -KILL "$server"
	start_server --warm 0
	prints 1 client 'print(run(connect(), "echo 1")["stdout"])'
}

# bats test_tags=levels
@test "lines come in any pieces and are answered in order, also after a half-close" {
	start_server --warm 1
	prints "['a', None, 'b', 'c']" client '
s = connect()
send(s, "sleep 0.3", id="a"); s.sendall(b"{]\n"); send(s, "true", id="b")
for byte in b"{\"id\": \"c\", \"code_script\": \"1\"}": s.send(bytes([byte]))
s.shutdown(socket.SHUT_WR)
print([json.loads(line).get("id") for line in s_lines[s]])'
}

@test "time spent waiting in the pool is not the request's" {
	profile '{"extends": "strict", "max_limits": {"timeout": 4}}'
	start_server --warm 1
	sleep 4.2
	exits 0 client 'print(json.dumps(run(connect(), "1", language="python", timeout_seconds=4)))'
	holds '.verdict == "exited" and .usage.wall_ms < 4000'
}

@test "a client that leaves has its run killed, and others are served meanwhile" {
	start_server --warm 0
	start_sleeper
	local leaver=$!
	prints 1 client 'print(run(connect(), "echo 1")["stdout"])'
	sleeper_is 1
	kill "$leaver"
	TIMEOUT_S=20 eventually sleeper_is 0
	eventually sandboxes_are 0
}

@test "no more than --jobs run at once" {
	start_server --warm 2 --jobs 1
	prints 'True' client '
import time
a, b = connect(), connect()
started = time.monotonic()
send(a, "sleep 0.5"); send(b, "sleep 0.5"); receive(a); receive(b)
print(time.monotonic() - started >= 1)'
}

@test "a client that does not read is not read from, and holds up nobody else" {
	start_server --warm 0
	prints 'held 1' client '
s = connect(); s.settimeout(1)
try:
    for _ in range(1000): s.sendall(b"x\n" * 10000)
except TimeoutError: print("held")
print(run(connect(), "echo 1")["stdout"])'
}

@test "a killed server leaves no sandbox, nor do killed workers" {
	start_server --warm 2
	start_sleeper
	kill -KILL "$server"
	TIMEOUT_S=20 eventually sleeper_is 0
	eventually sandboxes_are 0

	start_server --warm 1
	start_sleeper
	local waiter=$! id
	id=$(grep -om1 'sandbox-[0-9a-f]*' "/proc/$(pgrep -fx 'sleep 1234')/cgroup")
	[[ -d $STATE/$id ]]
	eventually sandboxes_are 3
	pkill -KILL --parent "$(pgrep --parent "$server" -x sbx-spawner)"
	wait "$waiter"
	holds '.verdict == "error" and (.error | test("killed"))' "$(<result)"
	TIMEOUT_S=20 eventually sleeper_is 0
	eventually test ! -e "$STATE/$id"
	prints 1 client 'print(run(connect(), "echo 1")["stdout"])'

	# A worker leaves files for gc if it is killed while its sandbox has no monitor: before the
	# start, or after the template's death has ended it.
	stop_server
	eventually no_process_left
	rt gc >/dev/null
}

@test "--until-eof ends the server with its standard input" {
	mkfifo lifeline
	background sh -c 'exec "$@" <lifeline' - "${RT[@]}" serve --socket socket --until-eof --warm 0
	exec 5>lifeline
	eventually connects
	exec 5>&-
	wait "$!"
	[[ ! -e socket ]]
}

@test "a reception that has been stopped does not keep the server from ending" {
	local reception
	start_server --warm 0
	reception=$(pgrep --parent "$server" --exact sbx-reception)
	kill -STOP "$reception"
	kill "$server"
	if ! eventually test ! -e "/proc/$reception"; then
		kill -CONT "$reception" # or teardown would wait too
		return 1
	fi
	wait "$server"
}

@test "requests and clients leave no descriptor, process or sandbox behind" {
	footprint() {
		echo "$(find "/proc/$server/fd" "/proc/$(pgrep --parent "$server" -x sbx-spawner)/fd" | wc -l)" \
			"$(pgrep -c '^sbx-[wm]')"
	}
	is_back() {
		sandboxes_are 0 && [[ $(footprint) == "$before" ]]
	}
	start_server --warm 0 --no-fork
	client 'run(connect(), "1", language="python")'
	eventually sandboxes_are 0
	eventually eval '! pgrep "^sbx-[wm]" >/dev/null'
	before=$(footprint)
	client '
for i in range(20):
    s = connect()
    assert run(s, "touch a", collect=["a"])["files"]
    assert run(s, "", id=i)["id"] == i
    send(s, "sleep 100"); s.shutdown(socket.SHUT_RDWR)'
	eventually is_back
}

@test "512 clients are served under a limit of 1024 descriptors" {
	RT=(prlimit --nofile=1024 "${RT[@]}")
	start_server --warm 0 --no-fork
	prints '1 2' client '
clients = [connect() for _ in range(512)]
print(run(clients[-1], "echo 1")["stdout"], run(clients[0], "echo 2")["stdout"])'
}

@test "a passing shortage of descriptors costs a request, and not the server" {
	start_server --warm 0 --no-fork
	prints 'error 2' client "
import os, resource
s = connect(); run(s, ':')
limits = resource.prlimit($server, resource.RLIMIT_NOFILE)
used = {int(name) for name in os.listdir('/proc/$server/fd')}
resource.prlimit($server, resource.RLIMIT_NOFILE, (min(set(range(99)) - used), limits[1]))
waiting = connect()
print(run(s, 'echo 1')['verdict'])
resource.prlimit($server, resource.RLIMIT_NOFILE, limits)
print(run(waiting, 'echo 2')['stdout'])"
}

@test "a server keeps the policy that it started with" {
	profile '{"max_limits": {"pids": 77}}'
	start_server --warm 0
	policy 'not JSON'
	prints '77 77' client '
s, code = connect(), "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max"
print(run(s, code)["stdout"], run(s, code, args=["cold"])["stdout"])'
}

# Prints the MiB of private and shared memory that a process and its descendants have mapped, and
# that they hold in memfds.
mib_held_by() {
	python3 - "$1" <<-'EOF'
		import pathlib, sys
		def held(pid):
		    proc = pathlib.Path("/proc", pid)
		    kib = int((proc / "status").read_text().split("RssAnon:")[1].split()[0])
		    files = [fd for fd in (proc / "fd").iterdir() if "memfd:" in str(fd.readlink())]
		    children = (proc / "task" / pid / "children").read_text().split()
		    return kib * 1024 + sum(fd.stat().st_size for fd in files) + sum(map(held, children))
		print(held(sys.argv[1]) >> 20)
	EOF
}

# bats test_tags=release
@test "results that are not read are held as the program wrote them, not as JSON" {
	start_server --warm 0 --no-fork --jobs 4
	background client '
import os, time
s = connect()
for _ in range(4): send(s, "head -c 4M /dev/zero")
s.recv(1, socket.MSG_PEEK); open("first", "w")
while not os.path.exists("measured"): time.sleep(0.02)
print([len(receive(s)["stdout"]) >> 20 for _ in range(4)])' >result
	eventually test -e first
	eventually sandboxes_are 0
	# Each worker has its 4 MiB twice.  As JSON, they would be 24 MiB.
	(($(eventually mib_held_by "$server") < 4 * 12))
	touch measured
	wait "$!"
	prints '[4, 4, 4, 4]' cat result
}

@test "at a bound of the server's memory, clients that have stalled give way" {
	start_server --warm 0 --no-fork
	prints '1 100000 True' client '
import select
stalled = [connect() for _ in range(8)]
for s in stalled: s.sendall(b" " * 1000000)  # more than the socket holds, so the server has read some
print(run(connect(), "echo 1")["stdout"])
print(run(connect(), "wc -c", stdin="x" * 100000)["stdout"])
print(bool(select.select(stalled, [], [], 0)[0]))'
}

# bats test_tags=release
@test "no request starts while 256 MiB of results are unread, until their clients give way" {
	start_server --warm 0 --no-fork --max-output 100m
	prints '1 True' client '
import select
stalled = [connect() for _ in range(3)]
for s in stalled: send(s, "head -c 90M /dev/zero")
for s in stalled: s.recv(1, socket.MSG_PEEK)
print(run(connect(), "echo 1")["stdout"])
hangups = select.poll()
for s in stalled: hangups.register(s, 0)
print(bool(hangups.poll(0)))'
}
