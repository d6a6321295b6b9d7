lib_liblaunch_a_SOURCES = \
	src/launch/broker.c \
	src/launch/child.c \
	src/launch/confine.c \
	src/launch/dev.c \
	src/launch/enter.c \
	src/launch/gateway.c \
	src/launch/helper.c \
	src/launch/hooks.c \
	src/launch/jail.c \
	src/launch/mask.c \
	src/launch/mirrors.c \
	src/launch/mounts.c \
	src/launch/nest.c \
	src/launch/network.c \
	src/launch/overlay.c \
	src/launch/opener.c \
	src/launch/parent.c \
	src/launch/program.c \
	src/launch/reaper.c \
	src/launch/repeat.c \
	src/launch/messages.c \
	src/launch/rootfs.c \
	src/launch/scratch.c \
	src/launch/sources.c \
	src/launch/stack.c \
	src/launch/userns.c \
	src/launch/writable.c
