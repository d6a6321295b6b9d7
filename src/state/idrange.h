/*
 * Ranges of user and group ids, each lent to one container at a time, whatever its --root.  They
 * lie above what useradd and systemd hand out, and below 2^31, where some programs go wrong.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "json/schema.h"

enum { IDRANGE_FIRST = 0x70000000, IDRANGE_SIZE = 65536, IDRANGE_COUNT = 4094 };

/* `owner` is the absolute path of the container's folder: see claims.h. */
int idrange_claim(const char *dir, const char *owner, uint32_t *first_id, struct error *err);

/* Does nothing unless the range is still that owner's. */
int idrange_release(const char *dir, const char *owner, uint32_t first_id, struct error *err);

/* The names of the claims on ranges that some process runs in. */
int idrange_list_live(struct arena *arena, string_list *names, struct error *err);
