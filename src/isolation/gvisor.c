/*
 * The isolation level gvisor.  runsc runs in an ordinary container, the jail (see internal.h).  It
 * builds a container of its own in there, for which it needs capabilities that no workload gets.
 * It drops them before the workload runs.
 */

#include <libgen.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "isolation/internal.h"
#include "kernel/apparmor.h"
#include "kernel/libexec.h"
#include "protocol/gvisor.h"
#include "protocol/runner_spec.h"

/*
 * What the cgroup gets beyond the workload's limits.  Each process of the workload costs several
 * tasks on the host: a thread of gVisor, and a stub for each thread that runs the process.
 */
enum { BACKEND_TASKS = 256, TASKS_PER_PROCESS = 8, BACKEND_MEMORY = 32 << 20 };

static const char backend_capabilities[] =
	"CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID "
	"CAP_SETUID CAP_SETPCAP CAP_SETFCAP CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_PTRACE";

static int probe(struct arena *arena, const char **found, struct error *err)
{
	*found = level_find_program(arena, "runsc", "");
	return *found ? 0 : error_set(err, ENOENT, "gVisor is missing; install the package runsc");
}

/*
 * Refuses any capability that runsc does not have anyway, because gVisor's kernel holds the
 * workload's capabilities on the host.
 */
static int check_capabilities(const struct oci_capabilities *caps, struct error *err)
{
	if (caps)
		LIST_EACH(name, caps->bounding)
			if (!text_has_word(backend_capabilities, *name))
				return error_set(
					err, EPERM,
					"runsc would hold %.64s on the host; drop it, or use a hardened profile",
					*name);
	return 0;
}

/* Binds runsc, and the directory beside it from which newer releases run their other programs. */
static int bind_runsc(struct jail *jail, const char *program, struct error *err)
{
	struct arena *arena = jail->arena;
	const char *others =
		path_from(arena, dirname(arena_printf(arena, "%s", program)), "gvisor-bin");

	if (access(others, F_OK) == 0)
		TRY(jail_bind_readonly(jail, others, JAIL_BACKEND "/bin/gvisor-bin", err));
	return jail_bind_readonly(jail, program, JAIL_BACKEND "/bin/runsc", err);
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

	/*
	 * Unmask /proc and make it writable.  runsc writes id maps there, and Linux lets it mount a
	 * new proc only while the existing one is fully visible.
	 */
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
	return bind_runsc(jail, program, err);
}

/*
 * The workload's seccomp filters and rlimits are applied inside gVisor and not to the runner.  The
 * workload makes no system call to the host's kernel.
 */
static void set_privileges(struct jail *jail)
{
	jail_grant(jail, backend_capabilities);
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
		if ((*size)->value > 0 && (*size)->value < INT64_MAX - BACKEND_MEMORY)
			(*size)->value += BACKEND_MEMORY;
	/* The kernel refuses a pids.max above 1 << 22. */
	if (*tasks > 0 && *tasks < (1 << 22) / TASKS_PER_PROCESS - BACKEND_TASKS)
		*tasks = *tasks * TASKS_PER_PROCESS + BACKEND_TASKS;
}

const struct level level_gvisor = {
	"sbx-gvisor",
	.apparmor_profile = APPARMOR_GVISOR_PROFILE,
	.passes_extra_fd = true,
	.probe = probe,
	.add_mounts = add_mounts,
	.set_privileges = set_privileges,
	.add_overhead = add_overhead,
};
