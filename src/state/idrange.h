/*
 * Allocates ranges of host user and group ids, each to one container at a time, whatever its
 * --root.  The ranges lie above the ids that useradd and systemd assign, and below 2^31, which some
 * programs mishandle.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "json/schema.h"

enum { IDRANGE_FIRST = 0x70000000, IDRANGE_SIZE = 65536, IDRANGE_COUNT = 4094 };

/*
 * Claims a free range in the shared directory `dir`, and stores its first id.  `owner` is the
 * absolute path of the container's state directory: see claims.h.
 */
int idrange_claim(const char *dir, const char *owner, uint32_t *first_id, struct error *err);

/* Releases a range, unless `first_id` is 0 or the range has a different owner by now. */
int idrange_release(const char *dir, const char *owner, uint32_t first_id, struct error *err);

/* Appends the claim name of each range that a running process has in its uid_map. */
int idrange_list_live(struct arena *arena, string_list *names, struct error *err);
