/* Git's patch format.  libgit2 compares text, and zlib compresses all other content. */
#pragma once

#include "protocol/review.h"

/* Prints the patch of one file on stdout.  A descriptor is -1 for a side that has no file. */
int format_entry(const struct patch_entry *entry, int old_fd, int new_fd, struct error *err);
