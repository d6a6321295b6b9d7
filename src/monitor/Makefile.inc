lib_libmonitor_a_SOURCES = \
	src/monitor/denials.c \
	src/monitor/execs.c \
	src/monitor/monitor.c \
	src/monitor/parking.c \
	src/monitor/verdict.c
