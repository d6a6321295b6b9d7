/*
 * Finds the runtime's helper programs, such as sbx-egress.  They are separate executables so that
 * the runtime need not load their libraries on every start.
 */
#pragma once

#include "base/arena.h"

/*
 * Returns the path of a helper program, which may not exist.  A helper in the runtime's own
 * directory comes first, so that a build works before it is installed.  That helper must have the
 * runtime's owner, or anyone who may write there could plant one.  Otherwise the path is where
 * `make install` puts the helper.
 */
const char *libexec_path(struct arena *arena, const char *name);
