# Functions that the tiers' `run` programs share.  Source contrib/build.bash too, for the last two.
# Several of those programs run at once, so whatever fills $SBX_CACHE holds a lock.

# conda_tools NAME PACKAGE...: installs the packages from conda-forge into the cache, unless they
# are there, and puts their programs on PATH.  Fails without micromamba.
conda_tools() {
	local prefix=$SBX_CACHE/conda/$1
	shift
	[[ $(cat "$prefix/wanted" 2>&1) == "$*" ]] || conda_install "$prefix" "$@" || return
	PATH=$prefix/bin:$PATH
}

conda_install() (
	local prefix=$1
	shift
	command -v micromamba >/dev/null || return 1
	flock 9
	[[ $(cat "$prefix/wanted" 2>&1) != "$*" ]] || return 0
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
		"$@" >&2 </dev/null || return
	echo "$*" >"$prefix/wanted"
) 9>"$SBX_CACHE/conda.lock"

# check NAME COMMAND...: runs COMMAND and prints one line of TAP, with the output if it fails.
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

# Updates apt's package lists.  apt fails instead of waiting while another update runs.
update_package_lists() {
	quietly flock "$SBX_CACHE/apt.lock" apt-get update
}

# Installs npm if it is missing.  It is in no list of packages, because some builds of nodejs
# include npm and conflict with Debian's package of it.
provide_npm() (
	[[ ! -x /usr/bin/npm ]] || return 0
	flock 9
	install_packages <(echo npm)
) 9>"$SBX_CACHE/apt.lock"

# npm_packages DIR PACKAGE...: installs the packages in DIR, unless they are there.
npm_packages() {
	[[ ! -e $1/installed ]] || return 0
	command -v npm >/dev/null || provide_npm
	quietly npm install --no-audit --no-fund --ignore-scripts --prefix "$@"
	touch "$1/installed"
}

# Puts a Python on PATH that has what contrib/python needs, and the tools that test it.
provide_package_libraries() {
	local packages
	mapfile -t packages < <(grep -v '^#' contrib/python/conda-packages)
	conda_tools pool "${packages[@]}" pytest mypy types-pyyaml pip hatchling
}

# isolated_pytest TIER [ARGUMENT...]: runs a tier's Python tests on a private host, and prints TAP.
isolated_pytest() {
	tests/integration/isolate "$(command -v python)" -B -m pytest -p no:cacheprovider -W error -qq \
		-rpfE --tb=short "${@:2}" "tests/$1" 2>&1 |
		sed -E "s/^PASSED \S*::/ok - $1: /; t; s/^(FAILED|ERROR) tests.$1./not ok - $1: /; t; s/^/# /"
}
