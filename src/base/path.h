/* Paths as text.  Nothing here looks at a filesystem. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/*
 * Returns `path` as an absolute path without ".", ".." or extra slashes.  A relative path is taken
 * to start at "/".
 */
const char *path_clean(struct arena *arena, const char *path);

/* Returns `path` if it is absolute, and otherwise `dir`/`path`. */
const char *path_from(struct arena *arena, const char *dir, const char *path);

/* Returns whether `path` is `dir` or lies below it.  Both must be as path_clean() gives them. */
bool path_within(const char *path, const char *dir);

/* Returns whether any component of `path` is "..". */
bool path_has_dotdot(const char *path);
