/*
 * The fast path of kernel/selfseal.h, which keeps a container from overwriting the runtime through
 * /proc/self/exe.  It switches the running program to a read-only mount of its own binary,
 * in a fraction of the time that an execve() of that mount would take.
 *
 * A process refers to its binary in two ways: by its memory mappings, and by /proc/self/exe.
 * prctl() can change /proc/self/exe, but only once nothing is mapped from the old file.  So
 * selfmove() first replaces each mapping in place, and then calls prctl().
 */
#pragma once

#include <stdbool.h>

/*
 * Makes /proc/self/exe and every mapping of the binary refer to `view_fd`, which must be the same
 * file on another mount, and may be O_PATH.  Needs CAP_SYS_ADMIN and CONFIG_CHECKPOINT_RESTORE.
 * Returns false if the switch failed, perhaps half way; the caller must then execve() the file.
 */
bool selfmove(int view_fd);
