/*
 * What the monitor is told.  Only the runtime's own code holds a socket to it, never a workload:
 * init's and an exec's close at execve(), and a sandbox's pid 1 is out of its command's reach.
 */
#pragma once

#include <stdint.h>

enum notice_type {
	NOTICE_DISK = 1, /* with a filesystem that has a quota */
	NOTICE_EXEC,     /* the first on a connection: its process will be in the cgroup `name` */
	NOTICE_STARTED,  /* the clock runs from here */
	NOTICE_LISTENER, /* with the listener of the process's filter */
	NOTICE_STATUS,   /* the container's program has ended */
	NOTICE_PARKED,   /* the clock stops; answered in kind once the output has been passed on */
	NOTICE_RESUMED,  /* it starts anew; the answer is a struct result, when the program ends */
};

struct notice {
	uint32_t type;
	int32_t status; /* as wait() gives it */
	uint64_t timeout_ms, memory;
	int64_t resumed_us;     /* when that was, since this may be heard later */
	uint64_t parked_cpu_us; /* what had been used by then */
	char name[24];
};
