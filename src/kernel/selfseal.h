/*
 * Protects the runtime's binary from containers.  A container can open /proc/PID/exe of a runtime
 * process that enters it, and could overwrite the binary that way (CVE-2019-5736).  So commands
 * that enter a container first switch to a mount or a copy of the binary that cannot be written.
 */
#pragma once

#include "base/error.h"

/*
 * Makes /proc/self/exe unwritable, and returns 0.  Where selfmove() cannot do that in place, this
 * executes the protected binary with `argv`, so the program starts again from main().
 */
int selfseal(char *const *argv, struct error *err);
