lib_libcontainer_a_SOURCES = \
	src/container/attach.c \
	src/container/container.c \
	src/container/control.c \
	src/container/create.c \
	src/container/delete.c \
	src/container/exec.c \
	src/container/gateway.c \
	src/container/monitor_client.c \
	src/container/start.c \
	src/container/update.c
