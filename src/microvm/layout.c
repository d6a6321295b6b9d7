#include "microvm/layout.h"

#include <sys/stat.h>

#include "base/path.h"

/*
 * A state that is older than the QEMU binary is ignored.  The machine type "microvm" is not
 * versioned, so an upgraded QEMU may be unable to load the state.
 */
uint64_t microvm_saved_memory(struct arena *arena, const char *dir)
{
	struct stat memory, state, qemu;

	if (stat(path_from(arena, dir, MICROVM_MEMORY), &memory) < 0 ||
	    stat(path_from(arena, dir, MICROVM_STATE), &state) < 0 ||
	    stat(MICROVM_QEMU, &qemu) < 0 || qemu.st_ctime > state.st_mtime)
		return 0;
	return (uint64_t)memory.st_size;
}
