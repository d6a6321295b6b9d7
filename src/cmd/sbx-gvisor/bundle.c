/*
 * Writes the bundle for runsc.  Its root is JAIL_WORKLOAD_ROOT, where all mounts are in place
 * already.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-gvisor/internal.h"
#include "plan/plan.h"
#include "protocol/gvisor.h"

/* The source of ENTER_FILTER_DIR in the jail. */
#define FILTER_DIR "/run/brief"

static const uint32_t namespaces[] = { CLONE_NEWPID, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS };

/*
 * Enforces the workload's limit of processes inside gVisor, by lowering RLIMIT_NPROC to `max`.  The
 * cgroup cannot, since it counts gVisor's own threads too.
 */
static void limit_processes(struct arena *arena, int64_t max, struct oci_process *process)
{
	struct oci_rlimit *limit = NULL;

	if (max <= 0)
		return;
	LIST_EACH(requested, process->rlimits)
		if (requested->type == RLIMIT_NPROC)
			limit = requested;
	if (!limit) {
		limit = LIST_PUSH(arena, &process->rlimits);
		*limit = (struct oci_rlimit){ RLIMIT_NPROC, UINT64_MAX, UINT64_MAX };
	}
	limit->soft = limit->soft < (uint64_t)max ? limit->soft : (uint64_t)max;
	limit->hard = limit->hard < (uint64_t)max ? limit->hard : (uint64_t)max;
}

/* Returns `text` in the form that ENTER_ESCAPE describes. */
static const char *escaped(struct arena *arena, const char *text)
{
	char *copy = arena_alloc(arena, 3, strlen(text) + 1), *end = copy;

	for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
		if (*byte < ENTER_ESCAPE)
			*end++ = (char)*byte;
		else
			end += snprintf(end, 4, "%c%02x", ENTER_ESCAPE, *byte);
	return copy;
}

/* The init of a workspace reads the marks of all users' processes, and signals them. */
static void make_idle_init(struct arena *arena, struct oci_process *process)
{
	string_list names = { 0 };

	*LIST_PUSH(arena, &names) = "CAP_KILL";
	*LIST_PUSH(arena, &names) = "CAP_SYS_RESOURCE";
	process->user = (struct oci_user){ 0 };
	process->cwd = "/";
	process->capabilities = ARENA_NEW(arena, struct oci_capabilities);
	*process->capabilities = (struct oci_capabilities){ .bounding = names,
							    .effective = names,
							    .permitted = names };
}

struct oci_process *gvisor_process(struct arena *arena, const struct runner_spec *spec,
				   struct enter_options options)
{
	const struct oci_process *requested = spec->config.process;
	struct oci_process *process = ARENA_NEW(arena, struct oci_process);
	const char *init_role = spec->idle ? "idle" : spec->reaper ? "reaper" : "init";

	*process = (struct oci_process){
		.terminal = requested->terminal,
		.user = requested->user,
		.cwd = requested->cwd,
		.capabilities =
			requested->capabilities ?: ARENA_NEW(arena, struct oci_capabilities),
		.rlimits = requested->rlimits,
		.no_new_privileges = true,
	};
	limit_processes(arena, spec->config.os.resources.pids.limit.value, process);
	if (spec->idle)
		make_idle_init(arena, process);

	*LIST_PUSH(arena, &process->args) = ENTER_PROGRAM;
	*LIST_PUSH(arena, &process->args) = spec->exec ? "exec" : init_role;
	*LIST_PUSH(arena, &process->args) = options.handover ? ENTER_HANDOVER : "-";
	*LIST_PUSH(arena, &process->args) = arena_printf(arena, "%" PRIu64, options.mark);
	*LIST_PUSH(arena, &process->args) = arena_printf(
		arena, "%o", requested->user.umask.set ? requested->user.umask.value : 022);
	*LIST_PUSH(arena, &process->args) = escaped(arena, spec->program);
	LIST_EACH(arg, requested->args)
		*LIST_PUSH(arena, &process->args) = escaped(arena, *arg);
	LIST_EACH(variable, requested->env)
		*LIST_PUSH(arena, &process->env) = escaped(arena, *variable);
	return process;
}

