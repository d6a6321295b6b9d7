AC_PREREQ([2.69])
AC_INIT([sbx-runtime], [0.1.0])
AC_CONFIG_SRCDIR([libocispec/config.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_PROG_SED

AS_CASE([$host_cpu-$host_os],
	[x86_64-linux*], [BRANCH_PROTECTION=-fcf-protection=full],
	[aarch64-linux*], [BRANCH_PROTECTION=-mbranch-protection=standard],
	[AC_MSG_ERROR([sbx-runtime runs on Linux, on x86_64 or aarch64])])
AC_SUBST([BRANCH_PROTECTION])

AC_ARG_VAR([CC_FOR_BUILD], [when cross-compiling: this machine's compiler, with its libseccomp])
AC_ARG_VAR([EMULATOR], [when cross-compiling: what runs the programs, such as qemu-aarch64])
: "${CC_FOR_BUILD:=cc}"
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

AC_CHECK_PROGS([PYTHON], [python3])
AC_CHECK_PROGS([HELP2MAN], [help2man])
AC_CHECK_PROGS([LOWDOWN], [lowdown])
AS_IF([test -z "$PYTHON" || test -z "$HELP2MAN" || test -z "$LOWDOWN"],
	[AC_MSG_WARN([man pages and completions need python3, help2man and lowdown])],
	[test "$cross_compiling" = yes && test -z "$EMULATOR"],
	[AC_MSG_WARN([man pages and completions need an EMULATOR to run the runtime])],
	[manual=yes])
AM_CONDITIONAL([MANUAL], [test "$manual" = yes])

m4_define([SBX_LIBRARIES], [libseccomp >= 2.5 yajl >= 2.1 libcap >= 2.44 libselinux libmd])
PKG_CHECK_MODULES([DEPS], [SBX_LIBRARIES])

dnl A helper program whose libraries are missing is left out.  The runtime then refuses what needs it.
PKG_CHECK_MODULES([EGRESS], [libnftables libevent_core >= 2.1 libssl >= 3.0],
	[have_egress=yes], [have_egress=no])
AS_IF([test "$have_egress" != yes], [AC_MSG_WARN(
	[without libnftables, libevent and OpenSSL, allow-lists will not work])])
AM_CONDITIONAL([HAVE_EGRESS], [test "$have_egress" = yes])
PKG_CHECK_MODULES([IMAGE], [libarchive >= 3.4 libcrypto >= 1.1.1], [have_image=yes],
	[AC_MSG_WARN([without libarchive and OpenSSL, images cannot be pulled])])
AM_CONDITIONAL([HAVE_IMAGE], [test "$have_image" = yes])
PKG_CHECK_MODULES([PATCH], [libgit2 >= 1.1 zlib], [have_patch=yes],
	[AC_MSG_WARN([without libgit2 and zlib, `workspace diff` will not work])])
AM_CONDITIONAL([HAVE_PATCH], [test "$have_patch" = yes])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd >= 243], [have_systemd=yes],
	[AC_MSG_WARN([without libsystemd, --systemd-cgroup will not work])])
AM_CONDITIONAL([HAVE_SYSTEMD], [test "$have_systemd" = yes])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan, for the tests])])
AS_IF([test "$enable_sanitizers" = yes],
	[CHECKS="-fsanitize=address,undefined -fno-sanitize-recover=all"
	 enable_static_link=no],
	[AC_LINK_IFELSE([AC_LANG_PROGRAM([], [[return __builtin_dynamic_object_size("", 0);]])],
		[fortify=3], [fortify=2])
	 CHECKS="-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=$fortify"])
AC_SUBST([CHECKS])

dnl Loading the shared libraries, twice because of the sealed re-exec, is a fifth of a start.
AC_ARG_ENABLE([static-link],
	[AS_HELP_STRING([--disable-static-link], [use shared libraries, and start more slowly])])
RUNTIME_LINK=-pie
RUNTIME_LIBS=$DEPS_LIBS
AS_IF([test "$enable_static_link" != no], [
	AC_MSG_CHECKING([whether the libraries link statically])
	static_libs=`$PKG_CONFIG --static --libs "SBX_LIBRARIES" | sed 's/-lyajl\b/-lyajl_s/'`
	saved_LIBS=$LIBS
	LIBS="-fPIE -static-pie $static_libs"
	AC_LINK_IFELSE(
		[AC_LANG_PROGRAM(
			[[int seccomp_api_get(), yajl_version(), cap_max_bits(), is_selinux_enabled();]],
			[[return seccomp_api_get() + yajl_version() + cap_max_bits() + is_selinux_enabled();]])],
		[AC_MSG_RESULT([yes])
		 RUNTIME_LINK=-static-pie
		 RUNTIME_LIBS=$static_libs],
		[AC_MSG_RESULT([no])
		 AS_IF([test "$enable_static_link" = yes],
			[AC_MSG_ERROR([the static libraries are missing])])])
	LIBS=$saved_LIBS])
dnl Packed relocations are 2 KiB to read at each start, not 100.  An older C library ignores them.
AS_IF([test "$RUNTIME_LINK" = -static-pie], [
	AC_MSG_CHECKING([whether packed relocations work])
	saved_LIBS=$LIBS
	LIBS="-fPIE -static-pie -Wl,--fatal-warnings,-z,pack-relative-relocs"
	AC_RUN_IFELSE(
		[AC_LANG_PROGRAM([[int value, *volatile pointer = &value;]], [[return pointer != &value;]])],
		[AC_MSG_RESULT([yes])
		 RUNTIME_LINK="$RUNTIME_LINK -Wl,-z,pack-relative-relocs"],
		[AC_MSG_RESULT([no])], [AC_MSG_RESULT([no])])
	LIBS=$saved_LIBS])
AC_SUBST([RUNTIME_LINK])
AC_SUBST([RUNTIME_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
