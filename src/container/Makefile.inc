lib_libcontainer_a_SOURCES = \
	src/container/attachment.c \
	src/container/broker.c \
	src/container/command_link.c \
	src/container/container.c \
	src/container/control.c \
	src/container/create.c \
	src/container/delete.c \
	src/container/exec.c \
	src/container/exec_handle.c \
	src/container/handle.c \
	src/container/notify.c \
	src/container/scope_properties.c \
	src/container/start.c \
	src/container/update.c
