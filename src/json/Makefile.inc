lib_libjson_a_SOURCES = \
	src/json/decode.c \
	src/json/document.c \
	src/json/encode.c \
	src/json/read.c \
	src/json/schema.c \
	src/json/write.c
