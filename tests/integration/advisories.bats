# A guard for each advisory against other runtimes.  They hold by design, so they run under oci.
# CVE-2017-18367 is in seccomp.bats, and CVE-2023-25809 in rootless.bats.
# shellcheck disable=SC2016,SC2154
load helpers

PROFILE=oci

setup() {
	common_setup
	plant_canary
}

teardown() {
	local status=0
	canary_lives || status=1
	common_teardown && return "$status"
}

# relink PATH TARGET: the image gets a link there.
relink() {
	rm -rf "${ROOTFS:?}$1"
	ln -s "$2" "$ROOTFS$1"
}

@test "CVE-2016-9962: a waiting process holds no directory, and its neighbours cannot look into it" {
	for PROFILE in oci strict; do
		create "$PROFILE"
		prints "" find -L "/proc/$(state_of pid "$PROFILE")/fd" -mindepth 1 -maxdepth 1 -type d
		exits 1 rt exec "$PROFILE" readlink /proc/1/fd/0
		exits 1 rt exec "$PROFILE" readlink /proc/1/exe
		rt start "$PROFILE"
		eventually rt exec "$PROFILE" readlink /proc/1/fd/0
	done
}

@test "CVE-2019-5736: the waiting init runs from a copy that cannot be written" {
	create
	exits 0 python3 -IS -c 'import fcntl, glob, os, sys
exe = sys.argv[1] + "/exe"
mapped = [it for it in glob.glob(sys.argv[1] + "/map_files/*") if os.path.samefile(it, exe)]
assert mapped
for fd in (os.open(it, os.O_RDONLY) for it in (exe, *mapped)):
    assert os.fstatvfs(fd).f_flag & os.ST_RDONLY or fcntl.fcntl(fd, fcntl.F_GET_SEALS) & fcntl.F_SEAL_WRITE
' "/proc/$(state_of pid)"
	exits 0 python3 -IS -c 'import os, sys; assert not os.statvfs(sys.argv[1]).f_flag & os.ST_RDONLY' "$RUNTIME"
}

@test "CVE-2019-5736: an entry point that resolves to the runtime is refused" {
	start
	relink /bin/entry /proc/self/exe
	refuses "permission denied" rt exec c /proc/self/exe --version
	refuses "permission denied" rt exec c /bin/entry --version
	refuses "not found" rt exec c entry --version
	config 'args("/bin/entry --version")'
	refuses "permission denied" rt create -b "$B" second
}

@test "CVE-2019-16884: only proc is mounted at /proc, and only listed files below it" {
	mkdir fake
	config 'unmount("/proc") | bind(own("fake"); "/proc")'
	create_fails "only a proc filesystem"
	config 'unmount("/proc") | mount("tmpfs"; "/proc/../proc/"; "")'
	create_fails "only a proc filesystem"
	config '.mounts |= .[:-1] | mount("proc"; "/proc"; "") | bind(own("fake"); "/proc/sys/kernel")'
	create_fails "only a proc filesystem"
	relink /detour /proc/sys
	config '.mounts[-1].destination = "/detour/kernel"'
	create_fails "only a proc filesystem"
	config '.mounts |= .[:-1] | bind(own("canary/file"); "/proc/meminfo"; "ro")'
	prints alive inside 'cat /proc/meminfo'
}

@test "CVE-2019-18837: a destination that links to a path of the host's stays in the image" {
	relink /absolute "$T/canary/a"
	relink /relative ../../canary/b
	relink /file "$T/canary/c"
	config 'mount("tmpfs"; "/absolute"; "") | mount("tmpfs"; "/relative"; "") | bind(own("policy.json"); "/file")
		| mount("tmpfs"; "/../../canary/d"; "") | .process.cwd = "/../../canary/e"'
	prints "{}" inside 'cat /file'
	[[ -d $ROOTFS/$T/canary/a && -d $ROOTFS/canary/b && -d $ROOTFS/canary/d ]]
}

