pkglibexec_PROGRAMS += sbx-gvisor
sbx_gvisor_SOURCES = \
	src/cmd/sbx-gvisor/bundle.c \
	src/cmd/sbx-gvisor/handover.c \
	src/cmd/sbx-gvisor/main.c \
	src/cmd/sbx-gvisor/streams.c
sbx_gvisor_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_gvisor_LDADD = $(STATIC_LINK_LIBS)
