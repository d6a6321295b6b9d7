/*
 * Bounds a container's asynchronous I/O.  The host has one quota of events, fs.aio-max-nr, which
 * belongs to no namespace or cgroup.  So every io_setup() waits for a decision by the monitor, the
 * process outside the container that enforces its limits.
 *
 * A container may hold an eighth of the quota.  Until it has asked for that much in all, the sum of
 * its requests proves that it is within the bound.  After that, the monitor measures the rings that
 * its processes have mapped.  A process can hide a ring by unmapping it, so these later requests
 * must also leave half of the host's quota free.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "monitor/internal.h"

enum {
	CONTAINER_SHARE = 8,
	RING_BYTES_EACH_EVENT = 64, /* the kernel allocates two 32-byte slots for each */
};

typedef LIST(uint64_t) inode_list;

/* Returns the number in a file, or `fallback` if the file cannot be read. */
static uint64_t read_number(const char *path, uint64_t fallback)
{
	char text[32];
	return file_read_small(AT_FDCWD, path, text, sizeof text) > 0 ? strtoull(text, NULL, 10) :
									fallback;
}

/* Adds `inode` to `seen`, and returns whether it is new there. */
static bool is_new(struct arena *arena, inode_list *seen, uint64_t inode)
{
	LIST_EACH(known, *seen)
		if (*known == inode)
			return false;
	*LIST_PUSH(arena, seen) = inode;
	return true;
}

/*
 * Returns the events in a process's rings, but for the rings in `seen`, which fork() has copied.
 * The kernel rounds a ring's size up, so none counts for more than the `largest` request.
 */
static uint64_t events_of(struct arena *arena, pid_t pid, uint64_t largest, inode_list *seen)
{
	FILE *maps = fopen(arena_printf(arena, "/proc/%d/maps", pid), "re");
	AUTO_FREE char *line = NULL;
	uint64_t events = 0;
	size_t size = 0;

	if (!maps)
		return 0;
	/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
	while (getline(&line, &size, maps) > 0) {
		if (!text_equal(strchr(line, '/'), "/[aio] (deleted)\n"))
			continue;
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		for (int field = 0; field < 4; field++)
			strsep(&rest, " ");
		if (rest && is_new(arena, seen, strtoull(rest, NULL, 10)))
			events += MIN((end - start) / RING_BYTES_EACH_EVENT, largest);
	}
	fclose(maps);
	return events;
}

static uint64_t mapped_events(const struct monitor *m)
{
	AUTO_ARENA struct arena arena = { 0 };
	cgroup_pids pids = { 0 };
	inode_list seen = { 0 };
	uint64_t events = 0;

	if (m->run.cgroup->dirs.count)
		cgroup_list(&arena, m->run.cgroup, &pids, &(struct error){ 0 });
	LIST_EACH(pid, pids)
		events += events_of(&arena, *pid, m->aio.largest, &seen);
	return events;
}

/* Returns whether a thread is known to be past the io_setup() that it was granted. */
static bool has_returned(const struct aio_grant *grant)
{
	char path[48], text[32];

	snprintf(path, sizeof path, "/proc/%u/syscall", grant->thread);
	if (file_read_small(AT_FDCWD, path, text, sizeof text) < 0)
		return errno == ENOENT || errno == ESRCH;
	return !text_starts(text, "running") && strtol(text, NULL, 10) != grant->call_number;
}

/* Returns the events that were granted, but that fs.aio-nr may not include yet. */
static uint64_t pending_events(struct aio_ledger *ledger, uint32_t asking_thread)
{
	uint64_t events = 0;
	size_t kept = 0;

	LIST_EACH(grant, ledger->pending) {
		if (grant->thread == asking_thread || has_returned(grant))
			continue;
		events += grant->events;
		ledger->pending.items[kept++] = *grant;
	}
	ledger->pending.count = kept;
	return events;
}

bool aio_grant(struct monitor *m, const struct seccomp_notif *call)
{
	struct aio_ledger *ledger = &m->aio;
	uint32_t events = (uint32_t)call->data.args[0];
	uint64_t quota = read_number("/proc/sys/fs/aio-max-nr", 0), bound = quota / CONTAINER_SHARE;
	uint64_t pending = pending_events(ledger, call->pid);

	if (events > bound)
		return false;
	if (ledger->granted + events > bound) {
		uint64_t host_events = read_number("/proc/sys/fs/aio-nr", quota) + pending;
		if (host_events + events > quota / 2 || mapped_events(m) + events > bound)
			return false;
	}

	ledger->granted += events;
	ledger->largest = MAX(ledger->largest, events);
	*LIST_PUSH(m->run.arena, &ledger->pending) =
		(struct aio_grant){ call->pid, events, call->data.nr };
	return true;
}
