# Device nodes and the device filter.  The extra device is FUSE's, which opening does not change.
# shellcheck disable=SC2016,SC2034,SC2154
load helpers

PROFILE=oci
FUSE='{path: "/dev/extra", type: "c", major: 10, minor: 229}'
TRY='for how in "<" ">"; do sh -c ": $how/dev/extra" 2>&1 | grep -q "not permitted" && echo denied || echo open; done'

@test "every container has the standard devices and links" {
	for PROFILE in oci strict; do
		prints "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero \
1:7:666 1:3:666 1:8:666 5:0:666 1:9:666 1:5:666 4" inside 'cd /dev; ls
			stat -c %t:%T:%a full null random tty urandom zero; head -c 4 urandom | wc -c'
	done
}

@test "they work in a user namespace, which can make no node" {
	config user_namespace
	prints "1:3 4" inside 'stat -c %t:%T /dev/null; echo >/dev/null && head -c 4 /dev/zero | wc -c'
}

@test "listed devices get their type, mode and owner" {
	config ".linux.devices = [$FUSE + {fileMode: 416, uid: 5, gid: 6}, {path: \"/var/pipe\", type: \"p\"}]"
	prints "crw-r----- a:e5 5:6 prw-rw-rw- 0:0 0:0" inside 'stat -c "%A %t:%T %u:%g" /dev/extra /var/pipe'
}

@test "the filter opens a device only as far as its rules say, in their order" {
	local rule='{type: "c", major: 10, minor: 229}'
	config ".linux.devices = [$FUSE]"
	prints "denied denied" inside "$TRY"
	config ".linux.resources.devices = [{allow: false, access: \"rwm\"}, $rule + {allow: true, access: \"r\"}]"
	prints "open denied" inside "$TRY"
	config '.linux.resources.devices = [{allow: true, access: "rwm"}]'
	prints "open open" inside "$TRY"
	config ".linux.resources.devices += [$rule + {allow: false, access: \"r\"}]"
	prints "denied open" inside "$TRY"
}

@test "the filter holds for exec, and after an update" {
	config ".linux.devices = [$FUSE]"
	start
	prints "denied denied" rt exec c sh -c "$TRY"
	rt update --resources - c <<<'{"devices": [{"allow": true, "access": "rwm"}], "pids": {"limit": 50}}'
	prints "denied denied" rt exec c sh -c "$TRY"
}

@test "containers share a loaded filter only if their rules are the same" {
	local hint=/run/sbx-runtime.shared/device-filter first
	config ".linux.devices = [$FUSE]"
	config '.linux.resources.devices = [{allow: true, type: "c", major: 10, minor: 229, access: "rwm"}]'
	start
	first=$(od -An -td4 "$hint")
	prints "open open" inside "$TRY"
	equal "$(od -An -td4 "$hint")" "$first"

	config '.linux.resources.devices[0].minor = 228'
	prints "denied denied" inside "$TRY"
	differ "$(od -An -td4 "$hint")" "$first"
	for damage in '' '\1' '\1\0\0\0' '\377\377\377\377'; do
		printf %b "$damage" >"$hint"
		prints "denied denied" inside "$TRY"
	done
}

@test "with bpffs mounted, the latest filter stays loaded for the next container" {
	local hint=/run/sbx-runtime.shared/device-filter first
	host_mount -t bpf bpf /sys/fs/bpf
	config ".linux.devices = [$FUSE]"
	config '.linux.resources.devices = [{allow: true, type: "c", major: 10, minor: 229, access: "rwm"}]'
	rm -f "$hint"
	prints "open open" inside "$TRY"
	first=$(stat -c %i /sys/fs/bpf/sbx-runtime-devices)

	config '.linux.resources.devices[0].minor = 228'
	prints "denied denied" inside "$TRY"
	differ "$(stat -c %i /sys/fs/bpf/sbx-runtime-devices)" "$first"
}

@test "a node in the image or in a bound directory is useless when hardened" {
	mkdir folder
	mknod folder/node c 10 229
	mknod "$ROOTFS/node" c 10 229
	config 'bind(own("folder"); "/folder"; "dev") | .linux.resources.devices = [{allow: true, access: "rwm"}]'
	local try='for n in /node /folder/node; do sh -c ": <$n" 2>&1 | grep -qE "not permitted|denied" && echo denied || echo open; done'
	prints "open open" inside "$try"
	PROFILE=strict prints "denied denied" inside "$try"
}
