# sandbox: --bind and --ro-bind do what was typed, and leave no privileged file on the host.
# shellcheck disable=SC2016,SC2154
load helpers
load sandbox_helpers

nested_binds() {
	mkdir project data
	echo rows >data/table
	chown -R "$OWNER" project data
	prints "rows rows" rt sandbox --bind project:/sandbox --ro-bind data:/sandbox/a/data \
		--bind data/table:/sandbox/b/file sh -ec 'cat a/data/table b/file; touch a/new'
	prints "$OWNER $OWNER $OWNER" stat -c %u:%g project/{a,a/new,b/file}
	prints rows rt sandbox --ro-bind data:/tmp/a/data sh -ec 'touch /tmp/a/new; cat /tmp/a/data/*'
	refuses "create the mount point" rt sandbox --ro-bind project:/p --bind data:/p/missing true
}

@test "a bind inside a writable place gets its mount point, which is the owner's" {
	nested_binds
}

@test "without root, a bind inside a writable place gets its mount point" {
	without_root
	nested_binds
}

@test "a bind gets a place inside the system directories or an image, which do not change" {
	mkdir data "$ROOTFS"/{home,home/other} && mkdir -m 700 "$ROOTFS/root"
	echo rows | tee data/table "$ROOTFS/root/secret" >"$ROOTFS/home/other/file"
	prints "rows rows" rt sandbox --ro-bind data:/usr/local/new --ro-bind data:/var/tmp/new \
		sh -ec 'test -d /usr/local/lib; cat /usr/local/new/table /tmp/new/table'
	prints "rows rows new" rt sandbox --rootfs "$ROOTFS" --bind data:/home/me/data \
		--ro-bind data:/root/new sh -c 'cat /home/me/data/table /home/other/file; ls /root'
	prints "other" ls "$ROOTFS/home"
}

@test "a bind replaces a symbolic link, and leaves the link's target alone" {
	mkdir data project
	echo typed >data/file
	prints "typed proc" rt sandbox --ro-bind data/file:/etc/mtab \
		sh -c 'cat /etc/mtab; grep -om1 ^proc /proc/self/mounts'
	prints "/var/tmp/file" rt sandbox --ro-bind data:/var/tmp find /tmp /var/tmp -type f

	echo target | tee "$ROOTFS/etc/target" >project/target
	ln -s target "$ROOTFS/etc/link"
	ln -s target project/link
	ln -s ../bin "$ROOTFS/etc/directory"
	prints "typed target typed target typed" rt sandbox --rootfs "$ROOTFS" --ro-bind project:/p \
		--ro-bind data/file:/etc/link --ro-bind data/file:/p/link --ro-bind data:/etc/directory \
		cat /{etc,p}/{link,target} /etc/directory/file
}

@test "a bind replaces a file that the sandbox generates" {
	echo typed >file
	prints typed rt sandbox --ro-bind file:/etc/hosts cat /etc/hosts
	: >"$ROOTFS/etc/hosts"
	prints typed rt sandbox --rootfs "$ROOTFS" --ro-bind file:/etc/hosts cat /etc/hosts
}

@test "without a destination, a bind is at the path that was typed" {
	mkdir -p disk/{project,other}
	echo text | tee disk/project/file >disk/other/file
	ln -s disk home
	ln -s disk/project shortcut
	prints "text text text" rt sandbox --bind "$T/home/project" --ro-bind shortcut/file \
		--ro-bind shortcut/../other cat "$T"/{home/project,shortcut,disk/other}/file
}

@test "options after the destination are answered with what to write" {
	refuses "write --ro-bind /usr:/x" rt sandbox --bind /usr:/x:ro true
	refuses "write --ro-bind /usr" rt sandbox --ro-bind /usr:ro,z true
	refuses 'leave out ":Z"' rt sandbox --bind /usr:/x:Z true
	refuses "absolute DESTINATION" rt sandbox --bind /usr:relative true
}

