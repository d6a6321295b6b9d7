/* What a sandbox starts from: an image, a snapshot, both or neither. */
#pragma once

#include "storage/image.h"
#include "storage/snapshot.h"

struct sandbox_base {
	struct image image;        /* its id is NULL if there is none */
	struct snapshot snapshot;  /* its version is 0 if there is none */
	int image_fd, snapshot_fd; /* these keep the two in their stores */
};

#define SANDBOX_BASE_INIT                         \
	{                                         \
		.image_fd = -1, .snapshot_fd = -1 \
	}
