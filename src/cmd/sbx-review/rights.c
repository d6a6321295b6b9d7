/*
 * The rights with which files are read and written.  The workload has those of the owner of the
 * host's directory, so the host's files are used with no more than that, also under root.  The
 * workspace's own files belong to other ids, or have any mode, so they take capabilities.
 */
#include <grp.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "cmd/sbx-review/internal.h"
#include "kernel/creds.h"
#include "kernel/userns.h"

static uint64_t permitted;

int rights_begin(struct error *err)
{
	TRY(userns_own_files(err));
	/* EPERM: in a user namespace the groups are an ordinary user's, and cannot be dropped. */
	if ((setgroups(0, NULL) < 0 && errno != EPERM) ||
	    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
		return error_sys(err, "give up privilege");
	permitted = creds_held_caps();
	return 0;
}

int rights_of_owner(const struct tree *tree, struct error *err)
{
	rights_raise(true);
	int result = creds_act_as_owner(&tree->top, err);
	rights_raise(false);
	return result;
}

void rights_raise(bool raised)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	uint64_t effective = raised ? permitted : 0;
	struct __user_cap_data_struct words[] = {
		{ (uint32_t)effective, (uint32_t)permitted },
		{ (uint32_t)(effective >> 32), (uint32_t)(permitted >> 32) },
	};
	int saved = errno;

	if (syscall(SYS_capset, &header, words) < 0)
		abort(); /* going on could write the host's files as root */
	errno = saved;
}
