libsbx_a_SOURCES += \
	src/monitor/denials.c \
	src/monitor/execs.c \
	src/monitor/monitor.c src/monitor/monitor.h \
	src/monitor/notice.h \
	src/monitor/parking.c \
	src/monitor/relay.c src/monitor/relay.h \
	src/monitor/result.c src/monitor/result.h \
	src/monitor/stream.c src/monitor/stream.h \
	src/monitor/traffic.c src/monitor/traffic.h \
	src/monitor/verdict.c \
	src/monitor/watch.h