@test "CVE-2019-19921, CVE-2023-27561: a linked /proc or /sys fails create, on every way to mount" {
	mkdir "$ROOTFS/elsewhere"
	for path in /proc /sys; do
		relink "$path" /elsewhere
		cp "$HERE/config.json" "$B"
		create_fails "needs a real directory"
		create_fails "needs a real directory" --no-pivot
		PROFILE=strict create_fails "needs a real directory"
		config user_namespace
		create_fails "needs a real directory"
		rm "$ROOTFS$path" && mkdir "$ROOTFS$path"
	done
}

@test "CVE-2023-28642: a label is applied or create fails, also with a linked /proc" {
	config '.process.apparmorProfile = "sbx-tests-nosuch"'
	create_fails "[aA]pp[aA]rmor"
	relink /proc /tmp
	create_fails ""
	config 'del(.process.apparmorProfile) | .process.selinuxLabel = "nosuch_u:nosuch_r:nosuch_t:s0"'
	rm "$ROOTFS/proc"
	create_fails "[sS][eE][lL]inux"
}

@test "CVE-2021-30465, CVE-2024-45310: while a directory is swapped with a link, nothing lands outside" {
	local landed=0
	mkdir "$ROOTFS/swapped"
	relink /other "$T/canary"
	# In the host's mount namespace a stray mount would show, on the canary or at teardown.
	config 'host_namespace("mount") | args("true") | reduce range(10) as $i (.;
		mount("tmpfs"; "/swapped/\($i)/deep"; "") | bind(own("policy.json"); "/swapped/\($i)/file"))'
	background "$ROOTFS/bin/probe" swap "$ROOTFS/swapped" "$ROOTFS/other"
	for _ in {1..20}; do
		! rt run -b "$B" c 2>>errors || landed=$((landed + 1))
		exits 1 grep " $T/canary" /proc/self/mountinfo
	done
	kill $!
	((landed > 0)) || fail "no container started: $(<errors)"
}

@test "CVE-2021-43784: NUL in a field is refused, and a long one is refused or arrives whole" {
	config 'bind(own("canary") + "\u0000/x"; "/x")'
	create_fails "mounts*NUL"
	config 'unmount("/x") | bind(own("canary") + "/." * 40000; "/x")'
	create_fails "longer than"
	config 'unmount("/x") | mount("tmpfs"; "/x"; "size=" + "0" * 70000 + "1m")'
	create_fails "/x"
	config 'unmount("/x") | .process.env += ["LONG=" + "x" * 70000]'
	prints 70000 inside 'echo ${#LONG}'
}

@test "CVE-2022-27650, CVE-2022-29162: nothing is inheritable unless asked for" {
	local look
	look=$(status_fields CapInh CapEff)
	config 'capabilities("CHOWN")'
	RT=(setpriv --inh-caps "+chown,+kill" "${RT[@]}")
	start
	prints "0000000000000000 0000000000000001" rt exec c sh -c "$look"
	prints "0000000000000000 0000000000000021" rt exec --cap CAP_KILL c sh -c "$look"
	prints "0000000000000000 0000000000000001" inside "$look"
}

@test "CVE-2024-21626: no leaked descriptor gets in, as itself, as cwd or as the program" {
	local leaked
	exec {leaked}<canary
	# 3 is the directory that ls reads.
	config 'args("ls /proc/self/fd")'
	prints "0 1 2 3" rt run -b "$B" once
	config 'args("sleep 1000")'
	start
	prints "0 1 2 3" rt exec c ls /proc/self/fd
	for fd in {3..9} "$leaked"; do
		exits 255 rt exec --cwd "/proc/self/fd/$fd" c true
		exits 255 rt exec c "/proc/self/fd/$fd/../bundle/rootfs/bin/true"
	done
	rt delete --force c
	config ".process.cwd = \"/proc/self/fd/$leaked\""
	create_fails "cwd"
	config '.process.cwd = "/"'
	create_fails "is a directory" <canary
}

