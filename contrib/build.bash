# Functions that install packages and build the runtime, for scripts that start from a fresh
# machine.  Call them from the top of the source tree.

# install_packages FILE...: installs those of the listed packages that are missing.
install_packages() {
	local name missing=()
	while read -r name; do
		[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$name" 2>&1) == installed ]] ||
			missing+=("$name")
	done < <(sed 's/#.*//; /^\s*$/d' "$@" | sort -u)
	((${#missing[@]})) || return 0

	if ! command -v apt-get >/dev/null; then
		echo "This is not Debian or Ubuntu. Install the counterparts of: ${missing[*]}" >&2
		return 1
	fi
	echo "Installing ${missing[*]}"
	quietly apt-get update
	DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends \
		-o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# quietly COMMAND...: runs COMMAND, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	printf '%s\n' "$output" >&2
	return 1
}

# configure_in DIR [OPTION...]: runs configure in DIR, unless DIR has a Makefile.
configure_in() {
	local top=$PWD dir=$1
	shift
	[[ -x configure ]] || quietly autoreconf --install || return
	mkdir -p "$dir"
	[[ -f $dir/Makefile ]] || (cd "$dir" && quietly "$top/configure" "$@")
}

# build_in DIR [CONFIGURE-OPTION...]: builds the runtime as DIR/sbx-runtime.
build_in() {
	configure_in "$@" && quietly make -C "$1" -j "$(nproc)"
}
