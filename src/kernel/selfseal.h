/*
 * A container can reach the file behind /proc/PID/exe of the process that we put into it, and
 * could overwrite the runtime through it (CVE-2019-5736).  So commands that enter a container
 * first move to a view of the binary that cannot be written.
 */
#pragma once

#include "base/error.h"

/* Returns 0 once we run from such a view.  Without the privilege to move, it runs `argv` anew. */
int selfseal(char *const *argv, struct error *err);
