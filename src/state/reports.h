/*
 * The newest reports of all containers, whatever their --root, in one file that cannot outgrow
 * REPORTS_KEPT slots.  Only the bytes that are written take space.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { REPORTS_KEPT = 4096, REPORTS_SLOT_BYTES = 16384, REPORTS_MIN_PREFIX = 12 };

int reports_add(const char *dir, const char *id, const char *text, struct error *err);

/* The newest with that id, or else the newest whose id starts so, as engines shorten theirs. */
int reports_find(struct arena *arena, const char *dir, const char *id, const char **text,
		 struct error *err);
