# sandbox: streams, names, ports and the host's configuration are as on an ordinary machine.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers
load sandbox_helpers

in_image() {
	rt sandbox --rootfs "$ROOTFS" "$@"
}

private_input() {
	seq 3 >small
	{ head -c 17M /dev/zero && echo last; } >large
	chmod 600 small large
	chown "$OWNER" small large
	prints "1 2 3 6" in_image sh -c 'cat /dev/stdin; stat -Lc %s /dev/stdin
		echo changed >/dev/stdin; chmod 4755 /dev/stdin; true' <small
	prints last in_image tail -c 5 /dev/stdin <large
	prints "1 2 3 600" eval 'cat small; stat -c %a small'
	# The sandbox starts where the caller stopped reading, and the caller goes on after it.
	prints "2 rest 3" eval 'read -r; in_image sh -c "read -r line; echo \$line"; echo rest; cat' <small
}

@test "a private file on stdin opens by name, and does not change" {
	private_input
	mkfifo -m 600 fifo
	background sh -c 'echo piped >fifo'
	prints piped in_image cat /dev/stdin <fifo
}

@test "without root, a private file on stdin opens by name, and does not change" {
	without_root
	private_input
}

output_files() {
	install -m 600 -o "${OWNER%:*}" /dev/null log
	in_image --max-output none sh -c 'echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout
		chmod 4755 /dev/stdout; true' >>log 2>&1
	in_image --max-output none --timeout none sh -c 'echo 4 >/dev/stderr; echo piped' 2>>log | cat >rest
	in_image --max-output none sh -c 'echo 5 >/dev/stdout; echo dropped >&2' >>log 2>/dev/null
	prints "1 2 3 4 5 piped 600" eval 'grep -hv chmod log rest; stat -c %a log'
}

@test "with no output limit, files on stdout and stderr open by name" {
	output_files
	PROFILE=oci output_files
}

@test "without root, files on stdout and stderr open by name, and keep their mode" {
	without_root
	output_files
}

own_network() {
	prints "127.0.0.1 127.0.0.1 ::1 ::1" rt sandbox python3 - <<-'PYTHON'
		from socket import *
		for name, family in ("localhost", AF_INET), (gethostname(), AF_INET), ("localhost", AF_INET6), ("::1", 0):
		    address = getaddrinfo(name, 80, family, flags=AI_ADDRCONFIG)[0]
		    with create_server(address[4], family=address[0]):
		        print(create_connection(address[4][:2]).getpeername()[0])
		create_server(("", 443))
	PYTHON
}

@test "localhost and the hostname resolve with AI_ADDRCONFIG, and low ports can be used" {
	own_network
	PROFILE=oci own_network
	without_root
	own_network
}

image_names() {
	local look='id -un; id -gn; hostname -i; nc -l -p 80 -e echo hello &
		until nc localhost 80 </dev/null; do sleep 0.05; done'
	rm -rf "${ROOTFS:?}/etc"
	prints "sandbox sandbox 127.0.0.1 hello" in_image --timeout 30 sh -c "$look"

	mkdir "$ROOTFS/etc"
	echo 'nonroot:x:65532:65532::/:/bin/sh
www:x:33:33::/:/bin/sh' >"$ROOTFS/etc/passwd"
	echo kept >"$ROOTFS/etc/other"
	prints "sandbox sandbox 127.0.0.1 hello 33 kept" in_image --timeout 30 \
		sh -c "$look; id -u www; cat /etc/other"

	# A symbolic link is resolved in the image, and a private file stays private.
	echo '10.0.0.1 listed' >"$ROOTFS/etc/real-hosts"
	ln -s /etc/real-hosts "$ROOTFS/etc/hosts"
	echo 'hunter2:x:1:' >"$ROOTFS/etc/group" && chmod 600 "$ROOTFS/etc/group"
	prints "sandbox sandbox 127.0.0.1 hello 10.0.0.1 listed" in_image --timeout 30 \
		sh -c "$look; grep -h -e listed -e hunter2 /etc/hosts /etc/group"
}

@test "in an image, the user, localhost and the hostname resolve" {
	image_names
}

@test "without root, the user, localhost and the hostname resolve in an image" {
	without_root
	image_names
}

### Other distributions' layouts

# mock_host ENTRY...: covers /etc, /var/lib and /usr/local with directories that have only these
# entries, and what programs need to start.  An entry is PATH=CONTENT, or PATH@TARGET for a link.
mock_host() {
	local entry dir
	mkdir -p mock/{etc,var/lib,usr/local}
	cp -a /etc/{alternatives,ld.so.cache,passwd,group} mock/etc
	for entry; do
		mkdir -p "$(dirname "mock${entry%%[=@]*}")"
		if [[ $entry == *=* ]]; then
			echo "${entry#*=}" >"mock${entry%%=*}"
		else
			ln -s "${entry#*@}" "mock${entry%%@*}"
		fi
	done
	for dir in /etc /var/lib /usr/local; do
		host_mount --bind "mock$dir" "$dir"
	done
}

# finds PATH...: asserts that each file can be read in a sandbox, and that no secret can be.
finds() {
	local look='cat "$@" | uniq -c; grep -rs hunter2 /etc /var /usr/local; true'
	prints "$# public" rt sandbox sh -c "$look" - "$@"
	without_root
	prints "$# public" rt sandbox sh -c "$look" - "$@"
	# Control: the search finds a secret that is handed in.
	exits 0 rt sandbox --ro-bind mock:/var/mock sh -c "$look" - "$@"
	contains "$output" hunter2
}

