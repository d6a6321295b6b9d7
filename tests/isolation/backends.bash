# Provides the backends of the isolation levels, and a workload for them.  Source this file after
# tests/lib/tools.bash and contrib/build.bash.

export SBX_LEVELS=$SBX_CACHE/levels
mkdir -p "$SBX_LEVELS"

# Puts `workload`, `workload.wasm` and `wasmer` into $SBX_LEVELS.
provide_levels() (
	flock 9
	compile_workload workload cc -static
	compile_workload workload.wasm clang --target=wasm32-wasi -s
	provide_wasmer
) 9>"$SBX_LEVELS.lock"

# compile_workload NAME COMPILER...: compiles $SBX_LEVELS/NAME, unless it is up to date.
compile_workload() {
	local source=tests/isolation/payload/workload.c program=$SBX_LEVELS/$1
	[[ ! $program -nt $source ]] || return 0
	"${@:2}" -O1 -o "$program.new" "$source"
	mv "$program.new" "$program"
}

# Links $SBX_LEVELS/wasmer to conda-forge's build or, without micromamba, to a copy of the
# machine's.  The link must not lead out of the cache, because the tests hide installed programs.
provide_wasmer() {
	local program=$SBX_CACHE/conda/wasmer/bin/wasmer installed
	if ! conda_tools wasmer wasmer=7; then
		if ! installed=$(command -v wasmer); then
			echo "The wasm level's tests need micromamba, or else wasmer 7 on PATH." >&2
			return 1
		fi
		program=$SBX_LEVELS/bin/wasmer
		install -D --compare "$installed" "$program"
	fi
	ln -sf "$program" "$SBX_LEVELS/wasmer"
}

# Puts the runsc and the virtiofsd of Debian 13 into $SBX_LEVELS/newer/bin.  That virtiofsd needs a
# newer C library than the machine may have, so it is pointed at a copy in ../lib, as the jail sees it.
provide_newer_backends() (
	local packages=$SBX_LEVELS/trixie dir=$SBX_LEVELS/newer jail_lib=/engine/lib
	flock 9
	tests/lib/unpack-suite "$packages" trixie runsc virtiofsd libc6
	[[ ! $dir/bin/virtiofsd -nt $packages/wanted ]] || return 0
	install -D -t "$dir/lib" "$packages"/usr/lib/x86_64-linux-gnu/{ld-linux-x86-64.so.2,lib[cm].so.6}
	install -D -t "$dir/bin" "$packages/usr/bin/runsc"
	patchelf --set-interpreter "$jail_lib/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$jail_lib" \
		--output "$dir/bin/virtiofsd" "$packages/usr/libexec/virtiofsd"
) 9>"$SBX_LEVELS/newer.lock"

# Downloads a kernel for the microVM as $SBX_LEVELS/kernel.deb, unless it is there.
provide_kernel() (
	flock 9
	cd "$SBX_LEVELS" || return
	[[ ! -e kernel.deb ]] || return 0
	update_package_lists
	quietly apt-get download -o APT::Sandbox::User=root "$(
		apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image-[0-9]/ { print $2 }'
	)"
	mv linux-image-*.deb kernel.deb
) 9>"$SBX_CACHE/kernel.lock"

# Boots and saves a microVM in $SBX_MICROVM_DIR, which it sets.  The saved VM contains the build's
# sbx-microvm-init, so it is made again when that program changes.
provide_microvm() {
	export SBX_MICROVM_DIR=$SBX_LEVELS/microvm
	provide_kernel
	(
		flock 9
		# The runtime ignores a saved VM that is older than QEMU's last change.
		[[ $SBX_MICROVM_DIR/state -nt $SBX_BUILD/sbx-microvm-init &&
			! $(find -L /usr/bin/qemu-system-x86_64 -cnewer "$SBX_MICROVM_DIR/state") ]] ||
			quietly contrib/prepare-microvm --programs "$SBX_BUILD" --emulate \
				--kernel "$SBX_LEVELS/kernel.deb"
	) 9>"$SBX_CACHE/microvm.lock"
}
