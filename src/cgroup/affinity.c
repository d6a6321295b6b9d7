#include "cgroup/affinity.h"

#include "base/cleanup.h"
#include "base/file.h"

void cgroup_move_threads(const struct cgroup *cgroup, int old_count, const cpu_set_t *cpus)
{
	AUTO_ARENA struct arena arena = { 0 };
	cgroup_pids pids = { 0 };

	cgroup_list(&arena, cgroup, &pids, &(struct error){ 0 });
	LIST_EACH(pid, pids) {
		AUTO_DIR DIR *threads = opendir(arena_printf(&arena, "/proc/%d/task", *pid));

		for (const struct dirent *entry; threads && (entry = file_next_entry(threads));) {
			pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
			cpu_set_t old;

			if (sched_getaffinity(thread, sizeof old, &old) == 0 &&
			    CPU_COUNT(&old) == old_count)
				sched_setaffinity(thread, sizeof *cpus, cpus);
		}
	}
}
