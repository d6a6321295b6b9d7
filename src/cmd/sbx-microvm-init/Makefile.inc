pkglibexec_PROGRAMS += sbx-microvm-init
sbx_microvm_init_SOURCES = \
	src/cmd/sbx-microvm-init/boot.c \
	src/cmd/sbx-microvm-init/main.c \
	src/cmd/sbx-microvm-init/mounts.c \
	src/cmd/sbx-microvm-init/network.c \
	src/cmd/sbx-microvm-init/workload.c
sbx_microvm_init_LDFLAGS = $(STATIC_LINK_FLAGS)
sbx_microvm_init_LDADD = $(STATIC_LINK_LIBS)
