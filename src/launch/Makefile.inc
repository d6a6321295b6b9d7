libsbx_a_SOURCES += \
	src/launch/channel.c src/launch/channel.h \
	src/launch/child.c src/launch/child.h \
	src/launch/confine.c \
	src/launch/dev.c \
	src/launch/enter.c \
	src/launch/hooks.c \
	src/launch/jail.c \
	src/launch/launch.h \
	src/launch/mask.c \
	src/launch/mirrors.c \
	src/launch/mounts.c \
	src/launch/network.c \
	src/launch/notices.c \
	src/launch/parent.c \
	src/launch/program.c \
	src/launch/reaper.c \
	src/launch/rootfs.c \
	src/launch/scratch.c
