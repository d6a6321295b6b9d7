libsbx_a_SOURCES += \
	src/base/cleanup.h \
	src/base/clock.c src/base/clock.h \
	src/base/document.c src/base/document.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/log.c src/base/log.h \
	src/base/number.c src/base/number.h \
	src/base/path.c src/base/path.h \
	src/base/text.c src/base/text.h
