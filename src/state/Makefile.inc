libsbx_a_SOURCES += \
	src/state/claims.c src/state/claims.h \
	src/state/idrange.c src/state/idrange.h \
	src/state/record.c src/state/record.h \
	src/state/reports.c src/state/reports.h \
	src/state/store.c src/state/store.h
