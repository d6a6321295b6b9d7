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

/* What bounds the server's memory: docs/pools.md adds it up. */
enum {
	POOL_SHORT_REQUEST = 64 << 10,     /* bytes; a line that does not fit in this is long */
	POOL_MAX_LONG_REQUESTS = 8,        /* that are being read, or wait for a worker */
	POOL_MAX_ANSWER_BYTES = 256 << 20, /* no request starts while the answers hold more */
};

enum job_state { JOB_WAITING, JOB_RUNNING, JOB_ANSWERED };

/* One request, until its answer has been written. */
struct job {
	TAILQ_ENTRY(job) in_queue, in_client;
	enum job_state state;
	struct arena arena; /* holds `id` until the job is answered */
	const struct json_node *id;
	char *text; /* the request's line while it waits, and later its answer or a piece of that */
	size_t size;    /* of `text` */
	char *expected; /* while it waits: the content of the file of expected.h, or NULL */
	size_t expected_size;
	bool is_long;  /* it counts in the pool's long_requests */
	int answer_fd; /* a pipe from its worker that gives the rest of a long answer, or -1 */
	size_t held;   /* the bytes that the server or the worker holds for its answer */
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
	struct pool_config config; /* pool_open() sets its bounds, profile and timeout */
	uint64_t max_request;      /* bytes in a line, or 0 for the default */
	size_t warm;               /* how many idle sandboxes to keep for each language */
	size_t jobs;               /* how many requests may run at once */

	int image_fd; /* keeps the sandboxes' image in its store, or -1 */
	struct spawner spawner;
	LIST(struct worker_slot) slots;
	struct job_list queue;
	bool in_use[LANGUAGES]; /* a language is kept warm from its first request until it fails */
	size_t cpus;
	size_t long_requests, answer_bytes; /* of all clients together */
	int64_t refill_ms;                  /* no refill starts before this, if it is not 0 */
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

/* Returns whether the answers that clients have yet to read keep requests from starting. */
bool pool_is_full(const struct pool *pool);

/* Frees a job, and kills its run if it has one. */
void pool_free_job(struct pool *pool, struct job *job);

/* Hands one waiting job to a ready sandbox.  Returns whether it found such a pair. */
bool pool_dispatch(struct pool *pool);

/* Asks the spawner for the workers that are missing.  Call it again by refill_ms. */
void pool_refill(struct pool *pool);

/* Receives a worker's message, when the slot's socket is readable. */
void pool_receive(struct pool *pool, struct worker_slot *slot);