@test "CVE-2025-24965: with links at every name that the runtime makes, the canary lives" {
	config 'unmount("/dev") | .process.terminal = true | args("true")'
	for names in "fd stdin stdout stderr ptmx" "pts shm" console null "zero full random urandom tty"; do
		rm -rf "${ROOTFS:?}"/dev/*
		for name in $names; do
			relink "/dev/$name" "$T/canary/file"
		done
		capture rt run -b "$B" c
		((status <= 1)) || unexpected "it to run or be refused"
		canary_lives
	done
}

@test "CVE-2025-31133: masks are true null devices, whatever the image has at /dev/null" {
	config 'unmount("/dev") | .linux.maskedPaths = ["/proc/cmdline"]'
	relink /dev/null "$T/canary/file"
	create_fails "/dev/null"
	rm "$ROOTFS/dev/null"
	echo fake >"$ROOTFS/dev/null"
	prints "1:3 1:3" inside 'stat -L -c %t:%T /proc/cmdline /dev/null'
	config 'bind(own("canary/file"); "/dev/null"; "ro")'
	prints "1:3" inside 'stat -L -c %t:%T /proc/cmdline'
}

@test "CVE-2025-52565: the console is the terminal's own inode, and a fake /dev/pts is refused" {
	config '.process.terminal = true'
	prints same inside '[ /dev/console -ef /proc/self/fd/0 ] && printf same'
	mkdir fake
	mknod fake/ptmx c 5 2
	ln -s "$T/canary/file" fake/0
	config 'unmount("/dev/pts") | bind(own("fake"); "/dev/pts")'
	refuses "devpts" inside true
}

@test "CVE-2025-52881: a sysctl reaches its real file, whatever is at the container's /proc" {
	mkdir -p "$ROOTFS/proc/sys/kernel"
	relink /proc/sys/kernel/msgmax "$T/canary/file"
	config 'unmount("/proc") | mount("proc"; "/real"; "") | .linux.sysctl["kernel.msgmax"] = "4321"'
	prints 4321 inside 'cat /real/sys/kernel/msgmax'

	# The runtime's own /proc may be covered too.
	mount --bind canary/file /proc/sys/kernel/msgmax
	host_mounts+=(/proc/sys/kernel/msgmax)
	prints 4321 inside 'cat /real/sys/kernel/msgmax'
}

@test "CVE-2026-30892: exec --user is parsed strictly, and an error never means root" {
	start
	prints "1 0" rt exec -u 1 c sh -c 'id -u; id -g'
	prints "1 2" rt exec -u 1:2 c sh -c 'id -u; id -g'
	prints 1000 rt exec -u 1000 c id -u
	for user in "" root 1x -1 1: :1 1:2:3 0x10 4294967295 4294967296 1:4294967295 18446744073709551616; do
		refuses "--user" rt exec -u "$user" c true
	done
}

@test "CVE-2026-41579, CVE-2026-47766: with /dev a link to the host, nothing there changes" {
	relink /dev "$T/canary"
	for PROFILE in oci strict; do
		prints 1:3 inside 'stat -c %t:%T /dev/null'
	done
	config 'unmount("/dev") | unmount("/dev/pts") | unmount("/dev/shm")'
	for PROFILE in oci strict; do
		prints 1:3 inside 'stat -c %t:%T /dev/null'
	done
}

@test "GHSA-5g49-rx9x-qfc6: no name from the config leads out of the container's cgroup" {
	for key in ../cgroup.max.depth sub/cgroup.max.depth ..; do
		config ".linux.resources = {unified: {\"$key\": \"5\"}}"
		create_fails "unified"
	done
	config '.linux.resources = {hugepageLimits: [{pageSize: "../2MB", limit: 0}]}'
	refuses "pageSize" rt explain -b "$B"
	config 'del(.linux.resources) | .linux.cgroupsPath = "a/../../b"'
	refuses "cgroupsPath" rt explain -b "$B"
	config 'del(.linux.cgroupsPath)'
	start
	for path in .. ../caller /../caller a/../..; do
		refuses "cgroup" rt exec --cgroup "$path" c true
	done
}
