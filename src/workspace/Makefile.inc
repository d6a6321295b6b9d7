lib_libworkspace_a_SOURCES = \
	src/workspace/arguments.c \
	src/workspace/call.c \
	src/workspace/ceiling.c \
	src/workspace/channel.c \
	src/workspace/client.c \
	src/workspace/context.c \
	src/workspace/control.c \
	src/workspace/copies.c \
	src/workspace/description.c \
	src/workspace/dispatch.c \
	src/workspace/files.c \
	src/workspace/freeze.c \
	src/workspace/interpreter.c \
	src/workspace/keeper.c \
	src/workspace/listing.c \
	src/workspace/narrow.c \
	src/workspace/publish.c \
	src/workspace/reception.c \
	src/workspace/registry.c \
	src/workspace/review.c \
	src/workspace/running.c \
	src/workspace/sigstop.c \
	src/workspace/start.c \
	src/workspace/supervisor.c \
	src/workspace/viewer.c

src/workspace/interpreter.$(OBJEXT): src/workspace/cell.py src/workspace/cell.js src/workspace/cell.sh
