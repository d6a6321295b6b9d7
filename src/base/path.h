/* Paths as text.  Nothing here looks at a filesystem. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* An absolute path without ".", ".." or spare slashes.  A relative one starts from "/". */
const char *path_clean(struct arena *arena, const char *path);

/* `path` if it is absolute, else `dir`/`path`. */
const char *path_from(struct arena *arena, const char *dir, const char *path);

/* Whether `path` is `dir` or lies below it.  Both are clean. */
bool path_within(const char *path, const char *dir);

bool path_has_dotdot(const char *path);
