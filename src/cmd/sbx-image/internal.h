/*
 * sbx-image fetches an image with skopeo, and unpacks it into the store (storage/image.h).
 *
 * An image is hostile input, so each layer passes through three processes:
 *
 *     blob -> decompressor -> sbx-image -> extractor -> the layer's directory
 *
 * The decompressor and the extractor are sandboxed.  sbx-image itself only counts and hashes the
 * bytes between them, so neither can make a layer pass for another.
 */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "storage/image.h"

/* The descriptors that the runtime passes: one for a struct error, and perhaps a terminal. */
enum { ERROR_FD = 3, PROGRESS_FD = 4 };

enum { MAX_ENTRIES = 2000000 }; /* files, directories and links in one layer */

#define SIZE_VARIABLE "SBX_IMAGE_MAX_SIZE"
#define DEFAULT_MAX_BYTES (64ULL << 30)

/* fetch.c */

/* An image as skopeo has fetched it. */
struct fetched {
	struct image image; /* without `bytes` */
	string_list blobs;  /* for each layer, the name of its file in blob_dir */
	const char *blob_dir;
};

/*
 * Copies `source` into the directory `work`.  Does not download a layer that is in the store `dir`.
 * No file can become larger than max_bytes.
 */
int fetch(struct arena *arena, const char *dir, const char *work, const char *source,
	  uint64_t max_bytes, struct fetched *fetched, struct error *err);

/* layer.c */

/*
 * Unpacks the file `blob` into the empty directory dir_fd, and stores the size of the plain archive
 * in *bytes.  Fails unless that archive has the SHA-256 `id` and at most max_bytes.
 */
int layer_unpack(const char *blob, const char *id, int dir_fd, uint64_t max_bytes, uint64_t *bytes,
		 struct error *err);

/* stage.c */

/* A sandboxed child process.  Its root is one directory, and its only other files are two pipes. */
struct stage {
	/* Set by the caller. */
	int (*run)(const struct stage *stage, struct error *err);
	int input_fd, output_fd; /* output_fd may be -1 */
	uint64_t max_bytes;

	bool one_user; /* only uid and gid 0 exist, because the runtime was not started as root */
	int pidfd, socket_fd;
};

#define AUTO_STAGE __attribute__((cleanup(stage_close)))

/* Starts stage->run with root_fd as its root, writable or not.  Closes its two pipes here. */
int stage_start(struct stage *stage, int root_fd, bool writable, struct error *err);

/* Waits for the stage to end, and returns its error. */
int stage_wait(struct stage *stage, struct error *err);

/* Kills the stage if it still runs, and closes its descriptors. */
void stage_close(struct stage *stage);

/* extract.c */

/* Copies the input to the output, decompressing it if it is gzip, zstd, xz or bzip2. */
int extract_decompress(const struct stage *stage, struct error *err);

/* Extracts the tar archive on the input into the root, as a layer for overlayfs. */
int extract_tar(const struct stage *stage, struct error *err);

/* Fails with ENOSPC if the filesystem of dir_fd has less free space than a pull must leave. */
int extract_check_space(int dir_fd, struct error *err);

/* Fails with EFBIG, and says how to raise the limit on an image's size. */
static inline int error_too_large(struct error *err)
{
	return error_set(err, EFBIG,
			 "the image is larger than the limit; raise that with " SIZE_VARIABLE
			 ", which is 64GiB by default");
}
