# A host with many mounts, where a container's mount namespace starts from a blank namespace.  All of this
# host's mounts are shared, as under systemd, so teardown sees any mount that propagates to it.
# shellcheck disable=SC2016,SC2154
load helpers

PROFILE=strict
LISTMOUNT=458 OPEN_TREE_ATTR=467 # system calls
BLANK=/run/sbx-runtime.shared/blank
# Each mount's point, options, kind of propagation and type.
LISTING='awk '\''{ sub(/:.*/, "", $7); print $5, $6, $7, $(NF - 2) }'\'' /proc/self/mountinfo'

setup_file() {
	mkdir /run/crowd
	mount -t tmpfs crowd /run/crowd
	for i in {1..8}; do # each bind doubles the count
		mkdir "/run/crowd/$i"
		mount --rbind /run/crowd "/run/crowd/$i"
	done
	mount --make-rshared /
}

setup() {
	local major minor
	IFS=.- read -r major minor _ < <(uname -r)
	common_setup
	((major * 100 + minor >= 615)) || skip "a blank namespace needs Linux 6.15"
}

teardown() {
	while mountpoint --quiet "$BLANK"; do umount --recursive "$BLANK"; done
	common_teardown
}

# without NUMBER COMMAND...: runs COMMAND as on a kernel that lacks that system call.
without() {
	python3 -IS -c 'import ctypes, errno, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])),  # if the number is that one
         (6, 0, 0, 0x50000 | errno.ENOSYS), (6, 0, 0, 0x7fff0000)]  # fail, and otherwise allow
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

# once [WRAPPER...]: runs a container of the bundle, under the wrapper.
once() {
	"$@" timeout "$TIMEOUT_S" "${RT[@]}" --profile "$PROFILE" run --bundle "$B" once
}

# way [WRAPPER...]: prints whether a launch starts from the blank namespace, or copies the host's mounts.
way() {
	script true
	# LeakSanitizer does not work under ptrace.
	ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 once "$@" strace -f -o "$T/trace" -e trace=setns || return
	grep -q CLONE_NEWNS "$T/trace" && echo blank || echo copy
}

@test "the blank namespace gives the mounts that a copy of the host's gives, and none reaches the host" {
	local copied
	mkdir -p folder/inner "$ROOTFS/data"
	touch file
	host_mount -t tmpfs below folder/below
	config 'bind(own("folder"); "/folder") | mount("tmpfs"; "/folder/inner"; "")
		| bind(own("file"); "/file"; "ro") | mount("cgroup"; "/sys/fs/cgroup"; "")
		| mount("tmpfs"; "/late"; "ro") | .root.readonly = true
		| .linux.maskedPaths = ["/proc/keys", "/proc/keys", "/folder/below"]
		| .linux.readonlyPaths = ["/data"]'
	prints copy way without "$OPEN_TREE_ATTR"
	script "$LISTING"
	copied=$(once without "$OPEN_TREE_ATTR")
	contains "$copied" "/folder/inner "

	prints blank way
	equal "$(inside "$LISTING")" "$copied"
	prints "$T/folder/below" grep -o "$T/\S*" <(cut -d' ' -f5 /proc/self/mountinfo)
	prints 1 grep -c ' /dev/null ' /proc/self/mountinfo
}

@test "the blank namespace is made once and stays empty, and exec finds the container's root" {
	local first
	start
	first=$(stat -c %i "$BLANK/mnt")
	start second
	equal "$(stat -c %i "$BLANK/mnt")" "$first"
	differ "$(stat -Lc %i "/proc/$(state_of pid)/ns/mnt")" "$first"
	prints "/script /../../script" rt exec c sh -c 'ls /script; ls /../../script'
	prints "['/']" python3 -IS -c 'import ctypes, os, sys
proc = os.open("/proc/self", os.O_PATH)
assert ctypes.CDLL(None).setns(os.open(sys.argv[1], os.O_RDONLY), 0) == 0
print([line.split()[4] for line in open(os.open("mountinfo", 0, dir_fd=proc))] + os.listdir("/"))
' "$BLANK/mnt"
}

@test "a bind still gets the host's later mounts" {
	host_mount -t tmpfs top top
	config 'bind(own("top"); "/top")'
	start
	exits 0 mountpoint "$BLANK/mnt"
	host_mount -t tmpfs later top/later
	touch top/later/file
	prints /top/later/file rt exec c find /top -type f
}

@test "a config that needs the host's mounts gets a copy of them" {
	local edit
	mkdir folder pinned
	cp "$B/config.json" plain.json
	host_mount --bind --make-private pinned pinned
	touch pinned/mnt
	unshare --mount=pinned/mnt true
	for edit in 'hook("createRuntime"; "true")' 'bind(own("folder"); "/x"; "rslave")' \
		'bind(own("bundle/rootfs/dev"); "/x")' 'bind(own("pinned"); "/x")' \
		'.linux.rootfsPropagation = "rprivate"' user_namespace; do
		cp plain.json "$B/config.json"
		config "$edit"
		prints copy way
	done
	cp plain.json "$B/config.json"
	prints blank way
	PROFILE=oci prints copy way
}

@test "without listmount, the checks read the mount table and the launch copies the host's mounts" {
	prints copy way without "$LISTMOUNT"
	host_mount -t proc proc "$ROOTFS/stray"
	refuses "stray is the host's /proc" once without "$LISTMOUNT"
}

@test "a mount is found below a root that is itself a mount" {
	host_mount --bind "$ROOTFS" "$ROOTFS"
	prints blank way
	host_mount -t proc proc "$ROOTFS/stray"
	refuses "stray is the host's /proc" once
}

@test "a launch that cannot make the blank namespace copies the host's mounts, and a later one makes it" {
	install -d -m 700 "${BLANK%/*}"
	prints copy way flock "$BLANK.lock"
	prints blank way
}

@test "a host with few mounts gets no blank namespace" {
	prints copy way unshare --mount sh -c 'umount --lazy /run/crowd && exec "$@"' -
}
