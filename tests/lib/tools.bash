# Shared by the tiers' `run` programs.

# conda_tools NAME PACKAGE...: puts programs from conda-forge on PATH.  Fails without micromamba.
conda_tools() {
	local prefix=$SBX_CACHE/conda/$1
	shift
	if [[ $(cat "$prefix/wanted" 2>&1) != "$*" ]]; then
		command -v micromamba >/dev/null || return 1
		rm -rf "$prefix"
		flock "$SBX_CACHE/conda.lock" micromamba create --quiet --yes --prefix "$prefix" --override-channels \
			--channel conda-forge "$@" >&2 </dev/null || return
		echo "$*" >"$prefix/wanted"
	fi
	PATH=$prefix/bin:$PATH
}

# check NAME COMMAND...: one line of TAP, with the command's output if it fails.
check() {
	local name=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "ok - $name"
	else
		echo "not ok - $name"
		printf '# %s\n' "${output//$'\n'/$'\n'# }"
	fi
}
