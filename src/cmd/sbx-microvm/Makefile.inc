pkglibexec_PROGRAMS += sbx-microvm
sbx_microvm_SOURCES = \
	src/cmd/sbx-microvm/backends.c \
	src/cmd/sbx-microvm/client.c \
	src/cmd/sbx-microvm/commands.c \
	src/cmd/sbx-microvm/machine.c \
	src/cmd/sbx-microvm/qemu.c \
	src/cmd/sbx-microvm/main.c \
	src/cmd/sbx-microvm/server.c \
	src/cmd/sbx-microvm/sessions.c
sbx_microvm_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_microvm_LDADD = $(STATIC_LINK_LIBS)

dist_pkglibexec_SCRIPTS = contrib/prepare-microvm
