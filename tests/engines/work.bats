# What agents really run, with no flag but the runtime's name.  Then what `strict` breaks, and the
# fixes that docs/engines.md gives.
# shellcheck disable=SC2016

load helpers

setup_file() {
	import_image host-tools
	import_image debian
}

# tools [OPTION...] <SCRIPT: in a container with this machine's programs.
tools() {
	IMAGE=host-tools:test once --volume /usr:/usr:ro --volume "$PAYLOAD/work:/work:ro" \
		--workdir /tmp "$@" -- bash -ec "$(cat)"
}

debian() {
	IMAGE=debian:test once "$@" -- bash -ec "$(cat)"
}

@test "strict: pytest, pandas, matplotlib and multiprocessing" {
	run -0 tools <<<'pytest-3 -q -p no:cacheprovider /work/test_analysis.py'
	has "$output" "5 passed"
}

@test "strict: Node and npm" {
	run -0 tools <<-'SCRIPT'
		mkdir answer app
		echo '{ "name": "answer", "version": "1.0.0" }' >answer/package.json
		echo 'module.exports = 6 * 7' >answer/index.js
		npm pack --silent ./answer >/dev/null
		cd app
		echo '{ "scripts": { "test": "node main.js" } }' >package.json
		echo 'console.log(require("answer"), Object.keys(os = require("os").networkInterfaces()))' >main.js
		npm install --silent --offline ../answer-1.0.0.tgz
		npm test --silent
	SCRIPT
	same "$output" "42 [ 'lo' ]"
}

@test "strict: gcc and make" {
	run -0 tools <<-'SCRIPT'
		echo 'int puts(const char *); int main(void) { puts("compiled"); }' >hello.c
		make --silent -j 2 CC=gcc hello
		./hello
	SCRIPT
	same "$output" compiled
}

@test "strict: git" {
	run -0 tools <<-'SCRIPT'
		git config --global user.name test
		git config --global user.email test@example.test
		git init --quiet first
		echo tracked >first/file
		git -C first add file
		git -C first commit --quiet --message Add
		git -C first gc --quiet
		git clone --quiet file:///tmp/first second
		cat second/file
	SCRIPT
	same "$output" tracked
}

@test "strict: Playwright takes a screenshot of a local page in Chromium" {
	tools --volume "$SBX_NODE_MODULES:/node_modules:ro" --volume "$BATS_TEST_TMPDIR:/out" \
		<<<'node /work/screenshot.js /out/page.png'
	prints "(320, 200) (0, 255, 0)" python3 -c '
import sys, PIL.Image
page = PIL.Image.open(sys.argv[1]).convert("RGB")
print(page.size, page.getpixel((160, 100)))' "$BATS_TEST_TMPDIR/page.png"
}

@test "build: apt installs from a local repository, which strict does not let it" {
	script=$(
		cat <<-'SCRIPT'
			mkdir -p /srv/repository /tmp/greet/{DEBIAN,usr/bin}
			cd /srv/repository
			printf '%s\n' 'Package: greet' 'Version: 1' 'Architecture: all' 'Maintainer: none' \
				'Description: test' | tee Packages >/tmp/greet/DEBIAN/control
			install <(echo 'echo installed') /tmp/greet/usr/bin/greet
			dpkg-deb --build /tmp/greet greet.deb
			printf '%s\n' 'Filename: ./greet.deb' "Size: $(stat -c %s greet.deb)" \
				"SHA256: $(sha256sum greet.deb | cut -d ' ' -f 1)" >>Packages
			echo 'deb [trusted=yes] copy:/srv/repository ./' >/etc/apt/sources.list
			apt-get update
			apt-get install --yes greet
			greet
		SCRIPT
	)
	RUNTIME=sbx-build run -0 debian <<<"$script"
	same "${lines[-1]}" installed
	run ! debian <<<"$script"
	has "$output" "setgroups 65534 failed"
}

@test "build: useradd and su, which strict does not allow" {
	script='useradd --create-home worker; su worker -c "touch ~/own; stat -c %U ~/own"'
	RUNTIME=sbx-build prints worker debian <<<"$script"
	run ! debian <<<'useradd --create-home worker'
	has "$output" "useradd: failure while writing changes to /etc/shadow"
	run ! debian <<<'su nobody -s /bin/true'
	has "$output" "su: cannot set groups: Operation not permitted"
}

@test "strict: root cannot write to another user's directory, but that user can" {
	install -d -o 1000 -g 1000 "$BATS_TEST_TMPDIR/project"
	options=(--volume "$BATS_TEST_TMPDIR/project:/project")
	run ! once "${options[@]}" -- touch /project/new
	has "$output" "Permission denied"
	once "${options[@]}" --user 1000:1000 -- touch /project/new
}

@test "strict: root cannot add files to Podman's / itself, but can to any directory of its own" {
	ENGINE=podman run -1 once -- sh -c 'stat -c %a /; touch /new'
	same "$output" 555 "touch: /new: Permission denied"
	ENGINE=podman once --workdir /root -- touch new
}

@test "strict: tar and cp -a cannot give files away, and need not" {
	pack='tar -c --owner 1000 -C /etc -f /tmp/a.tar passwd; cd /tmp'
	run ! debian <<<"$pack; tar -xf a.tar"
	has "$output" "Cannot change ownership"
	debian --env TAR_OPTIONS=--no-same-owner <<<"$pack; tar -xf a.tar"
	debian --user 1000 <<<"$pack; tar -xf a.tar"

	run ! tools <<<'cp -a /home/agent copy'
	has "$output" "failed to preserve ownership"
	tools <<<'cp -a --no-preserve=ownership /home/agent copy'
}

@test "strict: LeakSanitizer cannot trace its own program, and can be switched off" {
	script='gcc -fsanitize=address -x c - <<<"int main(void) {}"; ./a.out'
	run ! tools <<<"$script"
	has "$output" "LeakSanitizer has encountered a fatal error"
	tools --env ASAN_OPTIONS=detect_leaks=0 <<<"$script"
	RUNTIME=sbx-debug tools <<<"$script"
}
