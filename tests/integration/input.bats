# Bad input gets a clear error, and leaves nothing.
# shellcheck disable=SC2016,SC2154
load helpers

@test "a wrong type is named with file, line and path" {
	sed -i 's/"uid": 0/"uid": "root"/' "$B/config.json"
	create_fails "$B/config.json:$(grep -n '"uid"' "$B/config.json" | cut -d: -f1):*process.user.uid*string"
}

# edit_fails FILTER PATTERN
edit_fails() {
	cp "$HERE/config.json" "$B"
	config "$1"
	create_fails "$2"
}

@test "a value out of range is refused, never wrapped" {
	edit_fails '.process.user.uid = -1' "process.user.uid"
	edit_fails '.process.user.uid = 4294967296' "process.user.uid"
	edit_fails '.process.user.gid = 4294967295' "process.user.gid"
	edit_fails '.process.user.uid = 1.5' "process.user.uid"
	edit_fails '.process.oomScoreAdj = 1001' "process.oomScoreAdj"
	edit_fails '.linux.resources.memory.limit = 1e30' "linux.resources.memory.limit"
}

@test "what is missing or makes no sense is named" {
	edit_fails 'del(.root)' "root"
	edit_fails 'del(.process)' "process"
	edit_fails '.process.args = []' "args"
	edit_fails '.process.cwd = "relative"' "process.cwd"
	edit_fails '.mounts[1] = 5' 'mounts\[1\]'
	edit_fails '.linux.namespaces += [{type: "pid"}]' "namespaces"
	edit_fails '.root.path = "nosuch"' "root.path*no such file"
}

@test "a field that cannot be honoured is an error, and an unknown one is not" {
	edit_fails '.linux.intelRdt = {closID: "x"}' "intelRdt is not supported"
	edit_fails '.ociVersion = "2.0.0"' "ociVersion"
	config '.ociVersion = "1.9.0-dev" | .future = {a: [1]} | .process.future = null'
	prints ran inside 'echo ran'
}

@test "a config that is cut off anywhere is refused" {
	for size in 0 1 20 100 333 500 $(($(wc -c <"$HERE/config.json") - 2)); do
		head -c "$size" "$HERE/config.json" >"$B/config.json"
		refuses "config.json" rt create -b "$B" c
	done
	nothing_left
}

@test "a config of 16 MiB is read, and one byte more is refused" {
	local room=$(((16 << 20) - $(wc -c <"$B/config.json")))
	head -c "$room" /dev/zero | tr '\0' ' ' >>"$B/config.json"
	prints ran inside 'echo ran'
	echo >>"$B/config.json"
	create_fails "config.json*16MiB"
}

@test "a config with no end is refused too" {
	ln -sf /dev/zero "$B/config.json"
	create_fails "config.json"
}

@test "a config 64 levels deep is read, and a deeper one is refused" {
	config '.future = reduce range(62) as $_ ([]; [.])'
	prints ran inside 'echo ran'
	config '.future |= [.]'
	create_fails "config.json*64"
	head -c 1000000 /dev/zero | tr '\0' '[' >"$B/config.json"
	create_fails "config.json*64"
}

@test "a BOM, CRLF and blank lines change nothing, and UTF-16 is named" {
	{ printf '\xef\xbb\xbf' && sed 's/$/\r\n\r/' "$HERE/config.json"; } >"$B/config.json"
	prints ran inside 'echo ran'
	iconv -t UTF-16 "$HERE/config.json" >"$B/config.json"
	create_fails "UTF-16"
}

@test "a missing bundle or config is named" {
	refuses "$T/nosuch*no such file" rt create -b "$T/nosuch" c
	rm "$B/config.json"
	create_fails "config.json*no such file"
}

@test "an id cannot lead out of the state directory" {
	plant_canary
	for id in "" . .. ../canary a/b $'a\nb' "$(printf '%01100d' 0)"; do
		refuses "invalid container id" rt create -b "$B" "$id"
		refuses "invalid container id" rt delete --force "$id"
	done
	canary_lives
}

@test "a bad process file for exec is named, and the container lives" {
	start
	echo '{"args": "true", "cwd": "/"}' >process.json
	refuses "process.json:1:*args" rt exec --process process.json c
	refuses "nosuch.json" rt exec --process nosuch.json c
	has_status running
}
