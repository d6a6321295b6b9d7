# sandbox: one command, with no bundle.
# shellcheck disable=SC2016,SC2154
load helpers

in_image() {
	rt sandbox --rootfs "$ROOTFS" "$@"
}

@test "the command runs as a non-root user at home in /sandbox, with streams passed through" {
	exits 3 rt sandbox -- sh -c 'cat; id -un; pwd; echo $HOME; echo to-stderr >&2; exit 3' <<<"to-stdin"
	equal "${output//$'\n'/ }/$stderr" "to-stdin sandbox /sandbox /sandbox/to-stderr"
	prints "0000000000000000 1 2" rt sandbox sh -c "$(status_fields CapBnd NoNewPrivs Seccomp)"
}

@test "/sandbox and /tmp are writable, executable and gone afterwards, and the rest is read-only" {
	prints "" rt sandbox sh -ec 'for d in /sandbox /tmp; do cp /bin/true $d/t; $d/t; done'
	prints "" rt sandbox find /sandbox /tmp -mindepth 1
	prints "/dev /dev/mqueue /dev/pts /dev/shm /sandbox /tmp" \
		rt sandbox sh -c 'cut -d" " -f5,6 /proc/self/mountinfo | grep " rw" | cut -d" " -f1 |
			grep -vxE "/dev/(null|zero|full|u?random|tty)" | sort'
}

@test "no home, secret, socket or variable of the host's is there" {
	local look='ls -d /root /home /run/* /var/lib/dpkg /etc/shadow /etc/ssh /etc/ssl/private /etc/machine-id
		find / \( -path /usr -o -path /proc -o -path /sys \) -prune -o -type s -print
		cat /proc/*/environ /proc/*/cmdline | grep -aoE "hunter[2]|/run/test[s]" | sort -u'
	SECRET=hunter2 prints "" rt sandbox sh -c "$look"

	# Control: the same search finds what is handed in.
	mkdir shared
	python3 -IS -c 'import socket; socket.socket(socket.AF_UNIX).bind("shared/socket")'
	SECRET=hunter2 prints "/home /home/socket hunter2" rt sandbox -e SECRET --ro-bind shared:/home sh -c "$look"
}

@test "a signal gives 128+N, even when the command sends it to itself" {
	exits 143 rt sandbox sh -c 'kill $$; sleep 1000'
	exits 139 rt sandbox sh -c 'kill -SEGV $$'
}

@test "a signal to the runtime reaches the command" {
	mkdir shared
	background "${RT[@]}" sandbox --bind shared:/shared sh -c ': >/shared/ready; exec sleep 1000'
	eventually test -e shared/ready
	kill -TERM $!
	exits 143 wait $!
}

@test "a sandbox does not outlive a killed runtime" {
	mkdir shared
	background "${RT[@]}" sandbox --bind shared:/shared sh -c 'sleep 1000 & : >/shared/ready; wait'
	eventually test -e shared/ready
	kill -KILL $!
	exits 137 wait $!
	eventually nothing_left
}

@test "what the command leaves running ends with it" {
	prints left rt sandbox sh -c 'setsid sleep 1000 & echo left'
	nothing_left
}

@test "124 is a timeout, which a message tells from the command's own 124" {
	exits 124 rt sandbox --timeout 0.2 sh -c 'trap "" TERM; while :; do :; done'
	contains "$stderr" "timeout*--timeout"
	prints "done" rt sandbox --timeout 60 sh -c 'sleep 0.3; echo done'
	exits 124 rt sandbox sh -c 'exit 124'
	equal "$stderr" ""
}

@test "125 is a sandbox that could not be made" {
	for options in "--memory lots" "--memory 5" "--cpus 0" "--pids 1" "--timeout -1" "--env =x" \
		"--bind nosuch:/x" "--bind /usr:relative" "--ro-bind /:/host" "--rootfs nosuch" "--rootfs /" \
		"--ro-bind /usr:/x --ro-bind /bin:/x" "--nosuch"; do
		# shellcheck disable=SC2086
		exits 125 rt sandbox $options true
		contains "$stderr" "sbx-runtime: ?"
	done
	exits 125 rt sandbox
	refuses "it would cover the root; use --rootfs" rt sandbox --ro-bind /usr:/ true
}

@test "126 and 127 are a command that could not be run" {
	exits 126 rt sandbox /etc
	exits 126 rt sandbox /etc/passwd
	exits 127 rt sandbox nosuch
	exits 127 rt sandbox /no/such
	echo garbage >"$ROOTFS/bin/garbage"
	chmod +x "$ROOTFS/bin/garbage"
	exits 126 in_image garbage
}

