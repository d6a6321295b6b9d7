/*
 * The seccomp filter of a sandbox with a writable bind.  A program left there with a set-id bit or
 * a file capability would give its owner's rights to any user of the host.
 *
 * A filter cannot tell a file from a directory, whose set-group-ID bit is harmless.  The
 * container's monitor process carries out the refused calls that are for a directory: see
 * monitor/directory_mode.h.
 */
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/stat.h>

#include "sandbox/internal.h"

/* The system calls that set a file's mode, with the index of the mode argument. */
static const struct {
	const char *name;
	uint32_t argument;
} mode_calls[] = {
	{ "chmod", 1 }, { "fchmod", 1 }, { "fchmodat", 2 }, { "fchmodat2", 2 }, { "creat", 1 },
	{ "open", 2 },  { "openat", 3 }, { "mknod", 1 },    { "mknodat", 2 },
};

static struct oci_syscall *refuse(struct arena *arena, struct oci_seccomp *seccomp,
				  const char *name, uint32_t code)
{
	struct oci_syscall *rule = LIST_PUSH(arena, &seccomp->syscalls);

	*rule = (struct oci_syscall){ .action = SECCOMP_RET_ERRNO, .errno_ret = { true, code } };
	*LIST_PUSH(arena, &rule->names) = name;
	return rule;
}

static void refuse_bit(struct arena *arena, struct oci_seccomp *seccomp, const char *name,
		       uint32_t argument, uint64_t bit)
{
	struct oci_syscall *rule = refuse(arena, seccomp, name, EPERM);

	*LIST_PUSH(arena, &rule->args) =
		(struct oci_syscall_arg){ argument, OCI_CMP_MASKED_EQ, bit, bit };
}

/*
 * Refuses the indirect ways, which the system-call allow-list of a hardened profile refuses
 * already.
 */
static void refuse_indirect(struct arena *arena, struct oci_seccomp *seccomp)
{
	/* io_uring creates files with no system call that a filter would see. */
	refuse(arena, seccomp, "io_uring_setup", ENOSYS);

	/* In a user namespace of its own, the workload would have CAP_SETFCAP. */
	refuse_bit(arena, seccomp, "unshare", 0, CLONE_NEWUSER);
	refuse_bit(arena, seccomp, "clone", 0, CLONE_NEWUSER);
	refuse(arena, seccomp, "clone3", ENOSYS); /* its flags are behind a pointer */

	/* If the monitor died, the workload's own listener could allow a refused call. */
	refuse_bit(arena, seccomp, "seccomp", 1, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

void sandbox_forbid_set_id(struct arena *arena, struct preparation *prep)
{
	struct oci_seccomp *seccomp = ARENA_NEW(arena, struct oci_seccomp);

	seccomp->default_action = SECCOMP_RET_ALLOW;
	*LIST_PUSH(arena, &seccomp->architectures) = "SCMP_ARCH_X86";
	ARRAY_EACH(call, mode_calls) {
		refuse_bit(arena, seccomp, call->name, call->argument, S_ISUID);
		refuse_bit(arena, seccomp, call->name, call->argument, S_ISGID);
	}
	refuse(arena, seccomp, "openat2", ENOSYS); /* its mode is behind a pointer */
	if (!prep->profile.hardened)
		refuse_indirect(arena, seccomp);

	prep->config.os.seccomp = seccomp;
	prep->options.guards_set_id = prep->options.monitored = true;
}
