lib_libsandbox_a_SOURCES = \
	src/sandbox/base.c \
	src/sandbox/binds.c \
	src/sandbox/configure.c \
	src/sandbox/copy.c \
	src/sandbox/cpus.c \
	src/sandbox/default_config.c \
	src/sandbox/deterministic.c \
	src/sandbox/disk.c \
	src/sandbox/env_file.c \
	src/sandbox/etc_names.c \
	src/sandbox/host_paths.c \
	src/sandbox/mount_points.c \
	src/sandbox/nest.c \
	src/sandbox/network.c \
	src/sandbox/owners.c \
	src/sandbox/process.c \
	src/sandbox/sandbox.c \
	src/sandbox/save.c \
	src/sandbox/secrets.c \
	src/sandbox/set_id.c \
	src/sandbox/user.c \
	src/sandbox/view.c
