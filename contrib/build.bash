# Sourced by the scripts that set a fresh machine up.  They run from the top of the source tree.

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

# quietly COMMAND...: shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	printf '%s\n' "$output" >&2
	return 1
}

# build_in DIR [CONFIGURE-OPTION...]: leaves the runtime at DIR/sbx-runtime.
build_in() {
	local top=$PWD dir=$1
	shift
	[[ -x configure ]] || quietly autoreconf --install || return
	mkdir -p "$dir"
	[[ -f $dir/Makefile ]] || (cd "$dir" && quietly "$top/configure" "$@") || return
	quietly make -C "$dir" -j "$(nproc)"
}
