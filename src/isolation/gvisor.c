/*
 * The gvisor level.  runsc builds a jail of its own inside ours, for which it needs rights that no
 * workload gets.  It gives them up before the workload runs.
 */

#include "protocol/gvisor.h"
#include "base/text.h"
#include "isolation/level.h"
#include "kernel/libexec.h"
#include "protocol/runner_spec.h"

/* A process of the workload's takes a thread of gVisor's, and a stand-in for each that serves it.
 */
enum { ENGINE_TASKS = 256, TASKS_FOR_EACH = 8, ENGINE_MEMORY = 32 << 20 };

static const char engine_capabilities[] =
	"CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID "
	"CAP_SETUID CAP_SETPCAP CAP_SETFCAP CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_PTRACE";

static int probe(struct arena *arena, const char **found, struct error *err)
{
	*found = level_find_program(arena, "runsc");
	return *found ? 0 : error_set(err, ENOENT, "gVisor is missing; install the package runsc");
}

/* gVisor's kernel keeps the workload's capabilities for itself, on the host. */
static int check_capabilities(const struct oci_capabilities *caps, struct error *err)
{
	if (caps)
		LIST_EACH(name, caps->bounding)
			if (!text_has_word(engine_capabilities, *name))
				return error_set(
					err, EPERM,
					"runsc would hold %.64s on the host; drop it, or use a hardened profile",
					*name);
	return 0;
}

static int add_mounts(struct jail *jail, struct error *err)
{
	struct oci_linux *os = &jail->config.os;
	const char *program = NULL;

	TRY(probe(jail->arena, &program, err));
	TRY(check_capabilities(jail->workload->process->capabilities, err));
	if (jail->host->rootless)
		return error_set(err, EPERM, "runsc changes users, so it needs root");
	if (jail->workload->process->selinux_label)
		return error_set(err, ENOTSUP,
				 "runsc cannot run under an SELinux label; use the level microvm");

	/* runsc writes id maps, and can mount a proc only while ours is wholly visible. */
	os->masked_paths = os->readonly_paths = (string_list){ 0 };
	LIST_EACH(mount, jail->config.mounts)
		if (text_equal(mount->type, "proc"))
			*LIST_PUSH(jail->arena, &mount->options) = "rw";
	*LIST_PUSH(jail->arena, &jail->config.mounts) =
		oci_mount_make(jail->arena, "tmpfs", "tmpfs", "/tmp", "nosuid,nodev,mode=1777");
	*LIST_PUSH(jail->arena, &jail->config.mounts) =
		oci_mount_make(jail->arena, "tmpfs", "tmpfs", GVISOR_STATUS_DIR,
			       "nosuid,nodev,noexec,mode=1777,size=4k,nr_inodes=4");
	TRY(jail_bind_readonly(jail, libexec_path(jail->arena, "sbx-enter"),
			       JAIL_BACKEND "/sbx-enter", err));
	return jail_bind_readonly(jail, program, JAIL_BACKEND "/bin/runsc", err);
}

/* The workload's filters and rlimits are applied inside, and it makes no call to the host. */
static void set_privileges(struct jail *jail)
{
	jail_grant(jail, engine_capabilities);
	jail->profile.hardened = false;
	jail->config.os.seccomp = NULL;
	jail->config.process->apparmor_profile = NULL;
	jail->config.process->rlimits.count = 0;
}

static void add_overhead(struct oci_resources *resources)
{
	struct opt_i64 *sizes[] = { &resources->memory.limit, &resources->memory.swap };
	int64_t *tasks = &resources->pids.limit.value;

	ARRAY_EACH(size, sizes)
		if ((*size)->value > 0 && (*size)->value < INT64_MAX - ENGINE_MEMORY)
			(*size)->value += ENGINE_MEMORY;
	if (*tasks > 0 && *tasks < (1 << 22) / TASKS_FOR_EACH - ENGINE_TASKS)
		*tasks = *tasks * TASKS_FOR_EACH + ENGINE_TASKS;
}

const struct level level_gvisor = {
	"sbx-gvisor",
	.probe = probe,
	.add_mounts = add_mounts,
	.set_privileges = set_privileges,
	.add_overhead = add_overhead,
};