@test "--memory, --cpus and --pids set the limits" {
	background "${RT[@]}" sandbox --memory 64MiB --cpus 0.5 --pids 20 --bind "$ROOTFS/tmp:/shared" \
		sh -c ': >/shared/ready; exec sleep 1000'
	eventually test -e "$ROOTFS/tmp/ready"
	local id
	id=$(rt list -q)
	prints "67108864 50000 20" eval "limit_of memory $id; limit_of cpu $id; limit_of pids $id"
	kill $!
	exits 143 wait $!
}

@test "they stop a hog and a bomb, which higher ones let through" {
	exits 137 in_image --memory 64m probe hog 128
	contains "$stderr" "memory limit*--memory"
	prints ok in_image --memory 256m probe hog 128
	prints "18 EAGAIN" in_image --pids 20 probe fork 100
	prints "100 ok" in_image --pids none probe fork 100
}

@test "the options cannot pass the profile's max_limits" {
	profile '{"max_limits": {"memory": "1G", "timeout": 100}}'
	refuses "--memory*at most 1GiB" rt sandbox --memory 2G true
	refuses "--timeout*at most 100s" rt sandbox --timeout none true
	rt sandbox --memory 1G true
}

@test "--env sets a variable or passes one on" {
	MINE=passed prints "a=b passed /x" rt sandbox --env A=a=b -e MINE -e UNSET -e HOME=/x \
		sh -c 'echo $A $MINE ${UNSET+set} $HOME'
}

@test "--bind is writable as the directory's owner, and --ro-bind is not" {
	mkdir -m 700 out in
	echo data >in/file
	chown -R 1234:5678 out in
	prints refused rt sandbox --bind out:/sandbox/out --ro-bind "$T/in" \
		sh -c "cp $T/in/file out; touch $T/in/new 2>/dev/null || echo refused"
	prints "data 1234:5678" eval 'cat out/file; stat -c %u:%g out/file'
	prints data rt sandbox --ro-bind in/file:/sandbox/input cat input
}

@test "no set-id file can be left in a writable bind" {
	mkdir shared control
	in_image --bind shared:/sandbox/shared sh -c 'cd shared; probe set-id; touch plain; chmod 755 plain'
	prints "755" stat -c %a shared/plain
	prints "" find shared -perm /6000
	(cd control && "$ROOTFS/bin/probe" set-id)
	[[ -u control/user/fchmod && -g control/group/openat2 ]]
}

@test "--rootfs shows that image in place of the host, and never changes it" {
	local before
	before=$(find "$ROOTFS" -printf '%p %T@\n')
	prints "bin dev etc proc sandbox script sys tmp refused" \
		in_image sh -c 'ls /; touch /tmp/new; touch /etc/new 2>/dev/null || echo refused'
	equal "$(find "$ROOTFS" -printf '%p %T@\n')" "$before"
}

@test "Python works, with processes, threads and a local server" {
	prints "[1, 2] hello 42" rt sandbox /usr/bin/python3 - <<-'PYTHON'
		import asyncio, getpass, multiprocessing, socket, sqlite3, ssl, subprocess, threading
		getpass.getuser(), ssl.create_default_context(), asyncio.run(asyncio.sleep(0))
		with multiprocessing.Pool(2) as pool:
		    print(pool.map(abs, [-1, -2]))
		server = socket.create_server(("localhost", 0))
		threading.Thread(target=lambda: server.accept()[0].send(b"hello")).start()
		print(socket.create_connection((socket.gethostname(), server.getsockname()[1])).recv(5).decode())
		print(subprocess.check_output(["expr", "6", "*", "7"], text=True))
	PYTHON
}

@test "Node works, with a child and a local server" {
	prints "lo child hello" rt sandbox node - <<-'NODE'
		console.log(Object.keys(require("os").networkInterfaces()).join());
		console.log(require("child_process").execSync("echo child").toString());
		const server = require("http").createServer((_, reply) => reply.end("hello"));
		server.listen(0, "127.0.0.1", () =>
		  require("http").get({ host: "127.0.0.1", port: server.address().port }, (reply) =>
		    reply.on("data", (data) => { console.log(data.toString()); process.exit(); })));
	NODE
}

@test "bash and gcc work" {
	prints "42 substituted" rt sandbox bash -ec 'gcc -O -x c - && ./a.out; cat <(echo substituted)' \
		<<<$'#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }'
}