@test "Debian's layout: packaged configuration is there, and no file for passwords" {
	mock_host /etc/maven/{m2.conf,logging/simplelogger.properties}=public \
		/etc/java-21-openjdk/{security/java.security,management/management.properties}=public \
		/etc/{R/Renviron,groff/man.local,php/8.2/cli/conf.d/a.ini}=public \
		/etc/java-21-openjdk/management/jmxremote.password{,.bak}=hunter2 \
		/etc/{maven/settings.xml,npmrc,pip.conf,gitconfig,ssl/private/key,R/Renviron.site}=hunter2 \
		/etc/{php/8.2/cli/php.ini,perl/CPAN/Config.pm}=hunter2 \
		/usr/local/etc/{npmrc,gitconfig}=hunter2 /etc/services@npmrc
	finds /etc/maven/{m2.conf,logging/simplelogger.properties} /etc/{R/Renviron,groff/man.local} \
		/etc/java-21-openjdk/{security/java.security,management/management.properties} \
		/etc/php/8.2/cli/conf.d/a.ini
}

# Succeeds once /etc has been unchanged for long enough that its list of names is kept.
etc_is_old() {
	(($(date +%s) - $(stat -c %Z /etc) > 3))
}

@test "the kept list of /etc follows a change, and a damaged one is ignored" {
	local etc copy=/run/sbx-runtime.shared/etc-names
	[[ $(stat -fc %T /var/tmp) == ext2/ext3 ]] || skip "the list is kept only for ext4"
	etc=$(mktemp --directory --tmpdir=/var/tmp)
	mkdir "$etc/perl"
	chmod 755 "$etc"
	host_mount --bind "$etc" /etc
	eventually etc_is_old
	rm -f "$copy"
	prints /etc/perl rt sandbox -- ls -d /etc/perl
	exits 0 grep -a perl "$copy"
	truncate --size -4 "$copy"
	prints /etc/perl rt sandbox -- ls -d /etc/perl
	mkdir /etc/groff
	prints "/etc/groff /etc/perl" rt sandbox -- ls -d /etc/groff /etc/perl
	# shellcheck disable=SC2034
	umount /etc && host_mounts=()
	rm -r "$etc"
}

@test "a sandbox starts where the host's /proc is read-only" {
	RT=(unshare --mount sh -c 'mount -o remount,bind,ro /proc && exec "$@"' - "${RT[@]}")
	prints 0 rt sandbox -- cat /proc/sys/net/ipv4/ip_unprivileged_port_start
}

@test "Fedora's layout" {
	local conf=/etc/java/java-21-openjdk/java-21-openjdk-21.0.5.x86_64/conf
	mock_host /etc/pki/ca-trust/extracted/{pem/tls-ca-bundle.pem,java/cacerts}=public \
		/etc/pki/tls/{cert.pem,certs/ca-bundle.crt}@/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem \
		/etc/pki/java/cacerts@/etc/pki/ca-trust/extracted/java/cacerts /etc/ssl/certs@../pki/tls/certs \
		/etc/{pki/tls/openssl.cnf,m2.conf}=public "$conf/security/java.security=public" \
		"$conf/management/jmxremote.password=hunter2" /etc/pki/{tls/private/key,entitlement/key}=hunter2
	finds /etc/pki/{tls/cert.pem,tls/openssl.cnf,java/cacerts} /etc/{ssl/certs/ca-bundle.crt,m2.conf} \
		"$conf/security/java.security"
}

@test "Arch's layout" {
	mock_host /etc/{ca-certificates/extracted/tls-ca-bundle.pem,java21-openjdk/net.properties}=public \
		/etc/ssl/certs/ca-certificates.crt@../../ca-certificates/extracted/tls-ca-bundle.pem \
		/etc/ssl/cert.pem@../ca-certificates/extracted/tls-ca-bundle.pem \
		/etc/{java21-openjdk/management/jmxremote.password,ssl/private/key}=hunter2
	finds /etc/ssl/{cert.pem,certs/ca-certificates.crt} /etc/java21-openjdk/net.properties
}

@test "SUSE's layout" {
	mock_host /var/lib/ca-certificates/{ca-bundle.pem,pem/root.pem,java-cacerts}=public \
		/etc/ssl/certs@../../var/lib/ca-certificates/pem \
		/etc/ssl/ca-bundle.pem@../../var/lib/ca-certificates/ca-bundle.pem /var/lib/other/key=hunter2
	finds /etc/ssl/{ca-bundle.pem,certs/root.pem} /var/lib/ca-certificates/java-cacerts
}

@test "Alpine's layout, and a link that leads out of /etc" {
	mock_host /etc/{ssl/certs/ca-certificates.crt,ld-musl-x86_64.path,zoneinfo/UTC}=public \
		/etc/ssl/cert.pem@certs/ca-certificates.crt /etc/localtime@/etc/zoneinfo/UTC \
		/var/lib/site/ca.pem=public /etc/ssl/ca-bundle.pem@/var/lib/site/ca.pem \
		/{etc/apk/repositories,var/lib/site/ca.key}=hunter2
	finds /etc/{ssl/cert.pem,ssl/ca-bundle.pem,ld-musl-x86_64.path,localtime}
}
