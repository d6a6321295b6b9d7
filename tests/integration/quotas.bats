# Disk space, inodes, open files, disk rates, and roots that are read-only or thrown away.
# shellcheck disable=SC2016,SC2154
load helpers

boxed() {
	rt sandbox --rootfs "$ROOTFS" "${@:2}" -- sh -c "$1"
}

@test "/sandbox and /tmp share one quota" {
	local fill='head -c 40000000 /dev/zero | cat >a && head -c 40000000 /dev/zero | cat >/tmp/b'
	refuses "No space left" boxed "$fill" --disk 64m
	exits 0 boxed "$fill" --disk 100m
	refuses "No space left" boxed 'head -c 2000000 /dev/zero | cat >/dev/shm/a' --disk 1m
}

@test "the default quota is half of the memory limit, from 64 to 256 MiB" {
	local size='echo $(($(stat -f -c "%b * %S" .) >> 20))'
	prints 256 boxed "$size"
	prints 256 boxed "$size" --memory 2g
	prints 100 boxed "$size" --memory 200m
	prints 64 boxed "$size" --memory 100m
	profile '{"limits": {"disk": "10m"}}'
	prints 10 boxed "$size"
	profile '{"max_limits": {"disk": "80m"}}'
	prints 80 boxed "$size"
}

@test "empty files are limited too" {
	local flood='seq 2000 | xargs touch'
	refuses "No space left" boxed "$flood" --disk 1m
	exits 0 boxed "$flood" --disk 1m --inodes 3000
}

@test "open files are limited" {
	prints "4096" boxed 'ulimit -Hn'
	refuses "" boxed 'exec 9</dev/null' --files 8
	exits 0 boxed 'exec 9</dev/null' --files 20
}

@test "a profile makes any root read-only" {
	exits 0 inside 'touch /control'
	profile '{"root": "read-only"}'
	refuses "Read-only" inside 'touch /new'
}

@test "an overlay takes the writes, of exec too, and the image never changes" {
	config 'mount("tmpfs"; "/not/in/image"; "")'
	profile '{"root": "overlay"}'
	script 'echo changed >/etc/kept; rm /bin/yes; touch /ready; exec sleep 1000'
	echo original >"$ROOTFS/etc/kept"
	local before
	before=$(find "$ROOTFS" -printf '%p %s %T@\n')
	start
	eventually rt exec c test -e /ready
	prints changed rt exec c sh -c 'test ! -e /bin/yes && cat /etc/kept'
	equal "$(find "$ROOTFS" -printf '%p %s %T@\n')" "$before"
}

@test "a profile's disk limit holds on an overlay and on each tmpfs, and is reported" {
	config 'mount("tmpfs"; "/tmp"; "mode=1777,size=1g")'
	profile '{"root": "overlay", "max_limits": {"disk": "1MiB"}}'
	local place
	for place in / /tmp/ /dev/ /dev/shm/; do
		refuses "No space left" inside "head -c 2000000 /dev/zero | cat >${place}big"
		exits 0 rt report once
		holds '.limits_hit == ["disk"]'
	done
	profile '{"root": "overlay"}'
	exits 0 inside 'for place in / /tmp/; do head -c 2000000 /dev/zero | cat >${place}big; done'
}

@test "limits that cannot hold are refused" {
	profile '{"limits": {"disk": "1MiB"}}'
	create_fails 'make it read-only, or give the profile "root": "overlay"'
	config '.process.terminal = true'
	profile '{"limits": {"output": "1MiB"}}'
	refuses "an output limit cannot hold on a terminal" rt run --bundle "$B" c
}

@test "disk rates hold on every disk" {
	truncate --size 16M "$T/disk"
	mkfs.ext4 -q "$T/disk"
	host_mount -o loop "$T/disk" "$T/mounted"
	local device
	device=$(findmnt --noheadings --output MAJ:MIN "$T/mounted" | tr -d ' ')

	# The kernel promises this lower bound on the time, however fast the machine is.
	local write='dd if=/dev/zero of=/disk/file bs=64k count=16 oflag=direct'
	exits 0 boxed "$write" \
		--json --bind "$T/mounted:/disk" --disk-bandwidth 512k
	holds '.exit_code == 0 and .usage.wall_ms > 1000'
	exits 0 boxed 'dd if=/disk/file of=/dev/null bs=4k count=40 iflag=direct' \
		--json --bind "$T/mounted:/disk" --disk-iops 20
	holds '.exit_code == 0 and .usage.wall_ms > 1000'

	profile '{"max_limits": {"disk_bandwidth": "1MiB"}}'
	config '.linux.resources.blockIO.throttleWriteBpsDevice = [{major: $major, minor: $minor, rate: 1e9}]' \
		--argjson major "${device%:*}" --argjson minor "${device#*:}"
	start
	grep -E "^$device (.*wbps=)?1048576" "$(cgroup_of blkio)"/{io.max,blkio.throttle.write_bps_device} \
		--no-messages --quiet

	# An update of something else does not raise a lower rate to the profile's.
	config '.linux.resources.blockIO.throttleWriteBpsDevice[0].rate = 8192'
	start slow
	rt update --pids-limit 50 slow
	grep -E "^$device (.*wbps=)?8192" "$(cgroup_of blkio slow)"/{io.max,blkio.throttle.write_bps_device} \
		--no-messages --quiet
}

@test "an allocation that does not fit is reported, though it leaves the disk empty" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	rt sandbox --rootfs "$ROOTFS" --save empty true
	local place
	for place in a /tmp/a /dev/shm/a; do
		exits 0 boxed "fallocate -l 2000000 $place" --json --disk 1m
		holds '.exit_code == 1 and .limits_hit == ["disk"] and .denied == []'
	done
	exits 0 boxed 'fallocate -l 2000000 a' --json --disk 1m --from empty
	holds '.exit_code == 1 and .limits_hit == ["disk"]'

	# Neither space that the file has already, nor another filesystem, counts.
	mkdir shared
	exits 0 boxed 'fallocate -l 700000 a && fallocate -l 800000 a && fallocate -l 2000000 /shared/a' \
		--json --disk 1m --bind "$T/shared:/shared"
	holds '.exit_code == 0 and .limits_hit == []'
}

@test "a full tmpfs is reported when its size is the bundle's own" {
	config 'mount("tmpfs"; "/tmp"; "mode=1777,size=1m")'
	refuses "No space left" inside 'head -c 2000000 /dev/zero | cat >/tmp/a'
	exits 0 rt report once
	holds '.limits_hit == ["disk"]'
	exits 0 inside 'head -c 200000 /dev/zero >/tmp/a'
	exits 0 rt report once
	holds '.limits_hit == []'
}
