/* The bundle that runsc gets.  Its root is the container's, with every mount in place already. */
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-gvisor/gvisor.h"
#include "plan/plan.h"
#include "protocol/gvisor.h"

#define BRIEF "/run/brief"

static const uint32_t namespaces[] = { CLONE_NEWPID, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS };

/* The cgroup counts the engine's threads too, so the workload's own limit is kept inside. */
static void limit_processes(struct arena *arena, int64_t most, struct oci_process *process)
{
	struct oci_rlimit *limit = NULL;

	if (most <= 0)
		return;
	LIST_EACH(asked, process->rlimits)
		if (asked->type == RLIMIT_NPROC)
			limit = asked;
	if (!limit) {
		limit = LIST_PUSH(arena, &process->rlimits);
		*limit = (struct oci_rlimit){ RLIMIT_NPROC, UINT64_MAX, UINT64_MAX };
	}
	limit->soft = limit->soft < (uint64_t)most ? limit->soft : (uint64_t)most;
	limit->hard = limit->hard < (uint64_t)most ? limit->hard : (uint64_t)most;
}

struct oci_process *gvisor_process(struct arena *arena, const struct runner_spec *job)
{
	const struct oci_process *asked = job->config.process;
	struct oci_process *process = ARENA_NEW(arena, struct oci_process);
	const char *init_role = job->reaper ? "reaper" : "init";

	*process = (struct oci_process){
		.terminal = asked->terminal,
		.user = asked->user,
		.env = asked->env,
		.cwd = asked->cwd,
		.capabilities = asked->capabilities ?: ARENA_NEW(arena, struct oci_capabilities),
		.rlimits = asked->rlimits,
		.no_new_privileges = true,
	};
	limit_processes(arena, job->config.os.resources.pids.limit.value, process);

	*LIST_PUSH(arena, &process->args) = ENTER_PROGRAM;
	*LIST_PUSH(arena, &process->args) = job->exec ? "exec" : init_role;
	*LIST_PUSH(arena, &process->args) =
		arena_printf(arena, "%o", asked->user.umask.set ? asked->user.umask.value : 022);
	*LIST_PUSH(arena, &process->args) = job->program;
	LIST_EACH(arg, asked->args)
		*LIST_PUSH(arena, &process->args) = *arg;
	return process;
}

static int write_brief(const struct runner_spec *job, struct error *err)
{
	static const char *const names[] = ENTER_FILTERS;

	AUTO_FD int dir_fd = mkdir(BRIEF, 0755) < 0 ? -1 : open(BRIEF, O_PATH | O_CLOEXEC);
	if (dir_fd < 0)
		return error_sys(err, "make " BRIEF);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		TRY(file_replace(dir_fd, names[i], 0644, job->filters[i].items,
				 job->filters[i].count * sizeof *job->filters[i].items, err));
	return 0;
}

static void add_mount(struct arena *arena, struct oci_config *config, const char *type,
		      const char *source, const char *destination, const char *options)
{
	*LIST_PUSH(arena, &config->mounts) =
		oci_mount_make(arena, type, source, destination, options);
}

/* Only a path with no link in it, which runsc would follow out of the container's root. */
static bool show_again(struct arena *arena, struct oci_config *config, const char *path)
{
	const char *source = arena_printf(arena, JAIL_GUEST "%s", path);
	AUTO_FREE char *real = realpath(source, NULL);

	if (text_equal(real, source))
		add_mount(arena, config, "bind", source, path, "rbind");
	return text_equal(real, source);
}

/* runsc covers /dev with its own, and an empty /tmp with one that no quota would count. */
static void add_mounts(struct arena *arena, struct oci_config *config)
{
	AUTO_DIR DIR *dev = opendir(JAIL_GUEST "/dev");

	add_mount(arena, config, "proc", "proc", "/proc", "nosuid,noexec,nodev");
	add_mount(arena, config, "sysfs", "sysfs", "/sys", "nosuid,noexec,nodev,ro");
	if (!show_again(arena, config, "/tmp"))
		add_mount(arena, config, "tmpfs", "tmpfs", "/tmp", "ro");
	for (const struct dirent *entry; dev && (entry = file_next_entry(dev));)
		if (!text_has_word("pts mqueue", entry->d_name)) /* mere mount points */
			show_again(arena, config, path_from(arena, "/dev", entry->d_name));
	add_mount(arena, config, "bind", JAIL_BACKEND "/sbx-enter", ENTER_PROGRAM, "bind,ro");
	add_mount(arena, config, "bind", BRIEF, ENTER_FILTER_DIR, "bind,ro");
	add_mount(arena, config, "bind", GVISOR_STATUS_DIR, ENTER_STATUS_DIR, "bind,noexec");
}

int gvisor_write_bundle(struct arena *arena, const struct runner_spec *job, struct error *err)
{
	/* The host's kernel keeps each mount read-only that is to be. */
	struct oci_config config = { .version = "1.0.2",
				     .root = { JAIL_GUEST },
				     .process = gvisor_process(arena, job),
				     .hostname = job->config.hostname };

	/* For what gVisor tells of its size. */
	config.os.resources.memory.limit = job->config.os.resources.memory.limit;
	ARRAY_EACH(type, namespaces)
		LIST_PUSH(arena, &config.os.namespaces)->type = *type;
	add_mounts(arena, &config);
	TRY(write_brief(job, err));

	const char *text = schema_to_text(arena, &oci_config_schema, &config, JSON_COMPACT);
	if (mkdir(GVISOR_BUNDLE, 0700) < 0)
		return error_sys(err, "make " GVISOR_BUNDLE);
	return file_replace(AT_FDCWD, GVISOR_BUNDLE "/config.json", 0600, text, strlen(text), err);
}
