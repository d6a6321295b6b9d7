# Gives a private mount namespace system directories that it can change freely.

# overlay_system SCRATCH EXTRA DIR...: mounts overlays on /etc, /usr, /var/lib and each /DIR, with
# their changes in SCRATCH/DIR/upper.  The files in EXTRA/DIR appear too, unless EXTRA is empty.
# Then removes from the overlays any sbx-runtime that the machine has installed.
overlay_system() {
	local scratch=$1 extra=$2 dir
	for dir in etc usr var/lib "${@:3}"; do
		mkdir -p "$scratch/$dir"/{upper,work} ${extra:+"$extra/$dir"}
		mount -t overlay private "/$dir" -o "lowerdir=${extra:+$extra/$dir:}/$dir" \
			-o "upperdir=$scratch/$dir/upper,workdir=$scratch/$dir/work" || return
	done
	rm -rf --one-file-system /{etc,var/lib}/sbx-runtime /etc/apparmor.d/{,local/}sbx-* \
		/etc/systemd/system/{,*/}sbx-* /etc/containers/containers.conf.d/*sbx-* \
		/usr/{,local/}{bin,sbin,libexec,lib/systemd/system}/sbx-* \
		/usr/{,local/}share/{.,doc,man/man?,bash-completion/*,fish/*}/sbx-* \
		/usr/{,local/}share/zsh/*/_sbx-*
}
