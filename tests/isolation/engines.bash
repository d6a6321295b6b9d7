# Provides the engines of the isolation levels, and a workload for them.  Source it after
# tests/lib/tools.bash.  SBX_LEVELS is then a folder with `workload`, `workload.wasm` and `wasmer`.

provide_levels() {
	local source=tests/isolation/payload/workload.c
	export SBX_LEVELS=$SBX_CACHE/levels
	mkdir -p "$SBX_LEVELS"
	cc -O1 -static -o "$SBX_LEVELS/workload" "$source"
	clang --target=wasm32-wasi -O1 -s -o "$SBX_LEVELS/workload.wasm" "$source"
	ln -sf "$(
		command -v wasmer || { conda_tools wasmer wasmer=7 && command -v wasmer; }
	)" "$SBX_LEVELS/wasmer"
}
