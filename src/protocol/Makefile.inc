lib_libprotocol_a_SOURCES = \
	src/protocol/channel.c \
	src/protocol/gateway.c \
	src/protocol/result.c \
	src/protocol/runner_spec.c \
	src/protocol/traffic.c
