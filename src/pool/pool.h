/*
 * A pool: warm sandboxes, whose interpreters have started and wait for a request, and the queue of
 * requests that wait for one.  Each sandbox belongs to a worker process (worker.h).  Only
 * pool_open() and pool_close() block.
 */
#pragma once

#include <poll.h>
#include <sys/queue.h>

#include "pool/spawner.h"
#include "protocol/result.h"

#define AUTO_POOL __attribute__((cleanup(pool_close)))
#define POOL_INIT                                     \
	{                                             \
		.spawner = { -1, -1 }, .image_fd = -1 \
	}

enum { POOL_MAX_WARM = 256, POOL_MAX_JOBS = 256 };

enum job_state { JOB_WAITING, JOB_RUNNING, JOB_ANSWERED };

/* One request, until its answer has been written. */
struct job {
	TAILQ_ENTRY(job) in_queue, in_client;
	enum job_state state;
	struct arena arena; /* holds `id` and `line`, until the job is answered */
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
	int fd; /* the socket to the worker; negative once closed */
	enum language language;
	bool ready;
	struct job *job;
};

struct pool {
	/* Set by the caller. */
	struct pool_config config; /* pool_open() sets its bounds and timeout */
	size_t warm;               /* how many idle sandboxes to keep for each language */
	size_t jobs;               /* how many requests may run at once */

	int image_fd; /* keeps the sandboxes' image in its store, or -1 */
	struct spawner spawner;
	LIST(struct worker_slot) slots;
	struct job_list queue;
	bool in_use[LANGUAGES]; /* a language is kept warm from its first request until it fails */
	size_t cpus;
	int64_t refill_ms; /* no refill starts before this, if it is not 0 */
};

/* Starts the pool.  Returns once a first sandbox has shown that the options work. */
int pool_open(struct pool *pool, struct error *err);

/* Ends all workers, and returns once no sandbox is left. */
void pool_close(struct pool *pool);

/*
 * Queues a request and returns its job, to be freed with pool_free_job().  A bad request is
 * answered at once.  A NULL `line` means a line that was too long.
 */
struct job *pool_submit(struct pool *pool, const char *line, size_t size, uint64_t line_number);

/* Frees a job, and kills its run if it has one. */
void pool_free_job(struct pool *pool, struct job *job);

/* Hands one waiting job to a ready sandbox.  Returns whether it found such a pair. */
bool pool_dispatch(struct pool *pool);

/* Asks the spawner for the workers that are missing.  Call it again by refill_ms. */
int pool_refill(struct pool *pool, struct error *err);

/* Receives a worker's message, when the slot's socket is readable. */
void pool_receive(struct pool *pool, struct worker_slot *slot);

/* Returns the number of CPUs that this process may run on. */
size_t pool_count_cpus(void);
