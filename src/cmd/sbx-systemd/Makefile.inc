if HAVE_SYSTEMD
pkglibexec_PROGRAMS += sbx-systemd
sbx_systemd_SOURCES = \
	src/cmd/sbx-systemd/main.c \
	src/cmd/sbx-systemd/properties.c
sbx_systemd_LDFLAGS = $(AM_LDFLAGS) -pie
sbx_systemd_LDADD = $(LAYERS) $(SYSTEMD_LIBS) -lm
endif
