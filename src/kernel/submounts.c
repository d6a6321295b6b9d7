#include "kernel/submounts.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/cleanup.h"

/* SYS_listmount, STATX_MNT_ID_UNIQUE, struct mnt_id_req and LSMT_ROOT, from Linux 6.8. */
enum { LIST_MOUNTS = 458, UNIQUE_MOUNT_ID = 0x4000 };

struct list_request {
	uint32_t size, unused;
	uint64_t parent_id, after_id;
};

#define BELOW_ROOT UINT64_MAX

/* Lists the mounts at and below the caller's root.  Returns their count, up to `room`, or -1. */
static long list_mounts(uint64_t *ids, size_t room)
{
	struct list_request request = { sizeof request, .parent_id = BELOW_ROOT };
	return syscall(LIST_MOUNTS, &request, ids, room, 0);
}

bool submounts_are_many(void)
{
	uint64_t ids[SUBMOUNTS_MANY];
	return list_mounts(ids, SUBMOUNTS_MANY) == SUBMOUNTS_MANY;
}

/* Returns whether the kernel lists no mount at or below the caller's root, but the root's own. */
static bool root_has_no_submounts(void)
{
	uint64_t ids[2];
	struct statx root;

	long count = list_mounts(ids, COUNT_OF(ids));
	if (count != 1)
		return count == 0;
	return statx(AT_FDCWD, "/", 0, UNIQUE_MOUNT_ID, &root) == 0 &&
	       root.stx_mask & UNIQUE_MOUNT_ID && root.stx_mnt_id == ids[0];
}

/* listmount() can start from a mount or from the caller's root, but from no other directory. */
int submounts_may_exist(const char *path, struct error *err)
{
	AUTO_FD int cwd_fd = open(".", O_PATH | O_CLOEXEC);
	if (cwd_fd < 0 || chdir("/") < 0)
		return 1;

	bool entered = chroot(path) == 0;
	bool none = entered && root_has_no_submounts();
	if ((entered && chroot(".") < 0) || fchdir(cwd_fd) < 0)
		return error_sys(err, "return from %s", path);
	return !none;
}
