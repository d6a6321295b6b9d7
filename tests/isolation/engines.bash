# Provides the engines of the isolation levels, and a workload for them.  Source it after
# tests/lib/tools.bash and contrib/build.bash.

# Sets SBX_LEVELS to a folder with `workload`, `workload.wasm`, `wasmer` and `kernel.deb`.
provide_levels() {
	local source=tests/isolation/payload/workload.c
	export SBX_LEVELS=$SBX_CACHE/levels
	mkdir -p "$SBX_LEVELS"
	cc -O1 -static -o "$SBX_LEVELS/workload" "$source"
	clang --target=wasm32-wasi -O1 -s -o "$SBX_LEVELS/workload.wasm" "$source"
	ln -sf "$(
		command -v wasmer || { conda_tools wasmer wasmer=7 && command -v wasmer; }
	)" "$SBX_LEVELS/wasmer"
	[[ -e $SBX_LEVELS/kernel.deb ]] || download_kernel
}

download_kernel() (
	cd "$SBX_LEVELS" || return
	quietly apt-get update
	quietly apt-get download -o APT::Sandbox::User=root "$(
		apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image-[0-9]/ { print $2 }'
	)"
	mv linux-image-*.deb kernel.deb
)

# Sets SBX_MICROVM_DIR.  The saved VM holds the build's init, so it lasts as long as that.
provide_microvm() {
	export SBX_MICROVM_DIR=$SBX_LEVELS/microvm
	[[ $SBX_MICROVM_DIR/state -nt $SBX_BUILD/sbx-microvm-init ]] ||
		quietly contrib/prepare-microvm --programs "$SBX_BUILD" --emulate --kernel "$SBX_LEVELS/kernel.deb"
}