static int write_filters(const struct runner_spec *spec, struct error *err)
{
	static const char *const names[] = ENTER_FILTERS;

	AUTO_FD int dir_fd =
		mkdir(FILTER_DIR, 0755) < 0 ? -1 : open(FILTER_DIR, O_PATH | O_CLOEXEC);
	if (dir_fd < 0)
		return error_sys(err, "make " FILTER_DIR);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		TRY(file_replace(dir_fd, names[i], 0644, spec->filters[i].items,
				 spec->filters[i].count * sizeof *spec->filters[i].items, err));
	return 0;
}

static void add_mount(struct arena *arena, struct oci_config *config, const char *type,
		      const char *source, const char *destination, const char *options)
{
	*LIST_PUSH(arena, &config->mounts) =
		oci_mount_make(arena, type, source, destination, options);
}

/*
 * Binds `path` of the container's root onto itself, and returns whether it did.  A path with a
 * symbolic link in it is skipped, since runsc would follow the link out of the root.
 */
static bool bind_from_root(struct arena *arena, struct oci_config *config, const char *path)
{
	const char *source = arena_printf(arena, JAIL_WORKLOAD_ROOT "%s", path);
	AUTO_FREE char *real = realpath(source, NULL);

	if (text_equal(real, source))
		add_mount(arena, config, "bind", source, path, "rbind");
	return text_equal(real, source);
}

/*
 * runsc mounts its own filesystem on /dev, and on an empty /tmp a tmpfs that no quota would count.
 * So /tmp and the entries of /dev are listed as explicit mounts.
 */
static void add_mounts(struct arena *arena, struct oci_config *config)
{
	AUTO_DIR DIR *dev = opendir(JAIL_WORKLOAD_ROOT "/dev");

	add_mount(arena, config, "proc", "proc", "/proc", "nosuid,noexec,nodev");
	add_mount(arena, config, "sysfs", "sysfs", "/sys", "nosuid,noexec,nodev,ro");
	if (!bind_from_root(arena, config, "/tmp"))
		add_mount(arena, config, "tmpfs", "tmpfs", "/tmp", "ro");
	for (const struct dirent *entry; dev && (entry = file_next_entry(dev));)
		if (!text_has_word("pts mqueue", entry->d_name)) /* empty mount points */
			bind_from_root(arena, config, path_from(arena, "/dev", entry->d_name));
	add_mount(arena, config, "bind", JAIL_BACKEND "/sbx-enter", ENTER_PROGRAM, "bind,ro");
	add_mount(arena, config, "bind", FILTER_DIR, ENTER_FILTER_DIR, "bind,ro");
	add_mount(arena, config, "bind", GVISOR_STATUS_DIR, ENTER_STATUS_DIR, "bind,noexec");
}

int gvisor_write_bundle(struct arena *arena, const struct runner_spec *spec,
			struct enter_options options, struct error *err)
{
	/* The root is not marked read-only here: the host's kernel enforces that for each mount. */
	struct oci_config config = { .version = "1.0.2",
				     .root = { JAIL_WORKLOAD_ROOT },
				     .process = gvisor_process(arena, spec, options),
				     .hostname = spec->config.hostname };

	/* gVisor reports this limit to the workload as the size of its memory. */
	config.os.resources.memory.limit = spec->config.os.resources.memory.limit;
	ARRAY_EACH(type, namespaces)
		LIST_PUSH(arena, &config.os.namespaces)->type = *type;
	add_mounts(arena, &config);
	TRY(write_filters(spec, err));

	const char *text = schema_to_text(arena, &oci_config_schema, &config, JSON_COMPACT);
	if (mkdir(GVISOR_BUNDLE, 0700) < 0)
		return error_sys(err, "make " GVISOR_BUNDLE);
	return file_replace(AT_FDCWD, GVISOR_BUNDLE "/config.json", 0600, text, strlen(text), err);
}
