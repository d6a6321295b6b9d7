# Overlay mounts under the hardened profiles, which is how CRI-O and Podman mount image volumes.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

setup() {
	common_setup
	mkdir image empty upper work
	echo payload >image/file
}

# overlay OPTION...: makes that the bundle's mount on /volume.
overlay() {
	config 'unmount("/volume") | .mounts += [{type: "overlay", source: "overlay",
		destination: "/volume", options: ($options | words)}]' --arg options "$*"
}

@test "an image volume as CRI-O asks for it is readable and not writable" {
	overlay "lowerdir=$T/image:$T/empty"
	for PROFILE in strict build; do
		prints payload inside 'cat /volume/file'
		refuses "Read-only file system" inside 'touch /volume/new'
	done
	exits 0 rt explain --bundle "$B"
}

@test "a writable overlay as Podman asks for it keeps the changes out of its source" {
	ln -s image link
	overlay "lowerdir=$T/link,upperdir=$T/upper" "workdir=$T/work" private
	prints "payload more" inside 'echo more >>/volume/file; cat /volume/file'
	prints payload cat image/file
	prints "payload more" cat upper/file
}

@test "a layer may have a comma in its name, or a long path" {
	long=$T/a,b/$(printf 'x%.0s' {1..250})
	mkdir -p "$long"
	touch "$long/other"
	ln -s "$long" link
	overlay "lowerdir=$T/image:$T/link"
	prints "file other" inside 'ls /volume'
}

@test "no layer may be a path that a bind mount could not show" {
	mkdir -p "$STATE"
	ln -s "$STATE" link
	while IFS='|' read -r options cause; do
		overlay "$options"
		create_fails "$cause"
	done <<-CASES
		lowerdir=$T/image:/|is the host's root
		lowerdir=/dev:$T/empty|is the host's /dev
		lowerdir=/proc/sys:$T/empty|is the host's /proc
		lowerdir=/sys/kernel:$T/empty|refuses /sys/kernel as a layer
		lowerdir=/run:$T/empty|where a container engine's socket is kept
		lowerdir=$T/link:$T/empty|the runtime's own state
		lower"dir=$STATE":$T/empty|the runtime's own state
		lowerdir=$T/image,upperdir=$STATE,workdir=$T/work|the runtime's own state
		lowerdir=$T/image,upperdir=$T/upper,workdir=$STATE|the runtime's own state
		lowerdir+=$STATE,lowerdir+=$T/empty|refuses an overlay with "lowerdir+=
		lowerdir=$T/image:$T/empty,datadir+=$STATE|refuses an overlay with "datadir+=
		lowerdir=$T/image:$T/empty,metacopy=on|refuses an overlay with "metacopy=on"
		lowerdir=$T/image::$T/empty|must have an absolute path
		lowerdir=rootfs:$T/empty|must have an absolute path
		ro|needs the option "lowerdir"
		lowerdir=$T/missing:$T/empty|no such file
	CASES
	overlay "lowerdir=$T/link:$T/empty"
	PROFILE=oci prints once inside 'ls /volume'
}

@test "a layer whose real path would be read as two is refused" {
	mkdir -p "$T/image:$T/empty"
	ln -s "$T/image:$T/empty" link
	overlay "lowerdir=$T/link:$T/upper"
	create_fails "with no colon"
}

@test "an overlay is nodev, and keeps noexec and nosuid from the mount of a layer" {
	host_mount -t tmpfs -o noexec,nosuid inert "$T/inert"
	cp /bin/busybox inert/true
	mknod inert/zero c 1 5
	overlay "lowerdir=$T/inert:$T/empty" dev exec suid
	refuses "Permission denied" inside '/volume/true'
	refuses "Permission denied" inside 'head -c 1 /volume/zero'
	exits 0 inside 'grep " /volume " /proc/mounts'
	contains "$output" nosuid
	PROFILE=oci exits 0 inside '/volume/true && head -c 1 /volume/zero >/dev/null'
}

# LeakSanitizer does not work under ptrace.
# bats test_tags=release
@test "a layer that is replaced by a symbolic link after the check is not followed" {
	mkdir secret
	overlay "lowerdir=$T/image:$T/empty"
	# strace stops the runtime when it forks init, which is after the check and before the mount.
	background strace -o trace -e trace=clone3 -e inject=clone3:signal=STOP:when=1 \
		"${RT[@]}" run --bundle "$B" c 2>errors
	tracer=$!
	eventually grep -q "stopped by SIGSTOP" trace
	mv image moved
	ln -s secret image
	kill -CONT "$(pgrep --parent "$tracer")"
	exits 1 wait "$tracer"
	contains "$(<errors)" "open the layer $T/image: too many levels of symbolic links"
}
