# contrib/quickstart, run as a new user would run it: in a copy of the source with nothing built.

load helpers

setup_file() {
	export COPY=$BATS_FILE_TMPDIR/source
	contrib/copy-source "$COPY"
}

@test "quickstart builds the runtime, and shows a sandbox that works, refuses and times out" {
	run -0 --separate-stderr tests/integration/isolate "$COPY/contrib/quickstart"
	same "$(sed -E 's/user [0-9]+ /user N /' <<<"$output")" \
		Building \
		'' \
		'$ sbx-runtime sandbox -- python3 -' \
		'6 * 7 = 42, says user N in /sandbox' \
		'refused  read /etc/shadow        No such file or directory' \
		'refused  list /home              No such file or directory' \
		'refused  write to /usr/bin       Read-only file system' \
		'refused  reach the network       Network is unreachable' \
		'refused  open a raw socket       Operation not permitted' \
		'refused  use ptrace              Operation not permitted' \
		'refused  make a user namespace   Operation not permitted' \
		'' \
		'$ sbx-runtime sandbox --timeout 1 -- sh -c "while :; do :; done"' \
		'exit status 124' \
		'' \
		"Try a shell:  sudo $COPY/build/quickstart/sbx-runtime sandbox -- bash" \
		'Install it:   sudo make -C build/quickstart install'

	# The two commands that it suggests work.
	run -0 tests/integration/isolate "$COPY/build/quickstart/sbx-runtime" sandbox -- bash -c 'echo ran'
	same "$output" ran
	quietly make -C "$COPY/build/quickstart" install DESTDIR="$BATS_TEST_TMPDIR"
	cmp "$COPY/build/quickstart/sbx-runtime" "$BATS_TEST_TMPDIR/usr/local/bin/sbx-runtime"
}

@test "quickstart tells a user who is not root to use sudo" {
	# In a user namespace with no mapping, the process is nobody and can still read the copy.
	run -1 unshare --user "$COPY/contrib/quickstart"
	same "$output" \
		"This installs packages and makes cgroups, so run it as: sudo $COPY/contrib/quickstart"
}
