# Both ways to install give a runtime that works with the source tree out of sight.
# shellcheck disable=SC2016

load helpers

# Slim images tell dpkg to leave the manual out.
readonly PACKAGE='dpkg --install --no-triggers --path-include="*" "$SBX_PACKAGE"'
readonly CLONE='make -C "$SBX_BUILD" install'

# works_after INSTALL PREFIX
works_after() {
	run -0 tests/release/fresh-host "$1" '
		command -v sbx-runtime
		sbx-runtime sandbox --json -- sh -c "echo \$((6 * 7)); grep CapEff /proc/self/status" |
			jq -j .stdout
		sbx-runtime spec
		for profile in strict build; do
			"sbx-runtime-$profile" explain --json | jq -r ".profile | .name? // ."
		done
		echo "{\"code_script\": \"echo pooled\", \"language\": \"bash\"}" | sbx-runtime batch |
			jq -j .stdout
		# This needs the gateway, from libexec.
		sbx-runtime sandbox --allow 192.0.2.1:80 -- echo gated
		sbx-setup-engines --engine docker --etc "$PWD/settings" >/dev/null
		jq -r ".runtimes[].path" settings/docker/daemon.json
		sbx-prepare-microvm --help >/dev/null
		# Without its libraries, the command still finds its package, and names the next step.
		(python3 -ES "$(command -v sbx-api)" 2>&1 || true) | grep -o "named .pydantic.\|sbx-api(1)"
		man --where sbx-{runtime,setup-engines,prepare-microvm,runtime-policy} |
			sed "s/.gz$//; s,.*/,,"'
	same "$output" "$2/bin/sbx-runtime" 42 $'CapEff:\t0000000000000000' strict build pooled gated \
		"$2/bin/sbx-runtime" "$2/bin/sbx-runtime-build" \
		"named 'pydantic'" "sbx-api(1)" sbx-runtime.1 sbx-setup-engines.1 sbx-prepare-microvm.1 sbx-runtime-policy.5
}

@test "the installed package runs sandboxes away from the source" {
	works_after "$PACKAGE" /usr
}

@test "an install from the clone runs sandboxes away from the source" {
	works_after "$CLONE" /usr/local
}

@test "the source is out of sight in those checks, and the runtime absent unless installed" {
	run -0 tests/release/fresh-host true "ls -A ${PWD@Q}; ! command -v sbx-runtime"
	same "$output" ""
}

@test "the package holds all that make install gives, where Debian looks for it" {
	cd "$BATS_TEST_TMPDIR"
	quietly make -C "$SBX_BUILD" install DESTDIR="$PWD/made"
	dpkg-deb --extract "$SBX_PACKAGE" packed
	names() { find "$1" ! -type d -printf '%f\n' | sed 's/\.gz$//' | sort -u; }
	same "$(comm -23 <(names made) <(names packed))" ""

	cmp "$OLDPWD/contrib/apparmor/sbx-default" packed/etc/apparmor.d/sbx-default
	dpkg-deb --info "$SBX_PACKAGE" postinst | grep apparmor_parser
	find packed -path '*/lib/systemd/system/sbx-runtime-serve.service' | grep .
}

@test "each shell finds the package's completions" {
	run -0 tests/release/fresh-host "$PACKAGE" '
		. /usr/share/bash-completion/bash_completion
		__load_completion sbx-runtime && complete -p sbx-runtime
		zsh -fc "autoload compinit; compinit -D -u; echo \$_comps[sbx-runtime]"
		HOME=$PWD fish -c "complete -C \"sbx-runtime doct\"" | cut -f 1'
	same "$output" "complete -F _sbx_runtime sbx-runtime" _sbx-runtime doctor
}

@test "installing starts and enables nothing, and purging leaves nothing" {
	run -0 tests/release/fresh-host "$PACKAGE" '
		find /etc/systemd -name "sbx-*"
		sbx-setup-engines --help >/dev/null
		dpkg --purge --no-triggers sbx-runtime >/dev/null
		# A character device is how an overlay hides a file of the machine.
		find etc/upper usr/upper -name "*sbx*" ! -type c'
	same "$output" ""
}

@test "lintian has no error or warning" {
	lintian --allow-root --fail-on error,warning "$SBX_PACKAGE"
}
