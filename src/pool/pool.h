/* Warm sandboxes, and the queue of requests that wait for one.  Nothing here blocks but the ends.
 */
#pragma once

#include <poll.h>
#include <sys/queue.h>

#include "pool/spawner.h"
#include "protocol/result.h"

#define AUTO_POOL __attribute__((cleanup(pool_close)))
#define POOL_INIT                     \
	{                             \
		.spawner = { -1, -1 } \
	}

enum { POOL_MAX_WARM = 256, POOL_MAX_JOBS = 256 };

enum job_state { JOB_WAITING, JOB_RUNNING, JOB_ANSWERED };

/* One request, until its answer has been written. */
struct job {
	TAILQ_ENTRY(job) in_queue, in_client;
	enum job_state state;
	struct arena arena; /* of the next two, until it is answered */
	const struct json_node *id;
	const char *line;
	char *answer;
	size_t size; /* of the line, and then of the answer */
	enum language language;
	enum verdict verdict;
};

TAILQ_HEAD(job_list, job);

/* A worker, as the server sees it. */
struct worker_slot {
	int fd; /* negative once it is done with */
	enum language language;
	bool ready;
	struct job *job;
};

struct pool {
	/* Given. */
	struct pool_config config; /* but for its bounds and its timeout */
	size_t warm, jobs;

	struct spawner spawner;
	LIST(struct worker_slot) slots;
	struct job_list queue;
	bool in_use[LANGUAGES]; /* a language is kept warm from its first request until it fails */
	size_t cpus;
	int64_t refill_ms; /* no refill starts before this, if it is not 0 */
};

/* Returns once a sandbox has shown that the options work. */
int pool_open(struct pool *pool, struct error *err);

/* Returns once no sandbox is left. */
void pool_close(struct pool *pool);

/* A bad request is answered at once.  With a NULL `line`, it stands for one that was too long. */
struct job *pool_submit(struct pool *pool, const char *line, size_t size, uint64_t line_number);

/* Frees a job, and kills its run if it has one. */
void pool_free_job(struct pool *pool, struct job *job);

/* Hands waiting jobs to ready sandboxes.  Returns whether it did. */
bool pool_dispatch(struct pool *pool);

/* Orders the sandboxes that are missing.  Call it again by refill_ms. */
int pool_refill(struct pool *pool, struct error *err);

/* For when a slot's socket is readable. */
void pool_receive(struct pool *pool, struct worker_slot *slot);

/* The CPUs that we may run on. */
size_t pool_count_cpus(void);
