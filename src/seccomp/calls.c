#include "seccomp/calls.h"

#include <seccomp.h>
#include <stdlib.h>

#include "base/text.h"

enum { FIRST_SHARED = 424 };

/*
 * From FIRST_SHARED up, a call has the same number in every ABI.  The first two entries are below
 * that, and exist only on x86-64.
 */
static const struct recent_call {
	int number;
	const char *name;
} recent_calls[] = {
	{ 335, "uretprobe" },
	{ 336, "uprobe" },
	{ 424, "pidfd_send_signal" },
	{ 425, "io_uring_setup" },
	{ 426, "io_uring_enter" },
	{ 427, "io_uring_register" },
	{ 428, "open_tree" },
	{ 429, "move_mount" },
	{ 430, "fsopen" },
	{ 431, "fsconfig" },
	{ 432, "fsmount" },
	{ 433, "fspick" },
	{ 434, "pidfd_open" },
	{ 435, "clone3" },
	{ 436, "close_range" },
	{ 437, "openat2" },
	{ 438, "pidfd_getfd" },
	{ 439, "faccessat2" },
	{ 440, "process_madvise" },
	{ 441, "epoll_pwait2" },
	{ 442, "mount_setattr" },
	{ 443, "quotactl_fd" },
	{ 444, "landlock_create_ruleset" },
	{ 445, "landlock_add_rule" },
	{ 446, "landlock_restrict_self" },
	{ 447, "memfd_secret" },
	{ 448, "process_mrelease" },
	{ 449, "futex_waitv" },
	{ 450, "set_mempolicy_home_node" },
	{ 451, "cachestat" },
	{ 452, "fchmodat2" },
	{ 453, "map_shadow_stack" },
	{ 454, "futex_wake" },
	{ 455, "futex_wait" },
	{ 456, "futex_requeue" },
	{ 457, "statmount" },
	{ 458, "listmount" },
	{ 459, "lsm_get_self_attr" },
	{ 460, "lsm_set_self_attr" },
	{ 461, "lsm_list_modules" },
	{ 462, "mseal" },
	{ 463, "setxattrat" },
	{ 464, "getxattrat" },
	{ 465, "listxattrat" },
	{ 466, "removexattrat" },
	{ 467, "open_tree_attr" },
	{ 468, "file_getattr" },
	{ 469, "file_setattr" },
	{ 470, "listns" },
	{ 471, "rseq_slice_yield" },
	{ CALL_NEWEST, "fchroot" },
};

static int number_in(uint32_t arch, const struct recent_call *call)
{
	if (arch == SCMP_ARCH_X32)
		return call->number | CALL_X32_BIT;
	return call->number >= FIRST_SHARED || arch == SCMP_ARCH_X86_64 ? call->number : -1;
}

const char *call_name_of(struct arena *arena, uint32_t arch, int number)
{
	ARRAY_EACH(call, recent_calls)
		if (number >= 0 && number_in(arch, call) == number)
			return call->name;

	char *name = seccomp_syscall_resolve_num_arch(arch, number);
	const char *copy = arena_strdup(arena, name);
	free(name);
	return copy;
}

int call_recent_number(uint32_t arch, const char *name)
{
	ARRAY_EACH(call, recent_calls)
		if (text_equal(call->name, name))
			return number_in(arch, call);
	return -1;
}

bool call_is_known(const char *name)
{
	return call_recent_number(SCMP_ARCH_X86_64, name) >= 0 ||
	       seccomp_syscall_resolve_name(name) != __NR_SCMP_ERROR;
}
