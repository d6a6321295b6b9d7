lib_libstorage_a_SOURCES = \
	src/storage/snapshot.c
