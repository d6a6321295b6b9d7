if HAVE_SYSTEMD
pkglibexec_PROGRAMS += sbx-systemd
sbx_systemd_SOURCES = src/libexec/properties.c src/libexec/properties.h src/libexec/systemd.c
sbx_systemd_LDFLAGS = $(AM_LDFLAGS) -pie
sbx_systemd_LDADD = libsbx.a libocispec.a $(SYSTEMD_LIBS) -lm
endif
