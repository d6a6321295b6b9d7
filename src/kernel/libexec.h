/* The runtime's own helper programs, which keep heavy libraries off the start path. */
#pragma once

#include "base/arena.h"

/* The one beside the runtime, as in a build folder, or else where `make install` puts it. */
const char *libexec_path(struct arena *arena, const char *name);
