# Mounts and the root filesystem.
# shellcheck disable=SC2016,SC2154
load helpers

PROFILE=oci

# A line for scripts: it prints the options of the mounts on these paths.
options_of() {
	echo "for p in $*; do awk -v p=\$p '\$5 == p { o = \$6 } END { print o }' /proc/self/mountinfo; done"
}

# A line for scripts: it prints rw or ro for each directory.
try_writing() {
	echo "for d in $*; do touch \$d/new 2>/dev/null && echo rw || echo ro; done"
}

@test "each option sets its flag, and the later of two wins" {
	config 'mount("tmpfs"; "/a"; "ro nosuid nodev noexec noatime nodiratime nosymfollow")
		| mount("tmpfs"; "/b"; "ro nosuid nodev noexec noatime nosymfollow rw suid dev exec relatime symfollow")
		| mount("tmpfs"; "/c"; "strictatime defaults sync dirsync")'
	prints "ro,nosuid,nodev,noexec,noatime,nodiratime,nosymfollow rw,relatime rw" \
		inside "$(options_of /a /b /c)"
}

@test "a filesystem gets its own options, and an unknown one is an error" {
	config 'mount("tmpfs"; "/a"; "size=1m mode=710 uid=5")'
	prints "710 5 256" inside 'stat -c "%a %u" /a; stat -f -c %b /a'
	config 'mount("tmpfs"; "/b"; "nosuch=1")'
	create_fails "/b*nosuch"
	config 'unmount("/b") | mount("nosuchfs"; "/c"; "")'
	create_fails "nosuchfs"
}

@test "binds show files and directories, by absolute paths or from the bundle" {
	mkdir folder
	echo one >folder/file
	echo two >"$B/file"
	config 'bind(own("folder"); "/new/folder") | bind("file"; "/new/deep/file"; "ro")'
	for PROFILE in oci strict; do
		prints "one two refused" inside "cat /new/folder/file /new/deep/file
			touch /new/folder/$PROFILE; echo >/new/deep/file || echo refused"
		[[ -e folder/$PROFILE ]]
	done
	config 'bind(own("nosuch"); "/x")'
	create_fails "nosuch*no such file"
}

@test "bind leaves out what is mounted below, and rbind takes it" {
	host_mount -t tmpfs below top/below
	touch top/below/file
	config 'bind(own("top"); "/r") | .mounts += [{destination: "/b", source: own("top"), options: ["bind"]}]'
	prints /r/below/file inside 'find /r /b -type f'
}

@test "ro covers one mount and rro all below; hardened profiles make ro recursive" {
	host_mount -t tmpfs below top/below
	config 'bind(own("top"); "/ro"; "ro") | bind(own("top"); "/rro"; "rro rnoexec")'
	prints "ro rw ro ro ro,noexec,relatime" \
		inside "$(try_writing /ro /ro/below /rro /rro/below); $(options_of /rro/below)"
	PROFILE=strict prints "ro ro" inside "$(try_writing /ro /ro/below)"
}

@test "rro works on a file, a FIFO and a socket" {
	touch file
	mkfifo fifo
	python3 -IS -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
	config 'reduce ("file", "fifo", "socket") as $n (.; bind(own($n); "/" + $n; "rro"))'
	for PROFILE in oci strict; do
		prints "regular empty file fifo socket ro,relatime" \
			inside "stat -c %F /file /fifo /socket; $(options_of /socket)"
	done
}

@test "root.readonly adds that flag and keeps the others" {
	host_mount --bind -o nosuid,nodev "$ROOTFS" "$ROOTFS"
	prints rw inside "$(try_writing /)"
	config '.root.readonly = true | mount("tmpfs"; "/tmp"; "")'
	prints "ro,nosuid,nodev,relatime ro rw" inside "$(options_of /); $(try_writing / /tmp)"
}

@test "tmpcopyup fills a tmpfs from the image, which stays as it was" {
	mkdir -p "$ROOTFS/data/sub"
	echo text >"$ROOTFS/data/sub/file"
	chown 5:6 "$ROOTFS/data/sub/file"
	chmod 4755 "$ROOTFS/data/sub/file"
	ln -s /etc/passwd "$ROOTFS/data/link"
	config 'mount("tmpfs"; "/data"; "tmpcopyup")'
	prints "tmpfs text 4755 5 6 /etc/passwd" inside 'stat -f -c %T /data; cat /data/sub/file
		stat -c "%a %u %g" /data/sub/file; readlink /data/link; rm /data/sub/file'
	[[ -e $ROOTFS/data/sub/file ]]
}

@test "an idmapped bind shifts owners by its own maps, or by the user namespace's" {
	mkdir data "$ROOTFS"/{plain,mapped}
	touch data/file
	chown 5:6 data/file
	config 'bind(own("data"); "/plain") | bind(own("data"); "/mapped"; "idmap")
		| .mounts[-1] += {uidMappings: id_map(0; 1000; 10), gidMappings: id_map(0; 2000; 10)}'
	prints "5:6 1005:2006" inside 'stat -c %u:%g /plain/file /mapped/file'
	config 'user_namespace | del(.mounts[-1] | .uidMappings, .gidMappings)'
	prints "65534:65534 5:6" inside 'stat -c %u:%g /plain/file /mapped/file; touch /mapped/new'
	prints 0:0 stat -c %u:%g data/new
}

