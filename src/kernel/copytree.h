#pragma once

#include "base/error.h"

/*
 * Copies what is in one directory into another, empty one, with owners, modes and times.
 * Links are copied, never followed, so the source may be hostile and changing.
 */
int copytree(int from_fd, int to_fd, struct error *err);
