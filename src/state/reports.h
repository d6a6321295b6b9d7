/*
 * Stores the newest reports of all containers, whatever their --root, in one file that cannot
 * outgrow REPORTS_KEPT slots.  The file is sparse, so the unused part of a slot takes no space.  A
 * report is the stored result of a container that has ended.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { REPORTS_KEPT = 4096, REPORTS_SLOT_BYTES = 16384, REPORTS_MIN_PREFIX = 12 };

/* Stores a container's report in `dir`, replacing the oldest report if the file is full. */
int reports_add(const char *dir, const char *id, const char *text, struct error *err);

/*
 * Finds the newest report for `id`, or fails with ENOENT.  If no id matches exactly, an id of at
 * least REPORTS_MIN_PREFIX characters also matches as a prefix, since engines show shortened ids.
 */
int reports_find(struct arena *arena, const char *dir, const char *id, const char **text,
		 struct error *err);
