/*
 * Pins a sandbox to as many CPUs as its limit allows it to use.  Compilers, OpenMP, BLAS and most
 * language runtimes count the CPUs in their affinity or in sysfs, and know nothing of a quota.
 */
#include <fcntl.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "cgroup/affinity.h"
#include "sandbox/internal.h"

#define ONLINE_FILE "/sys/devices/system/cpu/online"

/* With more sandboxes than this on every CPU, a further search would gain little. */
enum { CLAIMS_FOR_EACH_CPU = 4 };

/*
 * Tries to take a CPU's claim with this `number`, and returns 1 if it was free, or else 0.  A claim
 * is a lock on one byte of a file that all of the user's sandboxes share, so it ends with its
 * holder.
 */
static int claim_cpu(int claims_fd, int number, int cpu, struct error *err)
{
	struct flock byte = { F_WRLCK, SEEK_SET, number * CPU_SETSIZE + cpu, 1 };

	if (number == CLAIMS_FOR_EACH_CPU || fcntl(claims_fd, F_OFD_SETLK, &byte) == 0)
		return 1;
	return errno == EAGAIN ? 0 : error_sys(err, "claim CPU %d", cpu);
}

/*
 * Chooses the `count` CPUs with the fewest claims, preferring the current one and those after it.
 * Each pass over the CPUs tries the next claim number, and the last pass takes any CPU.
 */
static int choose_cpus(int claims_fd, const cpu_set_t *allowed, int count, cpu_set_t *chosen,
		       struct error *err)
{
	int first = MAX(sched_getcpu(), 0);

	for (int i = 0; count; i++) {
		int cpu = (first + i) % CPU_SETSIZE;

		if (!CPU_ISSET(cpu, allowed) || CPU_ISSET(cpu, chosen))
			continue;
		int claimed = claim_cpu(claims_fd, i / CPU_SETSIZE, cpu, err);
		TRY(claimed);
		if (claimed)
			CPU_SET(cpu, chosen);
		count -= claimed;
	}
	return 0;
}

static int open_claims(const struct runtime *rt, struct error *err)
{
	AUTO_FD int dir_fd = file_open_private_dir(rt->shared_dir, err);
	TRY(dir_fd);

	int fd = openat(dir_fd, "cpus", O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 ? error_sys(err, "open %s/cpus", rt->shared_dir) : fd;
}

/* Formats a set as sysfs does, such as "0-3,7". */
static const char *cpu_list(struct arena *arena, const cpu_set_t *cpus)
{
	const char *list = "";

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (CPU_ISSET(cpu + 1, cpus))
			cpu++;
		list = arena_printf(arena, "%s%s%d", list, *list ? "," : "", first);
		if (cpu > first)
			list = arena_printf(arena, "%s-%d", list, cpu);
	}
	return list;
}

const char *sandbox_current_cpus(struct arena *arena, pid_t init_pid)
{
	cpu_set_t cpus;

	return sched_getaffinity(init_pid, sizeof cpus, &cpus) < 0 ? NULL : cpu_list(arena, &cpus);
}

/* Covers the list that glibc counts for sysconf(_SC_NPROCESSORS_ONLN), unless a bind does. */
static void show_online(struct arena *arena, const char *list, struct preparation *prep)
{
	LIST_EACH(mount, prep->config.mounts)
		if (oci_mount_is_bind(mount) &&
		    path_within(ONLINE_FILE, path_clean(arena, mount->destination)))
			return;
	*LIST_PUSH(arena, &prep->options.files) = (struct plan_file){
		"/.cpus-online",
		arena_printf(arena, "%s\n", list),
		.bind_over = ONLINE_FILE,
		.optional = true,
	};
}

static int count_cpus(const struct profile *profile)
{
	return (int)howmany(profile_limit(profile, LIMIT_CPUS, 0 /* asked */), 1000);
}

static const char *first_cpus(struct arena *arena, int count)
{
	return count > 1 ? arena_printf(arena, "0-%d", count - 1) : "0";
}

int sandbox_pin_running(const struct runtime *rt, const struct profile *profile,
			const struct cgroup *cgroup, int *claims_fd, struct error *err)
{
	cpu_set_t allowed, cpus = { 0 };

	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return error_sys(err, "find the CPUs");
	TRY(*claims_fd = open_claims(rt, err));
	TRY(choose_cpus(*claims_fd, &allowed, MIN(count_cpus(profile), CPU_COUNT(&allowed)), &cpus,
			err));
	cgroup_move_threads(cgroup, CPU_COUNT(&allowed), &cpus);
	return 0;
}

int sandbox_pin_cpus(const struct runtime *rt, const struct sandbox_options *options,
		     struct preparation *prep, int *claims_fd, struct error *err)
{
	bool deterministic = options->deterministic;
	int count = count_cpus(&prep->profile);
	cpu_set_t allowed, *cpus = ARENA_NEW(rt->arena, cpu_set_t);

	if (!count && deterministic)
		count = 1;

	if (!count || prep->profile.isolation != ISOLATION_PROCESS)
		return 0;
	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return error_sys(err, "find the CPUs");
	if (CPU_COUNT(&allowed) < count && deterministic)
		return error_set(err, ERANGE,
				 "--deterministic: %d CPUs are asked for, and there are only %d",
				 count, CPU_COUNT(&allowed));

	count = MIN(count, CPU_COUNT(&allowed));
	prep->options.movable = !deterministic;
	if (options->pins_late && !deterministic) {
		/* Until then it has all that the caller has, as sandbox_pin_running() expects. */
		*cpus = allowed;
		prep->options.cpus = cpus;
		show_online(rt->arena, first_cpus(rt->arena, count), prep);
		return 0;
	}

	TRY(*claims_fd = open_claims(rt, err));
	TRY(choose_cpus(*claims_fd, &allowed, count, cpus, err));

	const char *list = cpu_list(rt->arena, cpus);
	prep->options.cpus = cpus;
	prep->config.process->exec_cpu_affinity.final = list;
	if (deterministic) /* the list must not depend on which CPUs were free */
		list = first_cpus(rt->arena, count);
	show_online(rt->arena, list, prep);
	return 0;
}
