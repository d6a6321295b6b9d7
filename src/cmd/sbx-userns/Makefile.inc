# sbx-userns is always static, so that LD_PRELOAD cannot run other code under its AppArmor profile.
pkglibexec_PROGRAMS += sbx-userns
sbx_userns_SOURCES = src/cmd/sbx-userns/main.c
sbx_userns_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
sbx_userns_LDFLAGS = $(AM_LDFLAGS) -static-pie

pkgdata_DATA = apparmor/sbx-userns
CLEANFILES += apparmor/sbx-userns
apparmor/sbx-userns: contrib/apparmor/sbx-userns.in Makefile
	$(AM_V_GEN)$(MKDIR_P) apparmor && $(SED) 's|@HELPERS@|$(pkglibexecdir)|' $< >$@
