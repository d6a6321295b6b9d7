/*
 * Finds the runtime's helper programs.  They are separate so that the runtime need not load their
 * libraries on every start.
 */
#pragma once

#include "base/arena.h"

/*
 * Returns the path of a helper program: beside the runtime if it is there and has the same owner,
 * as in a build directory, and otherwise where `make install` puts it.
 */
const char *libexec_path(struct arena *arena, const char *name);
