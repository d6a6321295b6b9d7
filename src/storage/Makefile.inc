lib_libstorage_a_SOURCES = \
	src/storage/disk.c \
	src/storage/image.c \
	src/storage/image_sweep.c \
	src/storage/snapshot.c \
	src/storage/storage.c
