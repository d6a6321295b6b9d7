lib_libmonitor_a_SOURCES = \
	src/monitor/aio.c \
	src/monitor/checks.c \
	src/monitor/client.c \
	src/monitor/disks.c \
	src/monitor/directory_mode.c \
	src/monitor/execs.c \
	src/monitor/guard.c \
	src/monitor/loop.c \
	src/monitor/messages.c \
	src/monitor/monitor.c \
	src/monitor/nest.c \
	src/monitor/observe.c \
	src/monitor/output.c \
	src/monitor/run.c \
	src/monitor/spread.c \
	src/monitor/verdict.c