@test "ridmap reaches the mounts below, and idmap does not" {
	host_mount -t tmpfs below top/below
	config 'bind(own("top"); "/one"; "idmap") | bind(own("top"); "/all"; "ridmap")
		| (.mounts[-1], .mounts[-2]) += {uidMappings: id_map(0; 1000; 1), gidMappings: id_map(0; 1000; 1)}'
	prints "1000 0 1000 1000" inside 'stat -c %u /one /one/below /all /all/below'
}

@test "a slave bind gets the host's later mounts, and a private one does not" {
	host_mount -t tmpfs --make-shared top top
	config 'bind(own("top"); "/slave"; "rslave") | bind(own("top"); "/private"; "rprivate")'
	start
	host_mount -t tmpfs later top/later
	touch top/later/file
	prints /slave/later/file rt exec c find /slave /private -type f
}

@test "a mount reaches the host only through a shared bind under oci" {
	host_mount -t tmpfs --make-shared top top
	mkdir top/inner
	config 'capabilities("SYS_ADMIN") | bind(own("top"); "/top"; "rslave")'
	inside 'mount -t tmpfs inner /top/inner'
	exits 1 findmnt top/inner

	config 'unmount("/top") | bind(own("top"); "/top"; "rshared") | mount("tmpfs"; "/top/inner"; "")
		| .linux.rootfsPropagation = "rshared"'
	PROFILE=strict inside true
	exits 1 findmnt top/inner

	config 'unmount("/top/inner")'
	inside 'mount -t tmpfs inner /top/inner'
	exits 0 findmnt top/inner
}

@test "rootfsPropagation sets the root's kind" {
	local kind='awk '\''$5 == "/" { sub(/:.*/, "", $7); print $7 }'\'' /proc/self/mountinfo'
	for pair in shared=shared unbindable=unbindable private=-; do
		config ".linux.rootfsPropagation = \"${pair%=*}\""
		prints "${pair#*=}" inside "$kind"
	done
}

@test "a bundle on a shared mount leaks none of its mounts" {
	host_mount --bind --make-shared "$B" "$B"
	start
	prints "$B" grep -o "$B\S*" <(cut -d' ' -f5 /proc/self/mountinfo)
}

@test "the host's mounts are out of sight, also with --no-pivot" {
	local listing='cut -d" " -f5 /proc/self/mountinfo; ls /../script'
	prints "/ /proc /dev /dev/pts /dev/shm /sys /../script" inside "$listing"
	prints "/ /proc /dev /dev/pts /dev/shm /sys /../script" inside "$listing" --no-pivot
}

@test "masked paths are empty, read-only paths refuse writes, and missing ones are no error" {
	mkdir "$ROOTFS"/{hidden,fixed}
	echo secret | tee "$ROOTFS"/{hidden/file,file} >"$ROOTFS/fixed/file"
	local look
	look="cat /file /fixed/file; ls /hidden; $(try_writing /hidden /fixed /fixed/below)"
	config 'mount("tmpfs"; "/fixed/below"; "")'
	prints "secret secret file rw rw rw" inside "$look"
	config '.linux.maskedPaths = ["/hidden", "/file", "/nosuch"] | .linux.readonlyPaths = ["/fixed", "/nosuch"]'
	prints "secret ro ro ro" inside "$look"
}

@test "a cgroup mount shows only the container's own, read-only when hardened" {
	config 'mount("cgroup"; "/sys/fs/cgroup"; "rw") | .linux.resources.pids.limit = 77'
	local look='cd /sys/fs/cgroup; cd pids 2>/dev/null; cat pids.max; echo 78 >pids.max; cat pids.max'
	prints "77 78" inside "$look"
	PROFILE=strict prints "77 77" inside "$look"
}

@test "containers that share an image can make the same mount points at once" {
	local pids=() pid
	config 'reduce range(20) as $i (.; mount("tmpfs"; "/new/\($i)/a/b/c"; ""))
		| bind(own("policy.json"); "/new/d/e/file") | args("true")'
	for id in 1 2 3 4; do
		background rt run -b "$B" "$id"
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
}

@test "remount changes an earlier mount under oci, and hardened profiles refuse it" {
	config 'mount("tmpfs"; "/a"; "nosuid") | mount("tmpfs"; "/a"; "remount ro")'
	prints "ro,nosuid,relatime" inside "$(options_of /a)"
	PROFILE=strict create_fails 'refuses "remount"'
}

@test "a bind's flags replace the source's under the profile oci, and add to them otherwise" {
	local look='awk '\''$5 ~ "^/(named|plain)" { print $6 }'\'' /proc/self/mountinfo'
	host_mount -t tmpfs -o noexec,nodev source "$T/source"
	config 'bind(own("source"); "/named"; "ro nodev") | bind(own("source"); "/plain")'
	PROFILE=oci prints "ro,nodev,relatime rw,nodev,noexec,relatime" inside "$look"
	PROFILE=strict prints "ro,nodev,noexec,relatime rw,nodev,noexec,relatime" inside "$look"
	config 'user_namespace' # which locks the source's flags
	PROFILE=oci prints "ro,nodev,noexec,relatime rw,nodev,noexec,relatime" inside "$look"
}

@test "the mount point made for a tmpfs is not writable for all, and the tmpfs is at every start" {
	mkdir project
	mkdir -m 755 "$ROOTFS/given"
	config 'bind(own("project"); "/app") | mount("tmpfs"; "/app/cache"; "")
		| mount("tmpfs"; "/new/made"; "") | mount("tmpfs"; "/given"; "")'
	for PROFILE in oci strict; do
		prints "1777 1777 755" inside 'stat -c %a /app/cache /new/made /given'
		prints "" find project "$ROOTFS" -type d -perm /022
	done
}
