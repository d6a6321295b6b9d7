lib_libprotocol_a_SOURCES = \
	src/protocol/advice.c \
	src/protocol/broker.c \
	src/protocol/frame.c \
	src/protocol/gateway.c \
	src/protocol/message.c \
	src/protocol/result.c \
	src/protocol/review.c \
	src/protocol/run.c \
	src/protocol/runner_spec.c \
	src/protocol/traffic.c \
	src/protocol/unframed.c
