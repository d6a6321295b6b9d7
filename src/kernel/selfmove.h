/*
 * Moves the running program onto another view of its own file, as if it had been run from there.
 * That takes a fraction of the time of running it again.
 */
#pragma once

#include <stdbool.h>

/*
 * `view_fd` may be O_PATH.  Afterwards /proc/self/exe and every mapping of the binary are of the
 * view.  It needs CAP_SYS_ADMIN and CONFIG_CHECKPOINT_RESTORE.  If it fails, the caller must exec.
 */
bool selfmove(int view_fd);