other_ids() {
	install -d -m 775 project
	echo one | tee project/{group,large,team,foreign,private} >/dev/null
	chown -R "$OWNER" project
	chgrp 50 project/group
	chgrp 4000000000 project/large
	chown 65532 project/team && chmod 664 project/team
	chown 0:0 project/{foreign,private} && chmod 660 project/private
	prints "refused refused" rt sandbox --bind project:/sandbox sh -ec '
		for file in group large team; do echo two >>$file; done
		(echo two >>foreign) || echo refused; cat private || echo refused; rm foreign'
	prints "two two two" tail -qn1 project/{group,large,team}
	prints "group large private team" ls project
}

@test "files of other groups and users can be changed exactly where the owner could" {
	other_ids
}

@test "without root, files of other groups and users can be changed where the caller could" {
	without_root
	other_ids
}

set_group_id_directory() {
	install -d -m 2775 -o "${OWNER%:*}" -g "${OWNER#*:}" team
	exits 0 rt sandbox --json --bind team:/sandbox sh -ec '
		mkdir -p a/b; chmod o-rx a; chmod 2750 /sandbox/a/b; cp -a a c
		mkdir d; tar c a | tar xp -C d
		python3 -c "import os, shutil; shutil.copytree(\"a\", \"e\"); os.fchmod(os.open(\"e\", 0), 0o2700)"'
	holds '.exit_code == 0 and (.denied | length) == 0'
	prints "2750 2750 2750 2750 2700" stat -c %a team/{a,a/b,c,d/a/b,e}

	# Neither a file nor a directory that the user could not change gets the bit.
	mkdir team/foreign && chmod g-s team/foreign
	prints "refused refused refused refused" rt sandbox --bind team:/sandbox sh -c '
		touch file; ln -s file link
		for path in file link foreign /usr; do chmod g+s $path || echo refused; done'
	prints "644 755" stat -c %a team/{file,foreign}
}

@test "a set-group-ID directory is usable" {
	set_group_id_directory
}

@test "a set-group-ID directory is usable under oci" {
	PROFILE=oci set_group_id_directory
}

@test "without root, a set-group-ID directory is usable" {
	without_root
	set_group_id_directory
}

@test "under oci too, no set-id file or file capability can be left in a writable bind" {
	mkdir shared
	PROFILE=oci rt sandbox --rootfs "$ROOTFS" --bind shared:/sandbox probe set-id
	[[ -e shared/user/fchmodat2 ]]
	prints "" find shared -perm /6000

	local try='import ctypes, os, struct
print(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0)  # io_uring_setup
open("file", "w")
capability = struct.pack("5I", 0x2000001, 128, 0, 0, 0).hex()
code = f"import os; os.setxattr(\"file\", \"security.capability\", bytes.fromhex(\"{capability}\"))"
for prefix in "", "unshare -r":
    os.system(f"{prefix} python3 -c \x27{code}\x27")
print(os.listxattr("file"))'
	PROFILE=oci prints "False []" rt sandbox --bind shared:/sandbox python3 -c "$try"
	prints "False []" rt sandbox --bind shared:/sandbox python3 -c "$try"

	# Control: with no writable bind, oci leaves these calls to the kernel.
	PROFILE=oci exits 0 rt sandbox python3 -c "$try"
	contains "$output" security.capability
}

@test "an access control list gives no file a set-id bit" {
	install -d -m 2775 team
	rt sandbox --bind team:/sandbox python3 - <<-'PYTHON'
		import os, struct
		acl = struct.pack("I", 2) + b"".join(struct.pack("HHi", tag, 7, -1) for tag in (1, 4, 32))
		os.setxattr(".", "system.posix_acl_default", acl)
		open("file", "w")
		os.setxattr("file", "system.posix_acl_access", acl)
	PYTHON
	prints 777 stat -c %a team/file
}

@test "swapping a directory for a file wins no set-id bit, and the timeout holds meanwhile" {
	mkdir -p shared/a
	: >shared/b
	exits 124 rt sandbox --rootfs "$ROOTFS" --bind shared:/sandbox --timeout 1 \
		sh -c 'probe swap a b & while :; do chmod 2755 a a a a b b b b 2>/dev/null; done'
	prints "d" find shared -perm /6000 -printf '%y\n'
}
